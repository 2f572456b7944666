"""The time for a list of hosts of which a third are dead, beside the released version.

Both run `crawl --urls FILE --depth 0` at their default settings, in turns. A live host serves one
small page, and answers 404 for robots.txt. Of the dead ones, two fifths have no DNS record, two
fifths refuse connections, and DNS fails for the rest. The figure is the ratio of the wall times.
"""

import argparse
import compileall
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import crawlfleet
from benchmarks.throughput import PYTHONS
from benchmarks.verdicts import Verdicts
from tests.support.dns_server import DnsServer
from tests.support.servers import free_port
from tests.support.web_server import WebServer


class NoLog(list):
    """Takes the place of a server's log, which would only cost memory here."""

    def append(self, entry: object) -> None:
        pass


def write_list(path: Path, hosts: int, site: WebServer, dns: DnsServer) -> int:
    """Returns how many of the hosts are alive."""
    names, closed_port = [f"h{n}.test" for n in range(hosts)], free_port()
    dead = random.Random(1).sample(names, hosts // 3)
    dns.records = {name: [] for name in dead[0::5] + dead[1::5]}
    dns.failing = set(dead[2::5])
    refusing = {*dead[3::5], *dead[4::5]}
    ports = (closed_port if name in refusing else site.port for name in names)
    path.write_text("".join(f"http://{n}:{p}/\n" for n, p in zip(names, ports, strict=True)))
    return hosts - len(dead)


def crawl(name: str, folder: Path, dns: DnsServer) -> tuple[float, float, int]:
    """The wall and CPU seconds, and the pages."""
    output = folder / "pages.jsonl"
    command = [PYTHONS[name], "-P", "-m", "crawlfleet", "crawl", "--urls", folder / "urls.txt"]
    env = {"CRAWLFLEET_DNS_SERVERS": dns.address, "CRAWLFLEET_ALLOW_NETWORKS": "127.0.0.0/8"}
    cpu, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
    done = subprocess.run(
        [*command, "--depth", "0", "-o", output],
        env=os.environ | env,
        timeout=1800,
        capture_output=True,
        text=True,
    )
    seconds = time.monotonic() - began
    if done.returncode:
        sys.exit(f"{name} failed:\n{done.stderr[-3000:]}")
    with output.open("rb") as lines:
        pages = sum(json.loads(line).get("status_code") == 200 for line in lines)
    return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu, pages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    if not PYTHONS["released"].exists():
        sys.exit("The released version is not installed; run this through `make dead-hosts`.")
    compileall.compile_dir(Path(crawlfleet.__file__).parent, quiet=1)
    ratios, whole = [], True
    with tempfile.TemporaryDirectory() as name, WebServer() as site, DnsServer() as dns:
        site.routes["/"] = "<title>Home</title><p>A small page.</p>"
        site.log = dns.queries = NoLog()
        alive = write_list(Path(name, "urls.txt"), args.hosts, site, dns)
        for _ in range(args.rounds):
            times = {}
            for crawler in PYTHONS:
                times[crawler], cpu, pages = crawl(crawler, Path(name), dns)
                print(f"{crawler}: {times[crawler]:.1f} s, {cpu:.1f} CPU-s, {pages} of {alive}")
                whole &= crawler == "released" or pages == alive
            ratios.append(times["crawlfleet"] / times["released"])
    verdicts, ratio = Verdicts(), statistics.median(ratios)
    verdicts.report("Every live host", "gave its page", whole)
    verdicts.report("Time, beside released", f"{ratio:.2f} of its; the target is 1", ratio <= 1)
    verdicts.exit()


if __name__ == "__main__":
    main()
