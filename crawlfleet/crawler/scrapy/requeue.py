"""The one way back to the frontier for a retry or a redirect, whichever middleware asked for it."""

from dataclasses import replace

from scrapy import Request, Spider

from crawlfleet.crawler.fetch.redirects import follow_redirect, hop_to
from crawlfleet.crawler.fetch.retries import retry
from crawlfleet.crawler.job import Failed, Job, Outcome, Skipped
from crawlfleet.crawler.scrapy.duplicates import DuplicateFilter
from crawlfleet.crawler.scrapy.job_state import JobState
from crawlfleet.crawler.scrapy.payloads import Payloads
from crawlfleet.crawler.scrapy.proxies import forget_environment_proxy
from crawlfleet.crawler.scrapy.requests import to_link_payload
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.web.cookies import cookie_mark, cookie_names_mark
from crawlfleet.web.routes import route_of
from crawlfleet.web.urls import resolve

# This bounds a middleware that never stops replacing requests; Scrapy's own stop at 20 by default.
MAX_HOPS = 100
# A chain whose cookies take more characters than this relies on the shared jar alone.
MAX_CHAIN_COOKIES = 64 * 1024


async def requeue(state: JobState, spider: Spider, successor: Request) -> Outcome:
    """`successor` is what a downloader middleware has put in the place of the job's request."""
    job, url = state.job, resolve(successor.url)
    assert state.request is not None
    if url is None:
        return Failed("out_of_scope", "a redirect leads to a URL that is not http or https")
    if job.options.renders:
        url += route_of(successor.url)
    forget_environment_proxy(successor)
    if "playwright_page" in successor.meta and not Payloads.of(spider).kept:
        # A browser's page cannot be stored, and scrapy-playwright opens another.
        await successor.meta.pop("playwright_page").close()
    retries = successor.meta.get("retry_times") != state.request.meta.get("retry_times")
    if retries and url == job.request.url:
        return retry(_with_changes(job, job.request, successor, spider), state.runtime.settings)
    if len(job.request.via or ()) >= MAX_HOPS:
        return Failed("redirect_loop", f"no page after {MAX_HOPS} redirects")
    # Each hop has its own retries.
    if not retries:
        successor.meta.pop("retry_times", None)
    status = state.download.reply.status if state.download else 0
    hop = _with_changes(job, next_hop(state, url, status), successor, spider)
    bypass = successor.dont_filter
    if hop.kind is Kind.SPIDER:
        if not (identity := DuplicateFilter.of(spider).identify(successor, hop.payload or {})):
            return Skipped("redirect_to_seen")
        hop.seen_as, bypass = identity
    return await follow_redirect(job, hop, state.runtime.admission, dont_filter=bypass)


def next_hop(state: JobState, url: str, status: int = 0) -> QueuedRequest:
    hop, request = hop_to(state.job, url, status), state.job.request
    received = [[request.url, header.decode("cp437")] for header in state.set_cookies]
    cookies = [*(request.cookies or ()), *received]
    if cookies and sum(len(text) for cookie in cookies for text in cookie) <= MAX_CHAIN_COOKIES:
        hop.cookies = cookies
    if state.request and not request.via:
        sent = state.request.headers.get(b"Cookie") or b""
        hop.first_cookies, hop.first_cookie_names = cookie_mark(sent), cookie_names_mark(sent)
    return hop


def _with_changes(
    job: Job, queued: QueuedRequest, request: Request, spider: Spider
) -> QueuedRequest:
    if queued.kind is Kind.SPIDER:
        if (
            queued.url != job.request.url
            and request.body
            and job.config.lacks_tls(job.request, queued.url)
        ):
            request = request.replace(method="GET", body=b"")
        return replace(queued, payload=Payloads.of(spider).make(job, request))
    # A seed's body may hold credentials, so it does not leave the seed's site, or its TLS.
    leaves = job.options.body is not None and not job.config.is_at_home(job.request, queued.url)
    becomes_get = job.config.sends_body(queued) and request.method != job.options.method.upper()
    as_get = queued.as_get or leaves or becomes_get
    return replace(queued, payload=to_link_payload(job, request), as_get=as_get)
