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
from crawlfleet.web.cookies import cookie_names, cookie_pairs
from crawlfleet.web.page_redirects import PageRedirect, page_redirect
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
        # Only a browser can tell where the page of a hash route leads.
        if job.request.kind in (Kind.SPIDER, Kind.ASSET) or "#" in job.request.url:
            return response
        content_type, refresh = headers.get(b"Content-Type"), headers.get(b"Refresh")
        redirect = page_redirect(job.request.url, response.body, content_type, refresh)
        if redirect is None:
            return response
        is_gate = _is_gate(job, redirect, request, response)
        if not (is_gate or _has_moved(job, redirect)) or not may_follow(state, redirect.url):
            return response
        hop = replace(next_hop(state, redirect.url, response.status), as_get=True)
        with state.fatal_errors():
            if is_gate:
                raise EndJob(await follow_redirect(job, hop, state.runtime.admission))
            await follow_redirect(job, as_page_of_its_own(hop), state.runtime.admission)
        return response


def may_follow(state: JobState, target: str) -> bool:
    job = state.job
    chain = [*(job.request.via or ()), job.request.url]
    if len(chain) > MAX_REDIRECTS or chain.count(target) > 1 or redirect_refusal(job, target):
        return False
    return not state.runtime.links.refusal(job, target)


def _has_moved(job: Job, redirect: PageRedirect) -> bool:
    """Otherwise the refresh is a link like any other, as in a slide show or a status display."""
    if redirect.url == job.request.url:
        return False
    return not redirect.delayed or not (job.request.via or redirect.has_other_links)


def _is_gate(job: Job, redirect: PageRedirect, request: Request, response: Response) -> bool:
    target, queued = redirect.url, job.request
    sent, given = request.headers.get(b"Cookie") or b"", response.headers.getlist(b"Set-Cookie")
    new_cookies = {text.partition(b";")[0].strip() for text in given} - cookie_pairs(sent)
    if target == queued.url:
        return bool(new_cookies) and not redirect.has_other_links
    if queued.kind is Kind.SITEMAP or leads_nowhere_new(job) or _leads_back(job, redirect):
        return True
    if redirect.has_other_links:
        return False
    if redirect.delayed:
        # Many sites renew a cookie in every response, so only a new name counts here.
        new_cookies = cookie_names(b";".join(new_cookies)) - cookie_names(sent)
    return bool(new_cookies) or is_passing_through(job, target)


def _leads_back(job: Job, redirect: PageRedirect) -> bool:
    """Whether the target was on the way here, or names this page, as `/gate?next=/page` does."""
    path, query = path_of(job.request.url), unquote(redirect.url.partition("?")[2])
    if query.endswith(path) or (len(path) > 1 and path in query):
        return True
    return redirect.url in (job.request.via or ()) and not redirect.has_other_links
