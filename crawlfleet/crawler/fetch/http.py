"""The usual transport: crawlfleet's own HTTP/1.1 client."""

from collections.abc import Callable

from crawlfleet.crawler.fetch.transport import FetchRequest
from crawlfleet.net.client import HttpClient, Reply


class HttpTransport:
    """Connects only to the addresses that it is given, or through the next of PROXIES."""

    def __init__(self, client: HttpClient) -> None:
        self._client = client

    async def send(
        self, request: FetchRequest, addresses: list[str], on_send: Callable[[], None]
    ) -> Reply:
        return await self._client.fetch(
            request.url,
            addresses=addresses,
            method=request.method,
            headers=[(name, value) for name, values in request.headers.items() for value in values],
            body=request.body,
            verify_tls=request.verify_tls,
            max_bytes=request.max_bytes,
            html_only=request.html_only,
            proxy=request.proxy or self._client.next_proxy(),
            seconds=request.seconds,
            watcher=request.watcher,
            on_send=on_send,
        )
