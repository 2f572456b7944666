"""A healthy host beside hosts that take 25 s to answer, judged from the site's own log.

Each case has one crawler at default settings, and a Redis and a site of its own. The cases run side
by side, since they mostly wait. A healthy host answers in 50 ms, and its pages are counted for 60 s
from the moment that the last hosts are fed. Two more cases have no healthy host, and show how much
of CONCURRENCY is in use at the site.
"""

import argparse
import asyncio
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.verdicts import Verdicts
from crawlfleet.local.redis_server import RedisServer
from crawlfleet.utils.settings import Settings
from tests.support.dns_server import DnsServer
from tests.support.loop_cluster import LoopCluster
from tests.support.web_server import Request, Response, WebServer

HEALTHY, HEALTHY_SECONDS = "healthy.test", 0.05
DEFAULTS = Settings()


@dataclass(frozen=True)
class Case:
    """`healthy_at` is how long after the other hosts the healthy one is fed; None for never."""

    hosts: int = 100
    pages: int = 20
    delay: float = 25
    slow_robots: bool = False
    healthy_at: float | None = 0
    rate: str = DEFAULTS.rate
    seconds: float = 60


BESIDE = {
    "fed together": Case(),
    "robots.txt is slow too": Case(slow_robots=True),
    "fed 10 s later": Case(healthy_at=10),
    "1,000 slow hosts come 5 s later": Case(hosts=1000, slow_robots=True, healthy_at=-5),
    "fed 10 s after 1,000 slow hosts": Case(hosts=1000, healthy_at=10),
    "fed together, RATE=10/1": Case(rate="10/1"),
}
WITHOUT = {
    "only slow hosts": Case(healthy_at=None),
    "new hosts that take 1 s": Case(hosts=10_000, pages=1, delay=1, healthy_at=None),
}


async def crawl(case: Case, folder: Path, site: WebServer, **servers) -> float:
    """Returns when the counting began."""
    settings = {"rate": case.rate, "retry_seconds": DEFAULTS.retry_seconds, "log_level": "ERROR"}
    async with LoopCluster(folder, **settings, **servers) as cluster:

        async def feed_others() -> None:
            hosts = [f"other{n}.test" for n in range(case.hosts)]
            urls = [site.url(f"/{n}", host) for n in range(case.pages) for host in hosts]
            if urls:
                await cluster.feed(urls, crawlid="others")

        async def feed_healthy() -> None:
            if case.healthy_at is not None:
                await cluster.feed([site.url(f"/{n}", HEALTHY) for n in range(2000)])

        cluster.start_crawler()
        await cluster.crawl(site.url("/", "warm-up.test"), crawlid="warm-up")
        gap = case.healthy_at or 0
        first, second = (feed_healthy, feed_others) if gap < 0 else (feed_others, feed_healthy)
        await first()
        await asyncio.sleep(abs(gap))
        started = time.time()
        await second()
        await asyncio.sleep(case.seconds)
    return started


def measure(case: Case) -> float:
    """The healthy host's pages a second, or without one the mean of requests in flight."""

    def answer(request: Request) -> Response:
        is_robots, is_other = request.path == "/robots.txt", request.host.startswith("other")
        is_slow = is_other and (case.slow_robots or not is_robots)
        delay = case.delay if is_slow else HEALTHY_SECONDS
        return Response("ok", 404 if is_robots else 200, delay=delay)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crawlfleet-")))
        redis = RedisServer(folder / "redis")
        stack.callback(redis.finish, 0)
        redis.start()
        site, dns = stack.enter_context(WebServer(answer)), stack.enter_context(DnsServer())
        start = asyncio.run(crawl(case, folder, site, redis_url=redis.url, dns_servers=dns.address))
    end = start + case.seconds
    if case.healthy_at is None:
        spans = (min(r.done or end, end) - max(r.time, start) for r in site.log)
        return sum(span for span in spans if span > 0) / case.seconds
    pages = [r for r in site.log if r.host == HEALTHY and r.path != "/robots.txt"]
    return sum(start <= request.time < end for request in pages) / case.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    seconds = 15 if parser.parse_args().quick else 60

    def alone(case: Case) -> Case:
        return Case(hosts=0, rate=case.rate, healthy_at=min(0, case.healthy_at or 0))

    cases = list({*BESIDE.values(), *map(alone, BESIDE.values()), *WITHOUT.values()})
    with ProcessPoolExecutor(len(cases)) as pool:
        timed = [replace(case, seconds=seconds) for case in cases]
        figures = dict(zip(cases, pool.map(measure, timed), strict=True))
    verdicts = Verdicts()
    for name, case in BESIDE.items():
        beside, usual = figures[case], figures[alone(case)]
        text = f"{beside:.2f}/s, and {usual:.2f}/s alone: {beside / usual:.0%}"
        verdicts.report(name, text, beside >= 0.8 * usual)
    for name, case in WITHOUT.items():
        verdicts.report(name, f"{figures[case]:.1f} of {DEFAULTS.concurrency} requests in flight")
    verdicts.exit()


if __name__ == "__main__":
    main()
