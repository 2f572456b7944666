"""Runs a crawler's parts around an engine, and hands its leases back when it is stopped."""

import asyncio
import contextlib
import logging

from crawlfleet.crawler.budgets import keep_budgets
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.crawler.worker import Engine, Worker
from crawlfleet.utils.tasks import cancel_all, first_of, outlive

logger = logging.getLogger(__name__)

# On stopping: the time for fetches under way to end, then for Redis to hear of the rest.
FINISH_SECONDS = 0.8
FLUSH_SECONDS = 1


async def serve(runtime: Runtime, engine: Engine) -> None:
    """Runs until cancelled."""
    worker = Worker(runtime, engine)
    parts = asyncio.create_task(
        first_of(runtime.courier.run(worker.start), runtime.heartbeat.beat(), keep_budgets(runtime))
    )
    logger.info("crawling for the spider %s", runtime.heartbeat.node.spiderid)
    try:
        await first_of(outlive(parts), worker.watch())
    finally:
        await worker.stop(FINISH_SECONDS)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(runtime.courier.flush(), FLUSH_SECONDS)
        await cancel_all([parts])
        await runtime.close()
