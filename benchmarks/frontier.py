"""What the frontier costs Redis as it grows: time per lease, bytes per URL, info and stop."""

import argparse
import asyncio
import statistics
import tempfile
import time
from contextlib import asynccontextmanager
from itertools import islice
from pathlib import Path

import uvloop

from benchmarks.verdicts import Verdicts
from crawlfleet.frontier.admission import AdmissionOptions
from crawlfleet.frontier.leases import LeaseClient
from crawlfleet.frontier.options import Crawl
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.frontier.runs import current_run
from crawlfleet.local.redis_server import RedisServer
from tests.support.hand_crawler import UNLIMITED, count_queued
from tests.support.loop_cluster import IDS, LoopCluster
from tests.support.servers import free_port

verdicts = Verdicts()


class Timed(LoopCluster):
    """Times a question to the moment of its reply."""

    async def event(self, record):
        self.answered_at = time.perf_counter()
        await super().event(record)

    async def seconds_to_answer(self, action: str) -> float:
        await asyncio.sleep(0.02)
        started = time.perf_counter()
        await self.ask(action)
        return self.answered_at - started

    async def memory(self) -> int:
        # Redis finishes growing and shrinking its tables in the background.
        await asyncio.sleep(1)
        return (await self.redis.info("memory"))["used_memory"]

    async def cpu(self) -> float:
        info = await self.redis.info("cpu")
        return info["used_cpu_sys"] + info["used_cpu_user"]

    async def add_links(self, count: int, domains: int) -> None:
        """80-byte URLs as a crawler admits them, each with the page that it was found on."""
        await self.feed("http://seed.test/", maxdepth=-1, obey_robots=False)
        run = (await current_run(self.store, Crawl(**IDS))).id
        numbers = iter(range(count))
        while batch := list(islice(numbers, 500)):
            items = []
            for number in batch:
                section = f"https://www.site-{number % domains:06}.test/"
                section += f"catalogue/section-{number // 1000:04}/"
                url = f"{section}item-{number:09}.html".replace(
                    "item", "item".ljust(80 - len(section) - 15, "s")
                )
                link = QueuedRequest(Kind.LINK, run, 0, url, False, 3, section + "index.html")
                items.append(self.admission.item(link))
            assert len(url) == 80
            await self.admission.admit(AdmissionOptions(run, -29, follows=True), items)

    async def lease_and_settle(self, count: int) -> float:
        """Redis's CPU-seconds for `count` pairs, 64 to a call as a busy crawler makes them."""
        client, reports, before = (
            LeaseClient(self.store, self.settings, "link"),
            [],
            await self.cpu(),
        )
        while count > 0 or reports:
            result = await client.exchange(0, reports, [], max(0, min(count, 64)), False)
            count -= len(result.leases)
            steps = [
                {"step": "fetched", "served": True, "answered": True},
                {"step": "settle", "counter": "crawled"},
            ]
            reports = [
                {"id": x.permit.id, "hit": True} | step for step in steps for x in result.leases
            ]
        return await self.cpu() - before


@asynccontextmanager
async def fresh_cluster():
    with tempfile.TemporaryDirectory() as name, RedisServer(Path(name), port=free_port()) as redis:
        async with Timed(Path(name), redis_url=redis.url, **UNLIMITED) as cluster:
            yield cluster


