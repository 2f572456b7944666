"""A Scrapy project's own download handler as a transport."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from http.client import responses

from scrapy import Request, exceptions
from scrapy.core.downloader.handlers import DownloadHandlers
from scrapy.http import Headers, Response

from crawlfleet.crawler.fetch.transport import FetchRequest
from crawlfleet.crawler.job import describe_error
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError

_KINDS: dict[type[Exception], str] = {
    exceptions.CannotResolveHostError: "dns",
    exceptions.DownloadConnectionRefusedError: "connect",
    exceptions.DownloadTimeoutError: "timeout",
    exceptions.DownloadCancelledError: "too_large",
    exceptions.ResponseDataLossError: "data_loss",
}


@dataclass(slots=True)
class HandlerReply(Reply):
    """A reply that keeps the handler's own response, whose class and flags the spider may need."""

    response: Response | None = None


class ProjectTransport:
    """Gives one Scrapy request to the handler.

    The handler resolves the host again and connects by itself, so the address guard has checked
    the host's name but cannot see where the handler goes.
    """

    def __init__(self, handlers: DownloadHandlers, request: Request) -> None:
        self._handlers = handlers
        self._request = request

    async def send(
        self, request: FetchRequest, addresses: list[str], on_send: Callable[[], None]
    ) -> Reply:
        # The handler gets the spider's own request, since some leave things in its `meta`. The
        # crawl's credentials must not stay on it, or a redirect would copy them to another site.
        own_headers, self._request.headers = self._request.headers, Headers(request.headers)
        if login := own_headers.get("Proxy-Authorization"):
            self._request.headers["Proxy-Authorization"] = login
        try:
            on_send()
            started = time.monotonic()
            response = await self._download()
        finally:
            self._request.headers = own_headers
        return HandlerReply(
            response.status,
            responses.get(response.status, ""),
            response.protocol or "HTTP/1.1",
            [(name, value) for name, values in response.headers.items() for value in values],
            response.body,
            truncated="dataloss" in response.flags,
            ip=str(response.ip_address) if response.ip_address else None,
            seconds=time.monotonic() - started,
            response=response,
        )

    async def _download(self) -> Response:
        try:
            return await self._handlers.download_request_async(self._request)
        except Exception as error:
            kind = _KINDS.get(type(error), "handler")
            raise FetchError(kind, describe_error(error), retry=True) from error
