"""Scrapy's downloader, with the limits left to the frontier. Like hooks.py, it uses internals."""

from typing import Any

from scrapy import Request
from scrapy.core.downloader import Downloader
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawlfleet.crawler.scrapy.handler import DownloadHandler


class FrontierDownloader(Downloader):
    """Starts every request at once, and sends it through our handler.

    The settings stay as the project has them, since plugins read them too. They are final only by
    now, after the add-ons and the spider have had their say.
    """

    handlers: Any

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self.total_concurrency = self.ip_concurrency = 0
        self.domain_concurrency = 2**62
        self._delay = 0
        self.per_slot_settings = {}
        self.handlers = DownloadHandler(crawler, self.handlers)


class DownloaderWithoutQueues(FrontierDownloader):
    """Leaves out Scrapy's queue for each host, and so the three signals that it sends.

    The frontier keeps the limits, so those queues are always empty.
    """

    async def _enqueue_request(self, request: Request) -> Response:
        response: Response = await self.handlers.download_request_async(request)
        return response
