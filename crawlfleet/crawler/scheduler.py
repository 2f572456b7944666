"""Scrapy's scheduler: the end of the frontier that the engine sees."""

from collections import deque

from scrapy import Request
from scrapy.core.scheduler import BaseScheduler

# Scrapy's settings for this scheduler: the courier bounds what is in flight, and a lease must start
# at once.
UNTHROTTLED = {
    "CONCURRENT_REQUESTS": 0,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 2**62,
    "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 2**62,
    "DOWNLOAD_DELAY": 0,
    # Scrapy starts this many tasks for every response; with one, items also keep their order.
    "CONCURRENT_ITEMS": 1,
}


class LeasedScheduler(BaseScheduler):
    """Holds leased requests for the moment between `engine.crawl`, which wakes it, and the engine.

    Scrapy calls a scheduler synchronously, so all waiting on Redis is done before, by the courier.
    """

    def __init__(self) -> None:
        self._ready: deque[Request] = deque()

    def has_pending_requests(self) -> bool:
        """Always, since the frontier may get a seed at any time: the spider is never idle."""
        return True

    def enqueue_request(self, request: Request) -> bool:
        self._ready.append(request)
        return True

    def next_request(self) -> Request | None:
        return self._ready.popleft() if self._ready else None
