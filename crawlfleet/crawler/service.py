"""A crawler process: one spider in Scrapy, fed with leases from the frontier."""

import asyncio
import contextlib
import gc
import logging

from scrapy.crawler import Crawler

from crawlfleet.crawler.budgets.control import keep_budgets
from crawlfleet.crawler.link.spider import LinkSpider
from crawlfleet.crawler.link.stages import PageStages
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.crawler.scrapy.process import run_scrapy
from crawlfleet.crawler.scrapy.runner import SpiderRunner
from crawlfleet.crawler.worker import Worker
from crawlfleet.frontier.store import Store
from crawlfleet.streams.interfaces import Overflow, Sink
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import cancel_all, first_of, outlive

logger = logging.getLogger(__name__)

# On stopping: the time for fetches under way to end, then for Redis to hear of the rest.
FINISH_SECONDS = 0.8
FLUSH_SECONDS = 1


async def run_crawler(
    settings: Settings, store: Store, sink: Sink, overflow: Overflow, spider: str | None = None
) -> None:
    """Run the link spider, or the one that `spider` names, until cancelled or closed by Scrapy."""

    async def serve_started(crawler: Crawler, adapted: Settings) -> None:
        if not spider:
            _tune_garbage_collector()
        await serve(crawler, adapted, store, sink, overflow)

    await run_scrapy(spider, settings, serve_started)


async def serve(
    crawler: Crawler, settings: Settings, store: Store, sink: Sink, overflow: Overflow
) -> None:
    """Work on leases with a started Scrapy crawler. When cancelled, hand back what is left."""
    name, follows_links = crawler.spidercls.name, issubclass(crawler.spidercls, LinkSpider)
    runtime = Runtime(settings, name, store, sink, overflow, follows_links=follows_links)
    stages = PageStages(runtime)
    worker = Worker(runtime, stages, SpiderRunner(runtime, stages, crawler))
    loops = asyncio.create_task(
        first_of(runtime.leases.run(worker.start), runtime.heartbeat.beat(), keep_budgets(runtime))
    )
    logger.info("crawling for the spider %s", name)
    try:
        await first_of(outlive(loops), worker.watch())
    finally:
        await worker.stop(FINISH_SECONDS)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(runtime.leases.flush(), FLUSH_SECONDS)
        await cancel_all([loops])
        await runtime.close()


def _tune_garbage_collector() -> None:
    """Collect less often. That suits the link spider, whose pages leave few reference cycles."""
    if not gc.get_freeze_count():
        gc.freeze()
    gc.set_threshold(50_000, 10, 10)
