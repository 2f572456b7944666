"""Scrapy's scheduler, which stands between its engine and the frontier."""

import logging
from collections import deque

from scrapy import Request
from scrapy.core.scheduler import BaseScheduler

from crawlfleet.crawler.scrapy.job_state import CURRENT

logger = logging.getLogger(__name__)


class LeasedScheduler(BaseScheduler):
    """Gives the engine each leased request at once, and keeps any other for the frontier.

    Scrapy calls a scheduler synchronously, so the runner does all the waiting on Redis.
    """

    def __init__(self) -> None:
        self._ready: deque[Request] = deque()

    def has_pending_requests(self) -> bool:
        """The frontier may get a seed at any time, so the spider is never idle."""
        return True

    def enqueue_request(self, request: Request) -> bool:
        state = CURRENT.get()
        if state is None or state.closed:
            logger.error(
                "dropped a request: only a callback, an errback or start() can add to a crawl"
            )
            return False
        if request is state.request and not state.scheduled:
            state.scheduled = True
            self._ready.append(request)
        else:
            state.children.append(request)
        return True

    def next_request(self) -> Request | None:
        return self._ready.popleft() if self._ready else None
