"""How much of Redis's memory large requests and large robots.txt files take.

Each case has a Redis of its own, with MAX_QUEUED=10000 and ROBOTS_MB=16, and offers it more than
those allow. The figure is the growth of `used_memory`. Nothing is fetched.
"""

import asyncio
import random
import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from benchmarks.verdicts import Verdicts
from crawlfleet.frontier.admission import AdmissionOptions
from crawlfleet.frontier.originals import find_original
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.frontier.robots import pack_robots
from crawlfleet.frontier.too_deep import note_too_deep
from crawlfleet.local.redis_server import RedisServer
from crawlfleet.web.content.similarity import SIGNATURE_VALUES
from tests.support.hand_crawler import NO_ROBOTS, HandCrawler
from tests.support.loop_cluster import LoopCluster

QUEUED, ROBOTS_MB = 10_000, 16


def long_urls(start: int, count: int, length: int = 8000) -> list[str]:
    return [f"http://d{n % 200}.test/{n}/".ljust(length, "x") for n in range(start, start + count)]


async def first_run(cluster: LoopCluster, hand: HandCrawler) -> str:
    await cluster.feed("http://seed.test/", **NO_ROBOTS)
    [seed] = await hand.lease()
    return seed.request.run


async def add_links(cluster: LoopCluster, run: str, urls: list[str], ranked: bool = False) -> None:
    items = [cluster.admission.item(QueuedRequest(Kind.LINK, run, 0, url, False)) for url in urls]
    await cluster.admission.admit(AdmissionOptions(run, 1, ranked=ranked), items)


async def short_links(cluster: LoopCluster, hand: HandCrawler) -> None:
    await add_links(cluster, await first_run(cluster, hand), long_urls(0, QUEUED, 80))


async def long_links(cluster: LoopCluster, hand: HandCrawler) -> None:
    await add_links(cluster, await first_run(cluster, hand), long_urls(0, QUEUED))


async def ranked_links(cluster: LoopCluster, hand: HandCrawler) -> None:
    run = await first_run(cluster, hand)
    for start in range(0, QUEUED, 200):
        await add_links(cluster, run, long_urls(start, 200), ranked=True)
        await hand.settle(*await hand.lease())


async def too_deep(cluster: LoopCluster, hand: HandCrawler) -> None:
    run = await first_run(cluster, hand)
    await note_too_deep(cluster.store, cluster.admission, run, long_urls(0, 1000))


async def seed_attrs(cluster: LoopCluster, _: HandCrawler) -> None:
    for start in range(0, QUEUED, 100):
        urls = long_urls(start, 100, 80)
        await cluster.feed([{"url": url, "attrs": {"text": url * 100}} for url in urls])


async def request_attrs(cluster: LoopCluster, _: HandCrawler) -> None:
    for url in long_urls(0, 2000, 80):
        await cluster.feed(url, attrs={"text": url * 500})


async def robots_files(cluster: LoopCluster, hand: HandCrawler) -> None:
    await cluster.feed(long_urls(0, 200, 80))
    choose = random.Random(1)
    for lease in await hand.lease():
        rules = "".join(f"Disallow: /{choose.randbytes(44).hex()}\n" for _ in range(5000))
        robots = pack_robots(f"User-agent: *\n{rules}".encode(), 0, cluster.settings)
        await hand.settle(lease, again=0, answered=True, robots=robots)


async def originals(cluster: LoopCluster, hand: HandCrawler, *, near: bool) -> None:
    run, choose = await first_run(cluster, hand), random.Random(1)
    for url in long_urls(0, QUEUED, 80):
        signature = choose.randbytes(SIGNATURE_VALUES).hex() if near else None
        await find_original(cluster.store, run, url, url, signature)


Fill = Callable[[LoopCluster, HandCrawler], Awaitable[None]]
CASES: dict[str, Fill] = {
    "10,000 links of 80 bytes": short_links,
    "10,000 links of 8 KB": long_links,
    "The same, by importance, fetched": ranked_links,
    "1,000 links of 8 KB at maxdepth": too_deep,
    "10,000 seeds with 8 KB of attrs": seed_attrs,
    "2,000 requests with 40 KB of attrs": request_attrs,
    "200 robots.txt files of 500 KB": robots_files,
    "10,000 originals, dedupe exact": partial(originals, near=False),
    "10,000 originals, dedupe near": partial(originals, near=True),
}


async def growth(fill: Fill, folder: Path, url: str) -> int:
    settings = {"redis_url": url, "max_queued": QUEUED, "robots_mb": ROBOTS_MB}
    async with LoopCluster(folder, **settings) as cluster:
        before = (await cluster.redis.info("memory"))["used_memory"]
        await fill(cluster, HandCrawler(cluster.store, cluster.admission))
        # Redis shrinks its clients' buffers after two idle seconds.
        await asyncio.sleep(3)
        return (await cluster.redis.info("memory"))["used_memory"] - before


def main() -> None:
    verdicts = Verdicts()
    for name, fill in CASES.items():
        with tempfile.TemporaryDirectory(prefix="crawlfleet-") as folder:
            redis = RedisServer(Path(folder, "redis"))
            redis.start()
            try:
                grown = asyncio.run(growth(fill, Path(folder), redis.url))
            finally:
                redis.finish(0)
        verdicts.report(name, f"{grown / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
