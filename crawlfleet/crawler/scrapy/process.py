"""Runs Scrapy in this process's event loop."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from twisted.internet import asyncioreactor

from crawlfleet.crawler.scrapy.bare import bare_crawler
from crawlfleet.crawler.scrapy.settings import adapt_settings
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import cancel_all, first_of, outlive

Serve = Callable[[Crawler, Settings], Coroutine[Any, Any, None]]


async def run_bare(settings: Settings, serve: Serve) -> None:
    """Open the link spider with no project, and run `serve` until it is cancelled."""
    crawler = bare_crawler()
    settings = adapt_settings(crawler.settings, crawler.spidercls, settings)
    started = asyncio.Event()
    crawler.signals.connect(started.set, signals.engine_started)
    scrapy = asyncio.create_task(crawler.crawl_async())
    try:
        await first_of(outlive(scrapy), started.wait())
        await first_of(serve(crawler, settings), outlive(scrapy))
    finally:
        # There is nothing to close, and stopping would wait for fetches that hang.
        await cancel_all([scrapy])


@contextmanager
def twisted_reactor() -> Iterator[Any]:
    """Twisted's reactor on the running loop, for a project's timers and threads."""
    asyncioreactor.install(asyncio.get_running_loop())  # type: ignore[no-untyped-call]
    from twisted.internet import reactor

    running: Any = reactor
    running.startRunning(installSignalHandlers=False)
    try:
        yield running
    finally:
        if running.threadpool:
            running.threadpool.stop()
