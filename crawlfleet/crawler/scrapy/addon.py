"""The Scrapy add-on that makes a project's `scrapy crawl` a crawler of the cluster."""

import argparse
import asyncio
import logging
import sys
from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.utils.conf import arglist_to_dict

from crawlfleet.crawler.launch import Launch
from crawlfleet.crawler.scrapy.feeds import give_feeds_own_names
from crawlfleet.crawler.scrapy.hosted import warn_if_idle_is_awaited
from crawlfleet.crawler.scrapy.project import Project
from crawlfleet.crawler.scrapy.settings import adapt_settings
from crawlfleet.crawler.service import serve_project
from crawlfleet.frontier.connections import connected
from crawlfleet.utils.config import load_settings

logger = logging.getLogger(__name__)

# These Scrapy commands fetch by themselves, and would wait for the cluster for ever.
_LOCAL_COMMANDS = ("bench", "check", "fetch", "parse", "shell", "view")


class Addon:
    """`ADDONS = {"crawlfleet.Addon": 0}`. crawlfleet's settings come from the usual places."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        settings, untouched = load_settings(), crawler.settings.copy()
        self._project = Project(crawler.spidercls, untouched, settings, Launch(""), _arguments())
        adapt_settings(crawler.settings, crawler.spidercls, settings)
        self._task: asyncio.Task[None] | None = None
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._start, signals.engine_started)
        crawler.signals.connect(self._stop, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if _command() in _LOCAL_COMMANDS:
            raise NotConfigured
        return cls(crawler)

    def _opened(self) -> None:
        give_feeds_own_names(self._crawler)

    def _start(self) -> None:
        warn_if_idle_is_awaited(self._crawler)
        self._task = asyncio.ensure_future(self._serve())

    async def _stop(self) -> None:
        if self._task and self._task.cancel():
            await asyncio.wait([self._task])

    async def _serve(self) -> None:
        try:
            async with connected(self._project.settings) as (store, sink, overflow):
                await serve_project(self._project, store, sink, overflow, self._crawler)
        except Exception as error:
            logger.error("crawlfleet cannot go on: %s", error)
            self._task = None
            await self._crawler.engine.close_spider_async(reason="crawlfleet_error")


def _command() -> str:
    """Scrapy's command, which it has taken out of `sys.argv`."""
    return next((word for word in sys.orig_argv[-len(sys.argv) :] if word[:1] != "-"), "")


def _arguments() -> dict[str, str]:
    """The `-a` flags of `scrapy crawl`, of which Scrapy keeps no record."""
    if _command() not in ("crawl", "runspider"):
        return {}
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("-a", action="append", default=[])
    return arglist_to_dict(parser.parse_known_args(sys.argv[1:])[0].a)
