"""A second machine's crawler joins as docs/running.md says, shares the limit, and may be cut off.

The machines are two new network namespaces, joined to each other and to nothing else. Needs root
and iproute2.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from benchmarks.verdicts import Verdicts
from crawlfleet.local.kafka_server import KafkaServer
from crawlfleet.local.redis_server import RedisServer
from tests.support.fleet import CRAWLFLEET, Fleet
from tests.support.processes import wait_for
from tests.support.sites import tree
from tests.support.web_server import WebServer

FIRST, SECOND = "10.0.0.1", "10.0.0.2"
RATE = 20
verdicts = Verdicts()


def ip(command: str) -> None:
    subprocess.run(["ip", *command.split()], check=True)


def connect_machines() -> int:
    """Make the namespaces, and run this module again in the first."""
    first, second = (f"crawlfleet-{os.getpid()}-{number}" for number in (1, 2))
    with ExitStack() as stack:
        for name in (first, second):
            ip(f"netns add {name}")
            stack.callback(ip, f"netns delete {name}")
        ip(f"-n {first} link add wire type veth peer name wire netns {second}")
        for name, address in ((first, FIRST), (second, SECOND)):
            ip(f"-n {name} address add {address}/24 dev wire")
            ip(f"-n {name} link set wire up")
            ip(f"-n {name} link set lo up")
        again = [sys.executable, "-m", "benchmarks.two_machines", *sys.argv[1:], "--second", second]
        return subprocess.run(["ip", "netns", "exec", first, *again]).returncode


def start_servers(stack: ExitStack, folder: Path) -> dict[str, str]:
    listeners = {
        "listeners": "PLAINTEXT://0.0.0.0:9092,CONTROLLER://127.0.0.1:9093",
        "advertised.listeners": f"PLAINTEXT://{FIRST}:9092",
        "controller.quorum.voters": "1@127.0.0.1:9093",
    }
    for server in (
        RedisServer(
            folder / "redis", port=6379, extra=["--bind", "127.0.0.1", FIRST, "--requirepass", "pw"]
        ),
        KafkaServer(folder / "kafka", port=9092, extra=listeners),
    ):
        stack.callback(server.finish, 0)
        server.start()
    return {"kafka_hosts": f"{FIRST}:9092", "redis_url": f"redis://:pw@{FIRST}:6379/0"}


def crawl(second: str, pages: int) -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crawlfleet-")))
        settings = start_servers(stack, folder) | {
            "allow_networks": f"{FIRST}/32",
            "rate": f"{RATE}/1",
            "domain_concurrency": 8,
            "lease_seconds": 5,
            "log_level": "ERROR",
        }
        site = stack.enter_context(WebServer(tree(pages, delay=0.1), host=FIRST))
        fleet = stack.enter_context(Fleet(folder, **settings))
        fleet.start("kafka-monitor", "redis-monitor", "crawler", user_agent="first")
        env = os.environ | fleet.env | {"CRAWLFLEET_USER_AGENT": "second"}
        there = ["ip", "netns", "exec", second, *CRAWLFLEET]
        fleet.processes.append(subprocess.Popen([*there, "crawler"], env=env))
        fleet.wait_for_crawlers(2)
        subprocess.run([*there, "health", "crawler"], env=env, check=True)

        def shares() -> Counter[str]:
            return Counter(request.headers["user-agent"] for request in list(site.log))

        fleet.feed(site.url("/p/0", FIRST), maxdepth=-1)
        wait_for(lambda: shares()["second"] >= pages // 10)
        ip(f"-n {second} link set wire down")
        finished = fleet.finished()
        fetched = shares()
        ip(f"-n {second} link set wire up")
        fleet.processes[2].terminate()
        fleet.feed(site.url("/p/1", FIRST), crawlid="after")
        after = fleet.finished("after")

        times = sorted(request.time for request in site.log)
        shortest = min(b - a for a, b in zip(times, times[RATE:], strict=False))
        distinct = len({page["url"] for page in fleet.pages if page["crawlid"] == "job"})
    verdicts.report("fetches by machine", str(dict(fetched)), len(fetched) == 2)
    verdicts.report(f"{RATE + 1} hits", f"took at least {shortest:.3f} s", shortest >= 0.95)
    verdicts.report("second machine cut off", f"{distinct} of {pages} pages", distinct == pages)
    failed, alone = finished["total_failed"], after["total_crawled"]
    verdicts.report("failures", str(failed), not failed)
    verdicts.report("reconnected, it crawls alone", f"{alone} of 1 page", alone == 1)
    verdicts.exit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--second", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.second:
        sys.exit(connect_machines())
    crawl(options.second, 200 if options.quick else 1000)


if __name__ == "__main__":
    main()
