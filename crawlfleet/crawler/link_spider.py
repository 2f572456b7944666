"""The `link` spider: every response becomes a page, with its links as plain strings."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from scrapy import Spider
from scrapy.http import Headers, Response

from crawlfleet.crawler.fetcher import LARGE_BODY
from crawlfleet.crawler.job import Continued, Job, Skipped, job_of
from crawlfleet.crawler.records import page_record
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.frontier.options import LINK_SPIDER
from crawlfleet.frontier.requests import Kind
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.document import Document, read_document
from crawlfleet.web.domains import site_at


@dataclass(slots=True)
class Page:
    job: Job
    record: Record
    headers: Headers
    document: Document
    to_follow: list[str]


class LinkSpider(Spider):
    name = LINK_SPIDER
    runtime: Runtime

    async def parse(self, response: Response, **_: Any) -> AsyncIterator[Page]:
        job = job_of(response.request)
        if job.request.kind is Kind.SITEMAP:
            await self._read_sitemap(job, response)
        elif len(response.body) > LARGE_BODY:
            yield await asyncio.to_thread(self._read_page, job, response)
        else:
            yield self._read_page(job, response)

    def _read_page(self, job: Job, response: Response) -> Page:
        settings, plan, headers = self.runtime.settings, job.plan, response.headers
        document = read_document(
            response.url,
            response.body,
            headers.get(b"Content-Type"),
            want_links=plan.follows_from(job.request),
            refresh=headers.get(b"Refresh"),
            robots_tag=b",".join(headers.getlist(b"X-Robots-Tag")),
        )
        site = site_at(response.url)
        links = [link for link in document.links if not plan.refusal(link.url, site)]
        record = page_record(job, response, document, links, as_base64=settings.body_base64)
        to_follow = [link.url for link in links if not (settings.obey_nofollow and link.nofollow)]
        return Page(job, record, headers, document, to_follow)

    async def _read_sitemap(self, job: Job, response: Response) -> None:
        if response.status == 200:
            await self.runtime.follower.follow_sitemap(job, response.body)
            job.outcome = Continued()
        else:
            job.outcome = Skipped("sitemap_missing")
