"""The small Scrapy components that tie a user's spider to the frontier."""

import logging
from collections.abc import AsyncIterator
from typing import Any

from scrapy import Request
from scrapy.exceptions import CloseSpider
from scrapy.http import Response

from crawlfleet.crawler.scheduler import LeasedScheduler
from crawlfleet.crawler.spiders.visit import CURRENT

logger = logging.getLogger(__name__)


class SpiderScheduler(LeasedScheduler):
    """Keeps a leased request for the engine, and any other for its visit to admit."""

    def enqueue_request(self, request: Request) -> bool:
        visit = CURRENT.get()
        if visit is None or visit.over:
            logger.error(
                "dropped a request: only a callback, an errback or start() can add to a crawl"
            )
            return False
        if request is visit.request and not visit.scheduled:
            visit.scheduled = True
            return super().enqueue_request(request)
        visit.children.append(request)
        return True


class CrawlMiddleware:
    """A spider middleware that makes starting and closing matters of a crawl, not of a process."""

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        if CURRENT.get():
            async for output in start:
                yield output

    def process_spider_exception(
        self, response: Response, exception: Exception
    ) -> list[Any] | None:
        if isinstance(exception, CloseSpider) and (visit := CURRENT.get()):
            visit.closing = exception.reason or "cancelled"
            return []
        return None
