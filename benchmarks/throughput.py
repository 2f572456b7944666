"""Pages per CPU-second of crawlfleet and its peers, which take turns on the same sites.

CPU is that of all a crawler's processes and its Redis, start-up included. crawlfleet runs with its
defaults, but for the limits of rate and concurrency; the peers skip robots.txt and TLS checks.
"""

import argparse
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil
from scrapy.linkextractors import IGNORED_EXTENSIONS
from w3lib.url import canonicalize_url

from benchmarks.stage import staged_fleet
from benchmarks.web import Workload, served
from crawlfleet.local.redis_server import RedisServer
from crawlfleet.utils.config import as_environment
from crawlfleet.utils.settings import Settings
from tests.support.fleet import CRAWLFLEET
from tests.support.processes import wait_for
from tests.support.servers import free_port

CONCURRENCY, LONGEST_RUN_SECONDS = 128, 900
PEERS = {"scrapy-redis": "scrapy", "scrapy": "scrapy", "crawlee": "crawlee", "aiohttp": "aiohttp"}
CRAWLERS = ["crawlfleet", "crawlfleet-kafka", *PEERS]


@dataclass
class Run:
    pages: int
    html: set[str]
    cpu: float
    broker_cpu: float = 0

    @classmethod
    def of(cls, records: Iterable[dict], cpu: float) -> "Run":
        """A page that a redirect brings twice counts once."""
        urls, html = set(), set()
        for record in records:
            if "status_code" in record:
                # One link is a lone backslash: `/` to a browser, `//` to some peers; one page.
                urls.add(url := re.sub("/+$", "/", canonicalize_url(record["url"])))
                kinds = [
                    v for k, v in record["response_headers"].items() if k.lower() == "content-type"
                ]
                if record["status_code"] == 200 and "html" in str(kinds):
                    html.add(url)
        return cls(len(urls), html, cpu)


def lifted(workload: Workload) -> dict:
    limits = {"rate": "none", "domain_concurrency": CONCURRENCY, "concurrency": CONCURRENCY}
    return limits | {"allow_networks": "127.0.0.0/8", "ca_file": workload.ca_file}


def to_file(name: str, workload: Workload, folder: Path, peers_python: str) -> Run:
    output, env = folder / "pages.jsonl", dict(os.environ)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with ExitStack() as stack:
        if name == "crawlfleet":
            request = json.dumps({"allow_regex": [workload.scope], "same_site": False})
            command = [*CRAWLFLEET, "crawl", *workload.seeds, "-o", output, "--request", request]
            env |= as_environment(Settings(**lifted(workload)))
        else:
            job = {"seeds": workload.seeds, "scope": workload.scope, "output": str(output)}
            job |= {"concurrency": CONCURRENCY, "deny_extensions": IGNORED_EXTENSIONS}
            if name == "scrapy-redis":
                job["redis"] = stack.enter_context(
                    RedisServer(folder / "redis", port=free_port())
                ).url
            script = Path(__file__).with_name("peers") / f"with_{PEERS[name]}.py"
            command = [peers_python, script, json.dumps(job)]
        done = subprocess.run(
            command, env=env, timeout=LONGEST_RUN_SECONDS, capture_output=True, text=True
        )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(f"{name} failed:\n{done.stderr[-3000:]}")
    with output.open("rb") as lines:
        return Run.of(map(json.loads, lines), sum(after[:2]) - sum(before[:2]))


def through_kafka(workload: Workload) -> Run:
    with staged_fleet(1, outbound_results="summary", **lifted(workload)) as fleet:
        children = {p.name(): p for p in psutil.Process().children()}
        broker_before = cpu_of(children["java"])
        # As with a file, the pages are read afterwards: a busy neighbour inflates CPU time.
        fleet.reads_pages = False
        fleet.feed(workload.seeds, maxdepth=-1, allow_regex=[workload.scope])
        wait_for(lambda: fleet.of_action("finished"), LONGEST_RUN_SECONDS)
        ours = [*(psutil.Process(p.pid) for p in fleet.processes), children["redis-server"]]
        cpu, broker = sum(map(cpu_of, ours)), cpu_of(children["java"]) - broker_before
        fleet.reads_pages = True
        fleet.finished()
        run = Run.of(fleet.pages, cpu)
    run.broker_cpu = broker
    return run


def cpu_of(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def summarise(runs: dict[str, list[Run]]) -> None:
    rates = {name: [run.pages / run.cpu for run in own] for name, own in runs.items()}
    print(f"  {'':18}{'pages/CPU-s':>12}{'range':>14}   crawlfleet is")
    for name, own in rates.items():
        ratios = [ours / theirs for ours, theirs in zip(rates["crawlfleet"], own, strict=True)]
        times = f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        spread = f"{min(own):.0f} to {max(own):.0f}"
        print(f"  {name:18}{statistics.median(own):12.0f}{spread:>14}   {times}", flush=True)


def compare(name: str, run: Run, ours: Run) -> bool:
    """Whether the same HTML pages were fetched; shows some of any difference."""
    for label, urls in [("only", run.html - ours.html), ("lacks", ours.html - run.html)]:
        if urls:
            print(f"    {name} {label} {len(urls)} pages, such as {min(urls)}")
    return run.html == ours.html


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one site, 500 hosts, one round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workloads", nargs="+", default=["http", "https", "broad"])
    parser.add_argument(
        "--crawlers", nargs="+", default=CRAWLERS[1:], choices=CRAWLERS, help="beside crawlfleet"
    )
    parser.add_argument("--peers-python", default="build/peers/bin/python")
    args = parser.parse_args()
    sizes = {"manuals": 1, "hosts": 500} if args.quick else {"manuals": 5, "hosts": 10_000}
    if "broad" not in args.workloads:
        sizes["hosts"] = 1
    same = True
    with tempfile.TemporaryDirectory() as name, served(folder := Path(name), **sizes) as workloads:
        for title in args.workloads:
            print(title)
            runs, workload = defaultdict(list), workloads[title]
            for _ in range(1 if args.quick else args.rounds):
                for crawler in dict.fromkeys(["crawlfleet", *args.crawlers]):
                    if crawler == "crawlfleet-kafka":
                        run = through_kafka(workload)
                    else:
                        run = to_file(crawler, workload, folder, args.peers_python)
                    runs[crawler].append(run)
                    broker = f", broker {run.broker_cpu:.1f} s" if run.broker_cpu else ""
                    print(
                        f"  {crawler}: {run.pages} pages ({len(run.html)} HTML), "
                        f"{run.cpu:.1f} CPU-s{broker}",
                        flush=True,
                    )
                    same &= compare(crawler, run, runs["crawlfleet"][0])
            summarise(runs)
    sys.exit(0 if same else "The crawlers did not all fetch the same pages.")


if __name__ == "__main__":
    main()
