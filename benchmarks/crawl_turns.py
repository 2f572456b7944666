"""Redis's CPU time to lease and settle a request of one domain, by how many crawls share it."""

import asyncio
import tempfile
from pathlib import Path

from benchmarks.frontier import Timed
from benchmarks.verdicts import Verdicts
from crawlfleet.local.redis_server import RedisServer
from tests.support.hand_crawler import NO_ROBOTS, UNLIMITED

LEASES = 10_000
# Crawls, and the requests that they have queued in all.
CASES = [(1, 20_000), (2, 20_000), (2, 400_000), (2000, 20_000), (2000, 400_000)]


async def microseconds(folder: Path, url: str, crawls: int, queued: int) -> float:
    async with Timed(folder, redis_url=url, **UNLIMITED) as cluster:
        for crawl in range(crawls):
            urls = [f"http://a.test/{n}" for n in range(queued // crawls)]
            for start in range(0, len(urls), 5000):
                await cluster.feed(urls[start : start + 5000], crawlid=str(crawl), **NO_ROBOTS)
        # Indexing the queue is counted too.
        return await cluster.lease_and_settle(LEASES) / LEASES * 1e6


def main() -> None:
    verdicts = Verdicts()
    for crawls, queued in CASES:
        with tempfile.TemporaryDirectory(prefix="crawlfleet-") as folder:
            redis = RedisServer(Path(folder, "redis"))
            redis.start()
            try:
                cost = asyncio.run(microseconds(Path(folder), redis.url, crawls, queued))
            finally:
                redis.finish(0)
        verdicts.report(f"{crawls:,} crawls, {queued:,} queued", f"{cost:.0f} microseconds")


if __name__ == "__main__":
    main()
