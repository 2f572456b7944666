"""Pages per CPU-second of crawlfleet and its peers, which take turns on the same sites.

CPU is that of all a crawler's processes and its Redis, start-up included. crawlfleet runs with its
defaults, but for the limits of rate and concurrency; the peers skip robots.txt and TLS checks.
`released` is the crawlfleet that `make bench` installs from the repository's history.
"""

import argparse
import compileall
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

import crawlfleet
from benchmarks.stage import staged_fleet
from benchmarks.verdicts import Verdicts
from benchmarks.web import Workload, served
from crawlfleet.local.redis_server import RedisServer
from tests.support.processes import wait_for
from tests.support.servers import free_port

CONCURRENCY, LONGEST_RUN_SECONDS = 128, 900
PEERS = {"scrapy-redis": "scrapy", "scrapy": "scrapy", "crawlee": "crawlee", "aiohttp": "aiohttp"}
CRAWLERS = ["crawlfleet", "released", "crawlfleet-kafka", *PEERS, "colly"]
WORKLOADS = ["http", "https", "broad", "one-page"]
BUILD = Path(__file__).parents[1] / "build"
PYTHONS = {"crawlfleet": Path(sys.executable), "released": BUILD / "released/bin/python"}
COLLY = BUILD / "colly"
# The least that crawlfleet's pages per CPU-second on the HTTP workload may be, in times another's.
LEAST_RATE = {"released": 1.25, "scrapy-redis": 10}
# The most that a crawl of one page may cost, as a share of the released version's CPU.
MOST_ONE_PAGE_CPU = 0.7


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


def peer_program(name: str, peers_python: str) -> list[str | Path]:
    if name == "colly":
        return [COLLY]
    return [peers_python, Path(__file__).with_name("peers") / f"with_{PEERS[name]}.py"]


def to_file(name: str, workload: Workload, folder: Path, peers_python: str) -> Run:
    output, env = folder / "pages.jsonl", dict(os.environ)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with ExitStack() as stack:
        if name in PYTHONS:
            request = json.dumps({"allow_regex": [workload.scope], "same_site": False})
            # Without -P, the released version would import the clone from the working directory.
            command = [PYTHONS[name], "-P", "-m", "crawlfleet", "crawl", *workload.seeds]
            command += ["-o", output, "--request", request]
            env |= {f"CRAWLFLEET_{k.upper()}": str(v) for k, v in lifted(workload).items()}
        else:
            job = {"seeds": workload.seeds, "scope": workload.scope, "output": str(output)}
            job |= {"concurrency": CONCURRENCY, "deny_extensions": IGNORED_EXTENSIONS}
            if name == "scrapy-redis":
                job["redis"] = stack.enter_context(
                    RedisServer(folder / "redis", port=free_port())
                ).url
            command = [*peer_program(name, peers_python), json.dumps(job)]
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


def rate_ratios(runs: dict[str, list[Run]], name: str) -> list[float]:
    """crawlfleet's pages per CPU-second over those of another crawler, round by round."""
    rounds = zip(runs["crawlfleet"], runs[name], strict=True)
    return [(ours.pages / ours.cpu) / (theirs.pages / theirs.cpu) for ours, theirs in rounds]


def summarise(runs: dict[str, list[Run]]) -> None:
    rates = {name: [run.pages / run.cpu for run in own] for name, own in runs.items()}
    print(f"  {'':18}{'pages/CPU-s':>12}{'range':>18}   crawlfleet is")
    for name, own in rates.items():
        ratios = rate_ratios(runs, name)
        times = f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        spread = f"{min(own):.1f} to {max(own):.1f}"
        print(f"  {name:18}{statistics.median(own):12.1f}{spread:>18}   {times}", flush=True)


def compare(name: str, run: Run, ours: Run) -> bool:
    """Whether the same HTML pages were fetched; shows some of any difference."""
    for label, urls in [("only", run.html - ours.html), ("lacks", ours.html - run.html)]:
        if urls:
            print(f"    {name} {label} {len(urls)} pages, such as {min(urls)}")
    return run.html == ours.html


def judge(results: dict[str, dict[str, list[Run]]], verdicts: Verdicts, *, binding: bool) -> None:
    """Report each target that was measured. Unless `binding`, none holds or fails."""
    for name, least in LEAST_RATE.items():
        if name in results.get("http", ()):
            times = statistics.median(rate_ratios(results["http"], name))
            figures = f"{times:.2f} times its pages per CPU-second; the target is {least} or more"
            verdicts.report(f"HTTP, beside {name}", figures, times >= least if binding else None)
    if "released" in results.get("one-page", ()):
        share = statistics.median(1 / r for r in rate_ratios(results["one-page"], "released"))
        figures = f"{share:.2f} of its CPU; the target is {MOST_ONE_PAGE_CPU} or less"
        holds = share <= MOST_ONE_PAGE_CPU if binding else None
        verdicts.report("One page, beside released", figures, holds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="one site, 500 hosts, one round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workloads", nargs="+", default=WORKLOADS, choices=WORKLOADS)
    parser.add_argument(
        "--crawlers", nargs="+", default=CRAWLERS[1:], choices=CRAWLERS, help="beside crawlfleet"
    )
    parser.add_argument("--peers-python", default="build/peers/bin/python")
    args = parser.parse_args()
    sizes = {"manuals": 1, "hosts": 500} if args.quick else {"manuals": 5, "hosts": 10_000}
    if "broad" not in args.workloads:
        sizes["hosts"] = 1
    crawlers = list(dict.fromkeys(["crawlfleet", *args.crawlers]))
    if "colly" in crawlers and not COLLY.exists():
        print("Colly is left out: `make bench` builds it only if Go is installed.")
        crawlers.remove("colly")
    if "released" in crawlers and not PYTHONS["released"].exists():
        sys.exit("The released version is not installed; run this through `make bench`.")
    # pip compiled the released version when it installed it, but does not compile a clone.
    compileall.compile_dir(Path(crawlfleet.__file__).parent, quiet=1)
    rounds, same, results = 1 if args.quick else args.rounds, True, {}
    with tempfile.TemporaryDirectory() as name, served(folder := Path(name), **sizes) as workloads:
        for title in args.workloads:
            print(title)
            runs, workload = defaultdict(list), workloads[title]
            for _ in range(rounds):
                for crawler in crawlers:
                    if title == "one-page" and crawler not in PYTHONS:
                        continue
                    if crawler == "crawlfleet-kafka":
                        run = through_kafka(workload)
                    else:
                        run = to_file(crawler, workload, folder, args.peers_python)
                    runs[crawler].append(run)
                    broker = f", broker {run.broker_cpu:.1f} s" if run.broker_cpu else ""
                    print(
                        f"  {crawler}: {run.pages} pages ({len(run.html)} HTML), "
                        f"{run.cpu:.2f} CPU-s{broker}",
                        flush=True,
                    )
                    same &= compare(crawler, run, runs["crawlfleet"][0])
            summarise(runs)
            results[title] = runs
    verdicts = Verdicts()
    verdicts.report("The same HTML pages", "fetched by every crawler in every round", same)
    judge(results, verdicts, binding=rounds >= 3)
    verdicts.exit()


if __name__ == "__main__":
    main()
