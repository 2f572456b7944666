"""Treats a page that only sends the browser on, by a refresh or a script, as a redirect."""

from dataclasses import replace
from urllib.parse import unquote

from scrapy import Request
from scrapy.http import Response

from crawlfleet.crawler.fetch.redirects import (
    MAX_REDIRECTS,
    as_page_of_its_own,
    follow_redirect,
    is_passing_through,
    redirect_refusal,
)
from crawlfleet.crawler.job import Job
from crawlfleet.crawler.link.dead_ends import leads_nowhere_new
from crawlfleet.crawler.scrapy.job_state import CURRENT, EndJob, JobState
from crawlfleet.crawler.scrapy.requeue import next_hop
from crawlfleet.frontier.requests import Kind
from crawlfleet.web.page_redirects import page_redirect
from crawlfleet.web.urls import path_of


class PageRedirectMiddleware:
    """A downloader middleware of the link spider.

    The target is admitted as that of an HTTP redirect is. The redirecting page keeps its record,
    unless it is a gate, whose record would stand in for the real page behind it.
    """

    async def process_response(self, request: Request, response: Response) -> Response:
        state = CURRENT.get()
        if not state or response.status != 200 or request is not state.request:
            return response
        job, headers = state.job, response.headers
        if job.request.kind in (Kind.SITEMAP, Kind.SPIDER):
            return response
        content_type, refresh = headers.get(b"Content-Type"), headers.get(b"Refresh")
        target = page_redirect(job.request.url, response.body, content_type, refresh)
        sets_cookie = target is not None and b"Set-Cookie" in headers
        if target is None or not _may_follow(state, target, sets_cookie=sets_cookie):
            return response
        hop, admission = replace(next_hop(state, target), as_get=True), state.runtime.admission
        with state.fatal_errors():
            if sets_cookie or _is_gate(job, target):
                raise EndJob(await follow_redirect(job, hop, admission))
            await follow_redirect(job, as_page_of_its_own(hop), admission)
        return response


def _may_follow(state: JobState, target: str, *, sets_cookie: bool) -> bool:
    job = state.job
    chain = [*(job.request.via or ()), job.request.url]
    # A page that reloads itself with no new cookie is just a page, such as a status display.
    if target == job.request.url and not sets_cookie:
        return False
    if len(chain) > MAX_REDIRECTS or chain.count(target) > 1 or redirect_refusal(job, target):
        return False
    return not state.runtime.links.refusal(job, target)


def _is_gate(job: Job, target: str) -> bool:
    if (
        leads_nowhere_new(job)
        or is_passing_through(job, target)
        or target in (job.request.via or ())
    ):
        return True
    # The way back is usually in the gate's query, as in `/gate?next=/page`.
    path = path_of(job.request.url)
    return unquote(target.partition("?")[2]).endswith(path) or (
        len(path) > 1 and path in unquote(target.partition("?")[2])
    )
