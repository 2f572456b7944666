"""A crawler process for `--spider`, with the settings of the Scrapy project that it is run in."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.utils.project import get_project_settings
from twisted.internet import asyncioreactor

from crawlfleet.crawler.runtime import Runtime
from crawlfleet.crawler.serving import serve
from crawlfleet.crawler.spiders.engine import SpiderEngine
from crawlfleet.crawler.spiders.loading import load_spider
from crawlfleet.crawler.spiders.scrapy_settings import adapt_settings
from crawlfleet.frontier.store import Store
from crawlfleet.streams.interfaces import Overflow, Sink
from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import first_of, outlive

# How long a project's pipelines and feeds get to close.
CLOSE_SECONDS = 20
_REACTOR = "twisted.internet.asyncioreactor.AsyncioSelectorReactor"


async def run_spider_crawler(
    spec: str, settings: Settings, store: Store, sink: Sink, overflow: Overflow
) -> None:
    """Runs until cancelled, or until an extension closes the spider."""
    with _reactor():
        crawler = Crawler(load_spider(spec), get_project_settings())
        ours = {
            "TWISTED_REACTOR_ENABLED": True,
            "TWISTED_REACTOR": _REACTOR,
            "ASYNCIO_EVENT_LOOP": None,
        }
        crawler.settings.update(ours, "cmdline")
        # This does the add-on's work, for a project that has it as well.
        crawler.settings["ADDONS"].set("crawlfleet.Addon", None, "cmdline")
        settings, name = adapt_settings(crawler.settings, settings), crawler.spidercls.name
        logging.getLogger(name).setLevel(settings.log_level)

        started = asyncio.Event()
        crawler.signals.connect(started.set, signals.engine_started)
        scrapy = asyncio.create_task(crawler.crawl_async())
        try:
            await first_of(outlive(scrapy), started.wait())
        except Exception as error:
            raise UsageError(f"the spider {name} cannot start: {error!r}") from None
        try:
            if started.is_set():
                runtime = Runtime(settings, name, store, sink, overflow)
                await first_of(serve(runtime, SpiderEngine(runtime, crawler)), outlive(scrapy))
        finally:
            await asyncio.wait([asyncio.create_task(crawler.stop_async())], timeout=CLOSE_SECONDS)


@contextmanager
def _reactor() -> Iterator[None]:
    """Twisted's reactor on the running loop, for a project's timers and threads."""
    asyncioreactor.install(asyncio.get_running_loop())  # type: ignore[no-untyped-call]
    from twisted.internet import reactor

    running: Any = reactor
    running.startRunning(installSignalHandlers=False)
    try:
        yield
    finally:
        if running.threadpool:
            running.threadpool.stop()
