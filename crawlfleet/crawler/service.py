"""A crawler process: runs its parts, and hands its leases back when it is stopped."""

import asyncio
import contextlib
import logging

from crawlfleet.crawler.budgets import keep_budgets
from crawlfleet.crawler.engine import Engine
from crawlfleet.crawler.link_spider import LinkSpider
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.crawler.worker import Worker
from crawlfleet.frontier.store import Store
from crawlfleet.streams.interfaces import Overflow, Sink
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import cancel_all, first_of

logger = logging.getLogger(__name__)

# On stopping: the time for fetches under way to end, then for Redis to hear of the rest.
FINISH_SECONDS = 0.8
FLUSH_SECONDS = 1


async def run_crawler(settings: Settings, store: Store, sink: Sink, overflow: Overflow) -> None:
    """Runs until cancelled."""
    runtime = Runtime(settings, LinkSpider.name, store, sink, overflow)
    engine = Engine(runtime)
    worker = Worker(runtime, engine)
    parts = asyncio.create_task(
        first_of(
            engine.run(),
            runtime.courier.run(worker.start),
            runtime.presence.beat(),
            keep_budgets(runtime),
        )
    )
    logger.info("crawling for the spider %s", LinkSpider.name)
    try:
        await first_of(_outlive(parts), worker.watch())
    finally:
        await worker.stop(FINISH_SECONDS)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(runtime.courier.flush(), FLUSH_SECONDS)
        await cancel_all([parts])
        await runtime.close()


async def _outlive(task: asyncio.Task[None]) -> None:
    """Wait for a task that must go on when the waiter is cancelled."""
    await asyncio.shield(task)
