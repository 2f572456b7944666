"""A cluster of real processes: latency, CPU when idle and when polite, feeding, scaling, memory."""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import redis

from benchmarks.stage import staged_fleet
from benchmarks.throughput import cpu_of
from benchmarks.verdicts import Verdicts
from tests.support.fleet import CRAWLFLEET
from tests.support.processes import wait_for
from tests.support.sites import tree
from tests.support.web_server import WebServer

verdicts = Verdicts()


def idle_and_latency(scale: float) -> None:
    with WebServer(tree(1)) as site, staged_fleet(1, outbound_results="summary") as fleet:
        fleet.pages.clear()
        times = []
        for number in range(30):
            time.sleep(0.3)
            started = time.perf_counter()
            fleet.feed(site.url("/p/0", f"new{number}.test"), crawlid=str(number))
            while len(fleet.pages) <= number and time.perf_counter() < started + 10:
                time.sleep(0.001)
            times.append((time.perf_counter() - started) * 1000)
        figures = f"median {statistics.median(times):.0f} ms ({min(times):.0f} to {max(times):.0f})"
        verdicts.report(
            "from feed to page, on a new domain", figures, statistics.median(times) <= 100
        )

        time.sleep(2)
        services, seconds = [psutil.Process(p.pid) for p in fleet.processes], max(5, 20 * scale)
        before = list(map(cpu_of, services))
        time.sleep(seconds)
        for service, earlier in zip(services, before, strict=True):
            share = (cpu_of(service) - earlier) / seconds
            verdicts.report(f"idle {service.cmdline()[-1]}", f"{share:.2%} of a core", share < 0.02)


def feeding(scale: float) -> None:
    count = int(1_000_000 * scale)
    urls = [f"http://www.site{n % 1000}.test/page/{n}" for n in range(count)]
    with staged_fleet(0) as fleet, tempfile.TemporaryDirectory() as folder:
        with redis.Redis.from_url(fleet.settings.redis_url) as client:
            started = time.perf_counter()
            for start in range(0, count, 1000):
                with client.pipeline(transaction=False) as pipeline:
                    for number in range(start, start + 1000):
                        pipeline.zadd(f"plain:{number % 1000}", {urls[number]: -1})
                    pipeline.execute()
            plain = count / (time.perf_counter() - started)
            client.unlink(*(f"plain:{n}" for n in range(1000)))
        (seeds := Path(folder, "seeds.txt")).write_text("\n".join(urls))
        started, peak = time.perf_counter(), 0
        command = [*CRAWLFLEET, "feed", seeds, "--appid", "app", "--crawlid", "job"]
        with psutil.Popen(command, env=fleet.env, stderr=subprocess.DEVNULL) as feeder:
            while feeder.poll() is None:
                peak = max(peak, feeder.memory_info().rss)
                time.sleep(0.2)
        monitor = psutil.Process(fleet.processes[0].pid).memory_info().rss
        with redis.Redis.from_url(fleet.settings.redis_url) as client:
            wait_for(lambda: int(client.hget("cf/counters", "queued") or 0) == count, 600)
        ours = count / (time.perf_counter() - started)
    figures = f"{ours:,.0f}/s into Redis, {ours / plain:.2f} of pipelined ZADD ({plain:,.0f}/s)"
    memory = f"feed {peak / 1e6:.0f} MB, monitor {monitor / 1e6:.0f} MB"
    verdicts.report(f"feeding {count:,} seeds", f"{figures}; {memory}", ours >= plain / 4)


def scaling(scale: float) -> None:
    """Sites that take two seconds to answer, so that a crawler's slots are what limits it."""
    seconds, rates = max(6, 20 * scale), []
    with WebServer(tree(10**4, delay=2)) as site, staged_fleet(1) as fleet:
        fleet.feed([site.url("/p/0", f"slow{n}.test") for n in range(600)], maxdepth=-1)
        for more in (0, 3):
            if more:
                fleet.start(*["crawler"] * more)
                fleet.wait_for_crawlers(1 + more)
            time.sleep(6)
            start = time.time()
            time.sleep(seconds)
            pages = [
                r for r in site.log if r.path != "/robots.txt" and start <= r.time < start + seconds
            ]
            rates.append(len(pages) / seconds)
    figures = f"{rates[0]:.0f} and {rates[1]:.0f} pages/s: {rates[1] / rates[0]:.2f}x"
    verdicts.report("1 and 4 crawlers on slow sites", figures, rates[1] >= 3.6 * rates[0])


def polite(scale: float) -> None:
    """At the default rate, leases fall due one by one, and so cost more than in a rush."""
    seconds, domains = max(6, 20 * scale), 200
    with WebServer(tree(10**4)) as site, staged_fleet(1, rate="1/1") as fleet:
        fleet.feed([site.url("/p/0", f"site{n}.test") for n in range(domains)], maxdepth=-1)
        server = next(p for p in psutil.Process().children() if p.name() == "redis-server")
        for more in (0, 3):
            if more:
                fleet.start(*["crawler"] * more)
                fleet.wait_for_crawlers(1 + more)
            time.sleep(6)
            processes = [server, *(psutil.Process(p.pid) for p in fleet.processes)]
            before, first = list(map(cpu_of, processes)), len(site.log)
            time.sleep(seconds)
            pages = len(site.log) - first
            in_redis, *ours = (
                (cpu_of(p) - earlier) / pages * 1000
                for p, earlier in zip(processes, before, strict=True)
            )
            verdicts.report(
                f"{domains} polite domains, {1 + more} crawling",
                f"{pages / seconds:.0f} pages/s; CPU per page: "
                f"{sum(ours):.2f} ms in the services, {in_redis:.2f} ms in Redis",
            )


def memory(scale: float) -> None:
    hosts, sizes = int(20_000 * scale), []
    with WebServer(tree(10)) as site, staged_fleet(1) as fleet:
        crawler, pages = psutil.Process(fleet.processes[-1].pid), 0
        for start in range(0, hosts, 1000):
            fleet.feed(
                [site.url("/p/0", f"host{n}.test") for n in range(start, start + 1000)], maxdepth=-1
            )
        deadline = time.monotonic() + 1200
        while pages < 10 * hosts and time.monotonic() < deadline:
            time.sleep(0.2)
            pages += (read := len(fleet.pages))
            del fleet.pages[:read]
            site.log.clear()
            sizes.append((pages, crawler.memory_info().rss / 1e6))
    half, peak = max(size for n, size in sizes if n <= pages / 2), max(size for _, size in sizes)
    figures = (
        f"{peak:.0f} MB at most over {pages:,} pages, {peak / half - 1:+.1%} in the second half"
    )
    verdicts.report(
        "a crawler's memory", figures, pages == 10 * hosts and peak < 300 and peak < 1.1 * half
    )


def main() -> None:
    measures = {f.__name__: f for f in (idle_and_latency, feeding, scaling, polite, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a twentieth of the sizes")
    parser.add_argument("--only", nargs="+", choices=measures, default=list(measures))
    args = parser.parse_args()
    for name in args.only:
        measures[name](0.05 if args.quick else 1)
    verdicts.exit()


if __name__ == "__main__":
    main()
