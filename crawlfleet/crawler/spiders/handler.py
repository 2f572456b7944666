"""The download handler for users' spiders: our fetcher, with Scrapy's responses and errors."""

import asyncio
import base64
from ipaddress import ip_address
from typing import Any
from urllib.parse import quote

from scrapy import Request, exceptions
from scrapy.http import Headers, HtmlResponse, Response, TextResponse
from scrapy.responsetypes import responsetypes

from crawlfleet.crawler.fetcher import Fetch, LeaseLost
from crawlfleet.crawler.job import Job
from crawlfleet.crawler.spiders.visit import CURRENT, Visit
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError
from crawlfleet.web.compression import ACCEPT_ENCODING
from crawlfleet.web.encodings import find_encoding
from crawlfleet.web.urls import host_of, resolve

_BORROW_SECONDS = 3600
_ERRORS: dict[str, type[Exception]] = {
    "dns": exceptions.CannotResolveHostError,
    "connect": exceptions.DownloadConnectionRefusedError,
    "timeout": exceptions.DownloadTimeoutError,
    "too_large": exceptions.DownloadCancelledError,
    "private_address": exceptions.DownloadCancelledError,
    "robots": exceptions.IgnoreRequest,
}


def scrapy_error(kind: str, message: str) -> Exception:
    """What Scrapy would have raised, which retry settings and errbacks test for."""
    return _ERRORS.get(kind, exceptions.DownloadFailedError)(message)


class SpiderDownloadHandler:
    lazy = False

    async def download_request(self, request: Request) -> Response:
        visit, url = CURRENT.get(), resolve(request.url)
        if visit is None or url is None:
            raise exceptions.NotSupported(
                "only a request of a crawl, to an http(s) URL, is fetched"
            )
        try:
            reply = await self._fetch(visit, request, url)
        except FetchError as error:
            if request is visit.request:
                visit.fetch_error = error
            raise scrapy_error(error.kind, error.message) from None
        request.meta["download_latency"] = reply.seconds
        return _as_response(request, url, reply)

    async def close(self) -> None:
        """The runtime owns the connections."""

    async def _fetch(self, visit: Visit, request: Request, url: str) -> Reply:
        runtime, job = visit.runtime, visit.job
        queued, own_host = job.request, host_of(url) == host_of(job.request.url)
        fetch = Fetch(
            url,
            _headers(job, request, url),
            request.meta.get("download_maxsize") or runtime.settings.max_body_bytes,
            hint=queued.ip if own_host else "",
            method=request.method,
            body=request.body,
            verify_tls=job.plan.options.verify_tls,
            proxy=_proxy(request),
        )
        if request is visit.request and not visit.slot_spent:
            visit.slot_spent = True
            return await runtime.fetcher.fetch(job.lease.permit, fetch, judge_origin=True)
        # `engine.download_async`, as the media pipelines call it, keeps the limits too.
        visit.give_up_slot()
        domain = runtime.admission.domain_of(url)
        while permit := await runtime.courier.borrow(domain, _BORROW_SECONDS):
            try:
                return await runtime.fetcher.fetch(permit, fetch, judge_origin=False)
            except LeaseLost as lost:
                await asyncio.sleep(lost.seconds)
            finally:
                runtime.courier.settle(permit)
        raise FetchError("timeout", f"{domain} is banned or at its limit", retry=True)


def _headers(job: Job, request: Request, url: str) -> dict[bytes, list[bytes]]:
    """The spider's, under those that the crawl request sets. The cookies of both are sent."""
    given = job.plan.given_headers(job.plan.home_after(job.request, url))
    headers = Headers(request.headers)
    headers.setdefault("Accept-Encoding", ACCEPT_ENCODING)
    headers.update(given)
    if cookies := given.get(b"Cookie"):
        headers["Cookie"] = b"; ".join([*cookies, *request.headers.getlist("Cookie")])
    return headers


def _proxy(request: Request) -> str:
    """`meta["proxy"]`, with the login that projects often put in a header instead."""
    proxy: str = request.meta.get("proxy") or ""
    scheme, _, login = (request.headers.get("Proxy-Authorization") or b"").partition(b" ")
    if not proxy or "@" in proxy or scheme.lower() != b"basic":
        return proxy
    return f"http://{quote(base64.b64decode(login), safe=':')}@{proxy.removeprefix('http://')}"


def _as_response(request: Request, url: str, reply: Reply) -> Response:
    headers = Headers([pair for pair in reply.headers if pair[0].lower() != b"content-encoding"])
    kind = responsetypes.from_args(headers=headers, url=url, body=reply.body)
    extra: dict[str, Any] = {}
    if issubclass(kind, TextResponse):
        content_type = headers.get("Content-Type") or b""
        # Left to find it by itself, Scrapy can panic on a page that ends inside a tag.
        html = issubclass(kind, HtmlResponse)
        extra["encoding"] = find_encoding(reply.body, content_type, html=html, host=host_of(url))
    return kind(
        request.url.partition("#")[0],
        reply.status,
        headers,
        reply.body,
        flags=["dataloss"] if reply.truncated else None,
        ip_address=ip_address(reply.ip) if reply.ip else None,
        protocol=reply.version,
        **extra,
    )
