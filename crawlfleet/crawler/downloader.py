"""Scrapy's downloader for the link spider. Retries and redirects go back through the frontier.

The stock one keeps a queue, a delay and a count per host, all of which the frontier keeps here.
"""

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Headers, Response
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred

from crawlfleet.crawler.fetcher import Fetch
from crawlfleet.crawler.job import job_of
from crawlfleet.crawler.redirects import follow_redirect, redirect_target
from crawlfleet.crawler.runtime import runtime_of
from crawlfleet.frontier.requests import Kind
from crawlfleet.web.sitemaps import MAX_SITEMAP_BYTES

RETRIED_STATUSES = frozenset((408, 429, 500, 502, 503, 504))


class LeasedDownloader:
    # The engine reads this to tell if it is idle, which with our scheduler it never is.
    active = True

    def __init__(self, crawler: Crawler) -> None:
        self._runtime = runtime_of(crawler)

    def fetch(self, request: Request) -> Deferred[Response]:
        return deferred_from_coro(self._download(request))

    def needs_backout(self) -> bool:
        return False

    def close(self) -> None:
        """The runtime owns the connections."""

    async def _download(self, request: Request) -> Response:
        runtime, job = self._runtime, job_of(request)
        is_sitemap = job.request.kind is Kind.SITEMAP
        fetch = Fetch(
            request.url,
            request.headers,
            MAX_SITEMAP_BYTES if is_sitemap else runtime.settings.max_body_bytes,
            hint=job.request.ip,
            method=request.method,
            body=request.body,
            verify_tls=job.plan.options.verify_tls,
        )
        job.reply = reply = await runtime.fetcher.fetch(job.lease.permit, fetch, judge_origin=True)
        if url := redirect_target(reply, request.url):
            job.outcome = await follow_redirect(job, reply, url, runtime.admission)
        elif reply.status in RETRIED_STATUSES:
            job.outcome = job.retry(runtime.settings)
        if job.outcome:
            raise IgnoreRequest
        grouped: dict[bytes, list[bytes]] = {}
        for name, value in reply.headers:
            grouped.setdefault(name.title(), []).append(value)
        response = Response(request.url, reply.status, body=reply.body, request=request)
        response.headers = as_headers(grouped)
        return response


def as_headers(normal: dict[bytes, list[bytes]]) -> Headers:
    """For names that are in title case already; Scrapy would check each name and value again."""
    headers = Headers()
    dict.update(headers, normal)
    return headers
