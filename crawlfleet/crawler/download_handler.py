"""Scrapy's download handler for http and https, on the shared resolver and our own client."""

from scrapy import Request
from scrapy.http import Response

from crawlfleet.crawler.fetcher import Fetch
from crawlfleet.crawler.job import job_of
from crawlfleet.crawler.runtime import Component
from crawlfleet.frontier.requests import Kind
from crawlfleet.web.sitemaps import MAX_SITEMAP_BYTES


class DownloadHandler(Component):
    lazy = False

    async def download_request(self, request: Request) -> Response:
        job = job_of(request)
        is_sitemap = job.request.kind is Kind.SITEMAP
        fetch = Fetch(
            request.url,
            request.headers,
            MAX_SITEMAP_BYTES if is_sitemap else self.runtime.settings.max_body_bytes,
            hint=job.request.ip,
            method=request.method,
            body=request.body,
            verify_tls=job.plan.options.verify_tls,
        )
        job.reply = reply = await self.runtime.fetcher.fetch(
            job.lease.slot, fetch, judge_origin=True
        )
        return Response(request.url, reply.status, reply.headers, reply.body, request=request)

    async def close(self) -> None:
        """The runtime owns the connections."""
