"""Scrapy's rules for one download: its size limits, and a body that is whole or an error."""

import logging
import sys
from contextvars import copy_context
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, StopDownload
from twisted.python.failure import Failure

from crawlfleet.crawler.fetch.project_handler import HandlerReply
from crawlfleet.crawler.scrapy.responses import scrapy_headers
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError

logger = logging.getLogger(__name__)

# What Scrapy gives `headers_received` as the length of a body that states none.
_UNKNOWN_LENGTH = "twisted.web.iweb.UNKNOWN_LENGTH"


class WholeDownload:
    """Watches one reply as it comes in, and sends Scrapy's two signals for that."""

    def __init__(self, crawler: Crawler, request: Request) -> None:
        self._crawler = crawler
        self._request = request
        # A connection that is reused still has the context of the job that opened it.
        self._context = copy_context()
        self.max_bytes = self._size("download_maxsize")
        self._warn_bytes = self._size("download_warnsize")
        usual = crawler.settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")
        self._fails_on_data_loss = request.meta.get("download_fail_on_dataloss", usual)
        self._expected = self._received = 0
        self.stop: StopDownload | None = None
        """What a signal's receiver raised to end the download."""

    def head(self, reply: Reply, length: int | None) -> bool:
        self._expected = length or 0
        body_length = _UNKNOWN_LENGTH if length is None else length
        self._send(signals.headers_received, headers=scrapy_headers(reply), body_length=body_length)
        return not self.stop and self._expected <= self.max_bytes

    def data(self, part: bytes) -> bool:
        self._received += len(part)
        self._send(signals.bytes_received, data=part)
        return not self.stop

    def check(self, reply: Reply) -> None:
        """Raises FetchError, unless the body is whole or the spider has asked for less."""
        if self.stop:
            return
        too_large = f"the body is larger than DOWNLOAD_MAXSIZE ({self.max_bytes})"
        if max(self._expected, self._received) > self.max_bytes:
            raise FetchError("too_large", too_large, retry=False)
        if reply.truncated and len(reply.body) >= self.max_bytes:
            # Scrapy raises another type for a body that grows too large as it is decompressed.
            raise FetchError("too_large", too_large, retry=False) from IgnoreRequest(too_large)
        if reply.truncated and self._fails_on_data_loss and not _handler_allows_loss(reply):
            message = "the body broke off; DOWNLOAD_FAIL_ON_DATALOSS = False passes on what came"
            raise FetchError("data_loss", message, retry=True)
        if len(reply.body) > self._warn_bytes and not isinstance(reply, HandlerReply):
            logger.warning(
                "received %d bytes for %s, which is larger than the download warn size (%d)",
                *(len(reply.body), self._request, self._warn_bytes),
            )

    def _size(self, name: str) -> int:
        """From `meta`, else the spider's attribute, else the setting. 0 is no limit."""
        usual = getattr(self._crawler.spider, name, self._crawler.settings.getint(name.upper()))
        return int(self._request.meta.get(name, usual) or sys.maxsize)

    def _send(self, signal: object, **arguments: Any) -> None:
        crawler = self._crawler
        arguments |= {"request": self._request, "spider": crawler.spider}
        for _, result in self._context.run(crawler.signals.send_catch_log, signal, **arguments):
            if isinstance(result, Failure) and isinstance(result.value, StopDownload):
                self.stop = result.value


def _handler_allows_loss(reply: Reply) -> bool:
    """A project's handler applies the setting itself."""
    response = reply.response if isinstance(reply, HandlerReply) else None
    return response is not None and "dataloss" in response.flags
