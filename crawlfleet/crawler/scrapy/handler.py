"""Scrapy's download handler for http and https, which sends each request through the fetcher."""

import base64
from typing import Self
from urllib.parse import quote

from scrapy import Request, exceptions
from scrapy.core.downloader.handlers import DownloadHandlerProtocol
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.misc import build_from_crawler, load_object

from crawlfleet.crawler.config import Headers
from crawlfleet.crawler.fetch.project_handler import ProjectTransport
from crawlfleet.crawler.fetch.transport import FetchRequest, header_values
from crawlfleet.crawler.job import Job
from crawlfleet.crawler.link.dead_ends import leads_nowhere_new
from crawlfleet.crawler.link.files import must_prove_page
from crawlfleet.crawler.scrapy.job_state import CURRENT, Download, JobState
from crawlfleet.crawler.scrapy.responses import scrapy_error, to_response
from crawlfleet.crawler.scrapy.retry_rules import RetryRules
from crawlfleet.frontier.requests import Kind
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError
from crawlfleet.web.compression import ACCEPT_ENCODING
from crawlfleet.web.cookies import merge_cookie_headers
from crawlfleet.web.sitemaps import MAX_SITEMAP_BYTES
from crawlfleet.web.urls import host_of

# The Scrapy settings under which a project's own handlers, and the lack of any project, are kept.
PROJECT_HANDLERS = "CRAWLFLEET_PROJECT_HANDLERS"
BARE = "CRAWLFLEET_BARE"
# How long a download that a spider or pipeline asks for may wait for its domain's limits.
_PATIENCE_SECONDS = 3600


class DownloadHandler:
    """Chooses each request's transport: the project's own handler, or else our HTTP client."""

    lazy = False

    def __init__(
        self, handlers: dict[str, DownloadHandlerProtocol], retries: RetryRules, *, bare: bool
    ) -> None:
        self._retries = retries
        self._handlers = handlers
        self._bare = bare

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        paths = crawler.settings.getdict(PROJECT_HANDLERS)
        handlers = {
            scheme: build_from_crawler(load_object(path), crawler) for scheme, path in paths.items()
        }
        return cls(handlers, RetryRules(crawler.settings), bare=crawler.settings.getbool(BARE))

    async def download_request(self, request: Request) -> Response:
        state = CURRENT.get()
        url = state and state.url_of(request)
        if not state or not url:
            raise exceptions.NotSupported(
                "only a request of a crawl, to an http(s) URL, is fetched"
            )
        fetch = _to_fetch_request(state, request, url, bare=self._bare)
        try:
            with state.fatal_errors():
                reply = await self._fetch(state, request, fetch)
        except FetchError as error:
            if request is state.request:
                state.fetch_error = error
            if not error.retry:
                request.meta["dont_retry"] = True
            # What a project's handler raised is what its retry settings and errbacks test for.
            raise error.__cause__ or scrapy_error(error.kind, error.message) from None
        if request is state.request:
            state.download = Download(fetch, reply, header_values(reply, b"content-encoding"))
        if fetch.html_only and reply.truncated:
            request.meta["dont_cache"] = True
        request.meta["download_latency"] = reply.seconds
        return to_response(request, url, reply, typed=not self._bare)

    async def close(self) -> None:
        for handler in self._handlers.values():
            if hasattr(handler, "close"):
                await handler.close()

    async def _fetch(self, state: JobState, request: Request, fetch: FetchRequest) -> Reply:
        fetcher, handler = state.runtime.fetcher, self._handlers.get(fetch.url.partition(":")[0])
        transport = ProjectTransport(handler, request) if handler else None
        if request is state.request and not state.permit_used:
            state.permit_used = True
            return await state.runtime.outages.fetch(
                state.job,
                fetch,
                transport,
                is_last=self._retries.are_spent(request),
                retried_statuses=self._retries.statuses,
            )
        # `engine.download_async`, as the media pipelines call it, keeps the limits too.
        state.release_permit()
        return await fetcher.fetch_unqueued(fetch, _PATIENCE_SECONDS, transport)


def _to_fetch_request(state: JobState, request: Request, url: str, *, bare: bool) -> FetchRequest:
    job, queued, max_bytes = state.job, state.job.request, state.runtime.settings.max_body_bytes
    if queued.kind is Kind.SITEMAP:
        max_bytes = MAX_SITEMAP_BYTES
    return FetchRequest(
        url,
        _headers(job, request, url, bare=bare),
        request.meta.get("download_maxsize") or max_bytes,
        ip=queued.ip if queued.ip and host_of(url) == host_of(queued.url) else "",
        method=request.method,
        body=request.body,
        verify_tls=job.options.verify_tls,
        proxy=_proxy(request),
        html_only=request is state.request and (must_prove_page(job) or leads_nowhere_new(job)),
    )


def _headers(job: Job, request: Request, url: str, *, bare: bool) -> Headers:
    """The spider's headers, overridden by those of the crawl request. Cookies of both are sent.

    The crawl's are added only here, so that no redirect can copy a credential to another site.
    """
    # With a project, Scrapy's middlewares have added the default headers that it wants.
    own: Headers = dict(job.config.default_headers) if bare else {}
    own.update(dict.items(request.headers))
    own.setdefault(b"Accept-Encoding", [ACCEPT_ENCODING])
    if not (given := job.config.given_headers(job.request, url)):
        return own
    headers = own | given
    if b"Cookie" in given:
        headers[b"Cookie"] = [merge_cookie_headers(given[b"Cookie"], own.get(b"Cookie", []))]
    if job.options.body and not request.body and b"Content-Type" not in own:
        # That header describes the seed's body.
        headers.pop(b"Content-Type", None)
    return headers


def _proxy(request: Request) -> str:
    """`meta["proxy"]`, with the login that projects often put in a header instead."""
    proxy: str = request.meta.get("proxy") or ""
    if not proxy or "@" in proxy:
        return proxy
    scheme, _, login = (request.headers.get("Proxy-Authorization") or b"").partition(b" ")
    if scheme.lower() != b"basic":
        return proxy
    return f"http://{quote(base64.b64decode(login), safe=':')}@{proxy.removeprefix('http://')}"
