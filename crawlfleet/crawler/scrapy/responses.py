"""A transport's reply as a Scrapy response, and its failure as a Scrapy exception."""

from ipaddress import ip_address
from typing import Any

from scrapy import Request, exceptions
from scrapy.http import Headers, HtmlResponse, Response, TextResponse

from crawlfleet.crawler.fetch.project_handler import HandlerReply
from crawlfleet.net.client import Reply
from crawlfleet.web.encodings import find_encoding
from crawlfleet.web.urls import host_of

_ERRORS: dict[str, type[Exception]] = {
    "dns": exceptions.CannotResolveHostError,
    "connect": exceptions.DownloadConnectionRefusedError,
    "timeout": exceptions.DownloadTimeoutError,
    "too_large": exceptions.DownloadCancelledError,
    "data_loss": exceptions.ResponseDataLossError,
    "private_address": exceptions.DownloadCancelledError,
    "robots": exceptions.IgnoreRequest,
}


def scrapy_error(kind: str, message: str) -> Exception:
    """What Scrapy would have raised, which retry settings and errbacks test for."""
    if kind == "connect" and "closed with no reply" in message:
        return exceptions.DownloadFailedError(message)
    if kind == "proxy" and "cannot be reached" in message:
        return exceptions.DownloadConnectionRefusedError(message)
    return _ERRORS.get(kind, exceptions.DownloadFailedError)(message)


def to_response(
    request: Request, url: str, reply: Reply, *, typed: bool, inflated: bool
) -> Response:
    """Without `typed`, no time is spent on the class, encoding and address that only users read."""
    headers = scrapy_headers(reply)
    was_compressed = inflated and dict.pop(headers, b"Content-Encoding", None)
    if isinstance(reply, HandlerReply) and reply.response is not None and not was_compressed:
        return reply.response
    kind, extra = _type_of(reply, url, headers) if typed else (Response, {})
    response = kind(
        request.url.partition("#")[0],
        reply.status,
        body=reply.body,
        flags=["dataloss"] if reply.truncated else None,
        protocol=reply.version,
        **extra,
    )
    response.headers = headers
    return response


def scrapy_headers(reply: Reply) -> Headers:
    grouped: dict[bytes, list[bytes]] = {}
    for name, value in reply.headers:
        grouped.setdefault(name.title(), []).append(value)
    # This spares Scrapy checking each name and value again.
    headers = Headers()
    dict.update(headers, grouped)
    return headers


def _type_of(reply: Reply, url: str, headers: Headers) -> tuple[type[Response], dict[str, Any]]:
    # Importing this reads the system's table of media types.
    from scrapy.responsetypes import responsetypes

    kind = responsetypes.from_args(headers=headers, url=url, body=reply.body)
    extra: dict[str, Any] = {"ip_address": ip_address(reply.ip) if reply.ip else None}
    if issubclass(kind, TextResponse):
        content_type = headers.get("Content-Type") or b""
        # Left to find it by itself, Scrapy can panic on a page that ends inside a tag.
        html = issubclass(kind, HtmlResponse)
        extra["encoding"] = find_encoding(reply.body, content_type, html=html, host=host_of(url))
    return kind, extra
