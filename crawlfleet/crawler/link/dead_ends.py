"""Ends a link whose reply is not to be a page, before the spider sees that reply.

It is a file, or a redirect has led to another site or to a page that the crawl already has.
"""

from dataclasses import replace

from scrapy import Request
from scrapy.http import Response

from crawlfleet.crawler.fetch.redirects import (
    MAX_REDIRECTS,
    as_page_of_its_own,
    follow_redirect,
    go_back_to_start,
    hop_to,
    is_passing_through,
    is_respelling,
)
from crawlfleet.crawler.job import Failed, Job, Outcome, Skipped
from crawlfleet.crawler.link.files import must_prove_page
from crawlfleet.crawler.scrapy.job_state import CURRENT, EndJob, JobState
from crawlfleet.frontier.requests import Kind
from crawlfleet.web import media
from crawlfleet.web.cookies import cookie_mark, cookie_names_mark
from crawlfleet.web.file_names import often_names_a_page

_OUT_OF_SCOPE = "a redirect leads to a URL that same_site rules out"


class DeadEndMiddleware:
    """A downloader middleware of the link spider. It sees what is no redirect and no retry."""

    async def process_response(self, request: Request, response: Response) -> Response:
        state = CURRENT.get()
        if not state or request is not state.request:
            return response
        job = state.job
        if must_prove_page(job) and not _proves_page(state, response):
            raise EndJob(Skipped("file"))
        if leads_nowhere_new(job):
            with state.fatal_errors():
                raise EndJob(await _end_chain(state, response.status))
        if job.request.via:
            with state.fatal_errors():
                await _ask_again_after_gate(state)
        return response


def leads_nowhere_new(job: Job) -> bool:
    """Whether the job's URL is fetched only to see if it redirects onward."""
    request = job.request
    if not request.via:
        return False
    return request.url in (request.seen_urls or ()) or is_passing_through(job, request.url)


def explain_failure(job: Job, failed: Failed) -> Outcome:
    """A URL that was asked for only on the chance that it leads to a page has not really failed."""
    request = job.request
    if failed.kind in ("spider_error", "crashed_worker", "unknown_option", "login"):
        return failed
    if must_prove_page(job) and not often_names_a_page(request.first_url):
        return Skipped("file", failed.origin)
    if failed.kind != "out_of_scope" and request.via and is_passing_through(job, request.url):
        message = f"{_OUT_OF_SCOPE}, and it does not lead back: {failed.message}"
        return replace(failed, kind="out_of_scope", message=message)
    return failed


def _proves_page(state: JobState, response: Response) -> bool:
    request = state.job.request
    kind = media.kind_of(response.body, response.headers.get("Content-Type") or b"")
    served = 200 <= response.status < 300
    is_page = response.status == 304 or (served and kind in (media.Kind.HTML, media.Kind.XHTML))
    if served:
        state.runtime.links.files.note(request.run, request.first_url, is_page=is_page)
    # An error under a name that is likely a page's must be reported as any page's would be.
    return is_page or (not served and often_names_a_page(request.url))


async def _ask_again_after_gate(state: JobState) -> None:
    """A gate may lead to a page of welcome. That gets the record, and the first URL another try."""
    job, request = state.job, state.job.request
    via = request.via or []
    if request.kind not in (Kind.LINK, Kind.LISTED) or request.visit:
        return
    if request.first_has_record or via.count(via[0]) > 1 or is_respelling(via[0], request.url):
        return
    names = cookie_names_mark(await state.runtime.cookies.header_for(job, via[0]))
    if names != request.first_cookie_names and len(via) < MAX_REDIRECTS:
        hop = as_page_of_its_own(hop_to(job, via[0]))
        hop.seen_urls = [*(hop.seen_urls or ()), request.url]
        await follow_redirect(job, hop, state.runtime.admission)


async def _end_chain(state: JobState, status: int) -> Outcome:
    job, runtime = state.job, state.runtime
    via = job.request.via or []
    # A gate may lead to the front page, not back, so the first URL may now be open. It has then
    # changed a cookie, or else noted the visit in a session that it keeps by itself.
    cookies = cookie_mark(await runtime.cookies.header_for(job, via[0]))
    changed = cookies != job.request.first_cookies
    if job.request.first_has_record:
        # A second record of that page is worth having only if a gate lay between.
        may_be_open = changed and len(via) > 1
    else:
        may_be_open = changed or (bool(cookies) and len(via) > 1)
    if may_be_open and via.count(via[0]) == 1:
        return await go_back_to_start(job, runtime.admission)
    if is_passing_through(job, job.request.url):
        return Failed("out_of_scope", _OUT_OF_SCOPE)
    return Skipped("redirect_to_seen", status=status, hop=job.request)
