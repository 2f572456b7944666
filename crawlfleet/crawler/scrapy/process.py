"""Starts Scrapy with one spider in the running event loop, and stops it again."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.utils.project import get_project_settings
from twisted.internet import asyncioreactor

from crawlfleet.crawler.scrapy.bare import bare_crawler
from crawlfleet.crawler.scrapy.loading import load_spider
from crawlfleet.crawler.scrapy.settings import adapt_settings
from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import cancel_all, first_of, outlive

# How long a project's pipelines and feeds get to close.
CLOSE_SECONDS = 20

Serve = Callable[[Crawler, Settings], Coroutine[Any, Any, None]]


async def run_scrapy(spec: str | None, settings: Settings, serve: Serve) -> None:
    """Open the spider, and run `serve` until it is cancelled or an extension closes the spider.

    A spider that `spec` names gets the settings of the Scrapy project that we are in, if any.
    With no `spec` the link spider runs, with no project.
    """
    with ExitStack() as stack:
        if spec:
            stack.enter_context(_reactor())
        crawler = _project_crawler(spec) if spec else bare_crawler()
        settings = adapt_settings(crawler.settings, crawler.spidercls, settings)
        name = crawler.spidercls.name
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
                await first_of(serve(crawler, settings), outlive(scrapy))
        finally:
            if spec:
                stopping = asyncio.create_task(crawler.stop_async())
                await asyncio.wait([stopping], timeout=CLOSE_SECONDS)
            else:
                # There is nothing to close, and stopping would wait for fetches that hang.
                await cancel_all([scrapy])


def _project_crawler(spec: str) -> Crawler:
    crawler = Crawler(load_spider(spec), get_project_settings())
    ours = {
        "TWISTED_REACTOR_ENABLED": True,
        "TWISTED_REACTOR": "twisted.internet.asyncioreactor.AsyncioSelectorReactor",
        "ASYNCIO_EVENT_LOOP": None,
    }
    crawler.settings.update(ours, "cmdline")
    # This process does the add-on's work, for a project that has it as well.
    crawler.settings["ADDONS"].set("crawlfleet.Addon", None, "cmdline")
    return crawler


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
