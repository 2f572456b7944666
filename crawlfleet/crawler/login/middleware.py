"""Keeps a response of a lapsed session from the spider, and has its page fetched again."""

import asyncio
from dataclasses import replace

from scrapy import Request
from scrapy.http import Response

from crawlfleet.crawler.fetch.redirects import go_back_to_start, redirect_target
from crawlfleet.crawler.job import Again, Outcome
from crawlfleet.crawler.login.lapses import Verdict
from crawlfleet.crawler.scrapy.job_state import CURRENT, EndJob, JobState
from crawlfleet.web.document import read_document

# A login form or a user's name is near the top or the bottom of a page, even of a very large one.
_READ_BYTES = 1024 * 1024


class LoginMiddleware:
    """A downloader middleware that does nothing in a crawl with no `login`."""

    async def process_response(self, request: Request, response: Response) -> Response:
        state = CURRENT.get()
        if not state or not state.job.login or request is not state.request:
            return response
        job, body = state.job, response.body
        if job.config.lacks_tls(job.request, job.request.url):
            # It was asked for as a stranger, and so says nothing of the session.
            return response
        if len(body) > _READ_BYTES:
            body = body[: _READ_BYTES // 2] + body[-_READ_BYTES // 2 :]
        url, content_type = job.request.url, response.headers.get("Content-Type")
        page = await asyncio.to_thread(read_document, url, body, content_type, want_links=False)
        redirect = redirect_target(response.status, response.headers.getlist("Location"), url)
        with state.fatal_errors():
            verdict = await state.runtime.lapses.judge(job, response.status, page, redirect)
            if verdict in (Verdict.FETCH_AGAIN, Verdict.NOTICED_LATE):
                raise EndJob(await _fetch_again(state, late=verdict is Verdict.NOTICED_LATE))
        if verdict is Verdict.TURNED_AWAY:
            state.notes.append("turned_away")
        if job.request.late_lapse:
            state.notes.append("late_lapse")
        return response


async def _fetch_again(state: JobState, *, late: bool) -> Outcome:
    job = state.job
    again = replace(job.request, logins=job.request.logins + 1)
    again.late_lapse |= late
    if again.via:
        return await go_back_to_start(job.with_request(again), state.runtime.admission)
    return Again(request=again)
