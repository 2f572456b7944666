"""Scrapy for the link spider with no project, where what nobody has configured costs nothing."""

from typing import Any

from scrapy.crawler import Crawler
from scrapy.signalmanager import SignalManager

from crawlfleet.crawler.link.spider import LinkSpider
from crawlfleet.crawler.scrapy.cookies import SharedCookiesMiddleware
from crawlfleet.crawler.scrapy.downloader import DownloaderWithoutQueues
from crawlfleet.crawler.scrapy.handler import BARE

_SETTINGS = {
    BARE: True,
    "TWISTED_REACTOR_ENABLED": False,
    "DOWNLOADER": DownloaderWithoutQueues,
    "EXTENSIONS_BASE": {},
    "SPIDER_MIDDLEWARES_BASE": {},
    "DOWNLOADER_MIDDLEWARES_BASE": {
        "scrapy.downloadermiddlewares.retry.RetryMiddleware": 550,
        "scrapy.downloadermiddlewares.redirect.RedirectMiddleware": 600,
        SharedCookiesMiddleware: 700,
    },
    # These are all that our HTTP client leads to. Scrapy's own list imports its client.
    "RETRY_EXCEPTIONS": [
        "scrapy.exceptions.ResponseDataLossError",
        "scrapy.exceptions.CannotResolveHostError",
        "scrapy.exceptions.DownloadConnectionRefusedError",
        "scrapy.exceptions.DownloadFailedError",
        "scrapy.exceptions.DownloadTimeoutError",
    ],
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
}


class _SparingSignals(SignalManager):
    """Sends only the signals that something has connected to. Scrapy sends several per page."""

    def __init__(self, sender: Crawler) -> None:
        super().__init__(sender)
        self._connected: set[object] = set()

    def connect(self, receiver: Any, signal: Any, **kwargs: Any) -> None:
        self._connected.add(signal)
        super().connect(receiver, signal, **kwargs)

    def send_catch_log(self, signal: Any, **kwargs: Any) -> list[tuple[Any, Any]]:
        return super().send_catch_log(signal, **kwargs) if signal in self._connected else []

    async def send_catch_log_async(self, signal: Any, **kwargs: Any) -> list[tuple[Any, Any]]:
        if signal not in self._connected:
            return []
        return await super().send_catch_log_async(signal, **kwargs)


def bare_crawler() -> Crawler:
    crawler = Crawler(LinkSpider, _SETTINGS)
    crawler.signals = _SparingSignals(crawler)
    return crawler
