"""One spider in a Scrapy `Crawler` of its own, with its pipelines, feeds and stats."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import Context

from scrapy import signals
from scrapy.crawler import Crawler

from crawlfleet.crawler.scrapy import hooks
from crawlfleet.crawler.scrapy.job_state import CURRENT, JobState
from crawlfleet.utils.jsonio import Record


class OpenSpider:
    """Opens and closes a crawler's spider. `on_closing` is awaited first, whoever closes it."""

    def __init__(self, crawler: Crawler, on_closing: Callable[[str], Awaitable[None]]) -> None:
        self.crawler = crawler
        self.closing = False
        self.on_opened: list[Callable[[Crawler], None]] = []
        """These run before the extensions hear that the spider has opened."""
        self._on_closing = on_closing
        self._close_task: asyncio.Task[None] | None = None
        crawler.signals.connect(self._opened, signals.spider_opened)

    async def open(self, arguments: Record, outside: JobState | None) -> None:
        """Raises what the project raised. `outside` takes what the spider does in no callback."""
        context = Context()
        context.run(CURRENT.set, outside)
        crawl = self.crawler.crawl_async(**arguments)
        self.ended = asyncio.create_task(crawl, context=context)
        self._context = context
        # `engine_started` is sent before the engine takes requests.
        while not self.ended.done() and not hooks.is_running(self.crawler):
            await asyncio.wait([self.ended], timeout=0.005)
        if self.ended.done():
            self.ended.result()

    async def close(self, reason: str) -> None:
        """Return once the pipelines and feeds have closed, however long that takes."""
        await asyncio.shield(self._begin_closing(reason))
        await asyncio.shield(self.ended)

    def _opened(self) -> None:
        self._close_engine = hooks.replace_closing(self.crawler.engine, self._begin_closing)
        for step in self.on_opened:
            step(self.crawler)

    def _begin_closing(self, reason: str) -> "asyncio.Task[None]":
        if not self._close_task:
            self.closing = True
            # Not in the context of the callback that asked for it, whose job will have ended.
            context = self._context.copy()
            self._close_task = asyncio.create_task(self._close(reason), context=context)
        return self._close_task

    async def _close(self, reason: str) -> None:
        try:
            await self._on_closing(reason)
        finally:
            await self._close_engine(reason=reason)