async def leasing(scale: float) -> None:
    """The two sizes take turns, so that the machine's changes of speed fall on both."""
    pairs, turns, domains = int(100_000 * scale), 20, int(100_000 * scale)
    async with fresh_cluster() as small, fresh_cluster() as large:
        await small.add_links(4 * pairs, 100)
        await large.add_links(4 * pairs, domains)
        costs = [
            [await cluster.lease_and_settle(pairs // turns) for cluster in (small, large)]
            for _ in range(turns)
        ]
    few, many = map(sum, zip(*costs, strict=True))
    ratios = [theirs / ours for ours, theirs in costs]
    verdicts.report(
        "lease and settle, per Redis core",
        f"{pairs / few:,.0f} pairs/s at 100 domains, {pairs / many:,.0f} at {domains:,}: "
        f"{many / few:.2f}x the cost ({min(ratios):.2f} to {max(ratios):.2f})",
        many <= 1.25 * few,
    )


async def finished_urls(scale: float) -> None:
    count = int(100_000 * scale)
    async with fresh_cluster() as cluster:
        empty = await cluster.memory()
        await cluster.add_links(count, 100)
        await cluster.lease_and_settle(count + 1)
        verdicts.report("bytes per finished URL", f"{(await cluster.memory() - empty) / count:.0f}")
    async with fresh_cluster() as cluster:
        empty = await cluster.memory()
        await cluster.add_links(count, count)
        await cluster.lease_and_settle(count + 1)
        each = (await cluster.memory() - empty) / count
        verdicts.report(
            "bytes per idle domain",
            f"{each:.0f}, with its one finished URL, just after its last hit",
        )


async def large_queue(scale: float) -> None:
    async def info_seconds(cluster: Timed) -> float:
        return statistics.median([await cluster.seconds_to_answer("info") for _ in range(25)])

    count = int(1_000_000 * scale)
    async with fresh_cluster() as cluster:
        await cluster.add_links(1000, 100)
        small = await info_seconds(cluster)
    async with fresh_cluster() as cluster:
        empty = await cluster.memory()
        await cluster.redis.config_set("slowlog-log-slower-than", 2000)
        await cluster.add_links(count, 100)
        each = (await cluster.memory() - empty) / count
        verdicts.report("bytes per queued 80-byte URL", f"{each:.0f}", each <= 300)
        large = await info_seconds(cluster)
        figures = f"{large * 1000:.1f} ms with {count:,} queued, {small * 1000:.1f} ms with 1,000"
        verdicts.report("info", figures, large <= 2 * small)

        await cluster.redis.config_set("slowlog-max-len", 10**5)
        await cluster.redis.slowlog_reset()
        started, stop = time.monotonic(), await cluster.seconds_to_answer("stop")
        while await count_queued(cluster.store) and time.monotonic() < started + 300:
            await asyncio.sleep(0.1)
        longest = (
            max((e["duration"] for e in await cluster.redis.slowlog_get(10**5)), default=2000)
            / 1000
        )
        figures = f"answered in {stop * 1000:.1f} ms, swept in {time.monotonic() - started:.1f} s"
        verdicts.report(
            "stop",
            f"{figures}; longest command {longest:.1f} ms",
            stop <= 2 * large and longest <= 50,
        )


async def many_domains(scale: float) -> None:
    count = int(1_000_000 * scale)
    async with fresh_cluster() as cluster:
        empty = await cluster.memory()
        for start in range(0, count, 1000):
            numbers = range(start, start + 1000)
            await cluster.feed(
                [
                    {"url": f"www.site{n:07}.test", "ip": f"127.{n % 250}.{n % 199}.{n % 251}"}
                    for n in numbers
                ]
            )
        each = (await cluster.memory() - empty) / count
        verdicts.report(
            "bytes per domain with a hinted seed", f"{each:.0f} at {count:,} domains", each <= 600
        )


async def many_crawls(scale: float) -> None:
    count = int(2000 * scale)
    async with fresh_cluster() as cluster:
        for number in range(count):
            urls = [f"http://d{number}-{n}.test/" for n in range(10)]
            await cluster.feed(urls, crawlid=f"crawl {number}")
        await asyncio.sleep(5)
        started = time.perf_counter()
        whole_app = asyncio.create_task(cluster.ask(crawlid=None))
        await asyncio.sleep(0.02)
        await cluster.ask(crawlid="crawl 0")
        one = time.perf_counter() - started
        await whole_app
        app = time.perf_counter() - started
        figures = f"{app:.2f} s for {count:,} crawls; one asked just after it, {one:.2f} s"
        verdicts.report("info of an app", figures, one <= app / 2)


async def main() -> None:
    functions = (leasing, finished_urls, large_queue, many_domains, many_crawls)
    measures = {f.__name__: f for f in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a twentieth of the sizes")
    parser.add_argument("--only", nargs="+", choices=measures, default=list(measures))
    args = parser.parse_args()
    for name in args.only:
        await measures[name](0.05 if args.quick else 1)


if __name__ == "__main__":
    uvloop.run(main())
    verdicts.exit()
