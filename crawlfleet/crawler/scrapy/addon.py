"""The Scrapy add-on that makes a project's `scrapy crawl` a crawler of the cluster."""

import asyncio
import logging
import sys
from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from crawlfleet.crawler.scrapy.settings import adapt_settings
from crawlfleet.crawler.service import serve
from crawlfleet.frontier.connections import connected
from crawlfleet.utils.config import load_settings
from crawlfleet.utils.tasks import cancel_all

logger = logging.getLogger(__name__)

# These Scrapy commands fetch by themselves, and would wait for the cluster for ever.
_LOCAL_COMMANDS = ("bench", "check", "fetch", "parse", "shell", "view")


class Addon:
    """`ADDONS = {"crawlfleet.Addon": 0}`. crawlfleet's settings come from the usual places."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._settings = adapt_settings(crawler.settings, crawler.spidercls, load_settings())
        self._tasks: list[asyncio.Task[None]] = []
        crawler.signals.connect(self._start, signals.engine_started)
        crawler.signals.connect(self._stop, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if sys.argv[1:2] and sys.argv[1] in _LOCAL_COMMANDS:
            raise NotConfigured
        return cls(crawler)

    def _start(self) -> None:
        self._tasks.append(asyncio.ensure_future(self._serve()))

    async def _stop(self) -> None:
        await cancel_all(self._tasks)

    async def _serve(self) -> None:
        try:
            async with connected(self._settings) as (store, sink, overflow):
                await serve(self._crawler, self._settings, store, sink, overflow)
        except Exception as error:
            logger.error("crawlfleet cannot go on: %s", error)
            self._tasks.clear()
            await self._crawler.engine.close_spider_async(reason="crawlfleet_error")
