"""Scrapy's scheduler, which stands between its engine and the frontier."""

import logging
from collections import deque
from typing import Self

from scrapy import Request
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.statscollectors import StatsCollector

from crawlfleet.crawler.scrapy.handler import BARE
from crawlfleet.crawler.scrapy.job_state import CURRENT

logger = logging.getLogger(__name__)


class LeasedScheduler(BaseScheduler):
    """Gives the engine each leased request at once, and keeps any other for the frontier.

    Scrapy calls a scheduler synchronously, so the runner does all the waiting on Redis.
    """

    def __init__(self, stats: StatsCollector | None) -> None:
        self._stats = stats
        self._ready: deque[Request] = deque()
        # For a spider that a crawl has to itself, this takes what no callback has made.
        self._outside = CURRENT.get()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(None if crawler.settings.getbool(BARE) else crawler.stats)

    def has_pending_requests(self) -> bool:
        """The frontier may get a seed at any time, so the engine never finds the spider idle."""
        return True

    def enqueue_request(self, request: Request) -> bool:
        state = CURRENT.get()
        if state is None or state.closed:
            state = self._outside
        if state is None:
            logger.error(
                "dropped a request that no callback made, since this spider serves many crawls; "
                "send the crawl with start or spider_args, to give it a spider of its own"
            )
            return False
        if request is state.request and not state.scheduled:
            state.scheduled = True
            self._ready.append(request)
            if self._stats:
                self._stats.inc_value("scheduler/enqueued")
                self._stats.inc_value("scheduler/dequeued")
        else:
            state.children.append(request)
            if state.on_child:
                state.on_child()
        return True

    def next_request(self) -> Request | None:
        return self._ready.popleft() if self._ready else None
