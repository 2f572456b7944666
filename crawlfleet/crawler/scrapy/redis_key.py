"""In a cluster, makes a crawl of what is pushed to the key of a scrapy-redis spider.

Such a spider reads its key whenever it is idle, which a long-lived spider never is. So each crawler
watches the key, and while that has entries it sends start requests that read some of them.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from typing import Any

from redis.exceptions import RedisError
from scrapy import Spider

from crawlfleet.crawler.job import describe_error
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.crawler.scrapy.unapplied import warn_once
from crawlfleet.frontier.crawls import Position, Seeding, SeedUrl, add_seeds
from crawlfleet.frontier.options import Crawl, Options
from crawlfleet.frontier.requests import START_URL, Kind
from crawlfleet.frontier.runs import Run, current_run, read_totals
from crawlfleet.utils.outage import Outage

logger = logging.getLogger(__name__)

APPID = "scrapy-redis"
# Marks a start request that reads the key.
READS_KEY = "reads_key"
_AT_ONCE = 500
# The rest of a long list stays in the key, where neither a stop nor a crash can lose it.
_MOST_PENDING = 10_000
_QUICK_SECONDS, _SLOW_SECONDS = 0.1, 1


def has_redis_key(spider: type[Spider]) -> bool:
    return any(kind.__module__ == "scrapy_redis.spiders" for kind in spider.__mro__)


async def watch_key(runtime: Runtime, spider: Any) -> None:
    """Returns once the key and its crawl have been empty for the spider's `max_idle_time`."""
    crawl = Crawl(spider.name, APPID, spider.redis_key)
    logger.info("what is pushed to %s becomes that crawl of the app %s", crawl.crawlid, APPID)
    outage, busy_at, last_size = Outage("the Redis of scrapy-redis"), time.monotonic(), 0
    while True:
        try:
            size = await asyncio.to_thread(spider.count_size, spider.redis_key)
        except RedisError as error:
            await outage.wait(error)
            continue
        outage.over()
        run = await current_run(runtime.store, crawl)
        if size or (run and run.closed is None):
            busy_at = time.monotonic()
        elif 0 < spider.max_idle_time <= time.monotonic() - busy_at:
            return
        if size and await _takes_more(runtime, run):
            await _send_start(runtime, crawl)
        await asyncio.sleep(_QUICK_SECONDS if size not in (0, last_size) else _SLOW_SECONDS)
        last_size = size


async def pushed_requests(spider: Any, problems: list[str]) -> AsyncIterator[Any]:
    """Takes entries from the key. One that makes no request is added to `problems`."""
    make_request = spider.make_request_from_data

    def make_or_report(data: bytes) -> Any:
        try:
            return make_request(data)
        except Exception as error:
            # scrapy-redis would lose the rest of the batch with it.
            problems.append(f"an entry of {spider.redis_key}: {describe_error(error)}")
            return []

    for _ in range(max(1, _AT_ONCE // max(1, spider.redis_batch_size))):
        if not spider.count_size(spider.redis_key):
            return
        spider.make_request_from_data = make_or_report
        try:
            for request in spider.next_requests():
                yield request
        finally:
            spider.make_request_from_data = make_request


async def _takes_more(runtime: Runtime, run: Run | None) -> bool:
    if run and (stopped := run.ended or run.unfollowed):
        warn_once(
            f"the key {run.crawl.crawlid} is not read, since its crawl has been {stopped}; use "
            "another redis_key, or wait for RETENTION_SECONDS"
        )
        return False
    if run and run.paused:
        return False
    totals = await read_totals(runtime.store, run.id if run else None)
    return totals.pending + (run.spilled if run else 0) < _MOST_PENDING


async def _send_start(runtime: Runtime, crawl: Crawl) -> None:
    options = Options.from_request({}, for_link_spider=False)
    payload = {READS_KEY: True, "dont_filter": True}
    seeding = Seeding(crawl, options, [SeedUrl(START_URL)], kind=Kind.START, payload=payload)
    # Of the crawlers that send one at the same moment, only the first counts.
    position = Position(READS_KEY, int(time.time() / _QUICK_SECONDS), 0, READS_KEY)
    await add_seeds(runtime.store, runtime.admission, seeding, position)
