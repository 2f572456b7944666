"""The `link` spider, which makes a page of every response and follows its links."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from scrapy import Spider
from scrapy.http import Response

from crawlfleet.crawler.job import Continued, Skipped
from crawlfleet.crawler.link.page import LARGE_BODY, read_page
from crawlfleet.crawler.link.sitemaps import USUAL_PATH, follow_sitemap
from crawlfleet.crawler.scrapy.job_state import JobState, current_state
from crawlfleet.frontier.options import LINK_SPIDER
from crawlfleet.frontier.requests import Kind
from crawlfleet.web.sitemaps import is_sitemap, read_sitemap


class LinkSpider(Spider):
    """The spider that crawlers run unless they are given another. You can subclass it.

    `parse` yields the page's record as a dict, which a subclass or an item pipeline may change or
    drop. It queues the page's links by itself, so it yields no requests.
    """

    name = LINK_SPIDER

    async def parse(self, response: Response, **kwargs: Any) -> AsyncIterator[Any]:
        state = current_state()
        job, download = state.job, state.download
        with state.fatal_errors():
            if job.request.kind is Kind.SITEMAP:
                state.outcome = await _read_sitemap(state, response)
                return
            if len(response.body) > LARGE_BODY:
                page = await asyncio.to_thread(read_page, job, response, download)
            else:
                page = read_page(job, response, download)
            state.page = await state.stages.process(page)
        yield state.page.record


async def _read_sitemap(state: JobState, response: Response) -> Continued | Skipped:
    job, body = state.job, response.body
    if response.status != 200 or await asyncio.to_thread(_is_no_sitemap, response):
        # The usual path is only a guess, so nothing is lost if it is missing.
        guessed = not job.request.depth and (job.request.via or [response.url])[0].endswith(
            USUAL_PATH
        )
        notes = [] if guessed and response.status < 500 else ["sitemap_lost"]
        return Skipped("sitemap_missing", notes=notes, status=response.status)
    truncated = "dataloss" in response.flags
    notes = await follow_sitemap(state.runtime.links, job, body, truncated=truncated)
    return Continued(notes=notes)


def _is_no_sitemap(response: Response) -> bool:
    """Such as an error page that is sent with the status 200."""
    body = response.body
    return not is_sitemap(body) and next(read_sitemap(body, response.url), None) is None
