"""The downloader middleware that sends retries and redirects back through the frontier."""

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawlfleet.crawler.job import job_of
from crawlfleet.crawler.redirects import follow_redirect, redirect_target
from crawlfleet.crawler.runtime import Component

RETRIED_STATUSES = frozenset((408, 429, 500, 502, 503, 504))


class FrontierMiddleware(Component):
    async def process_response(self, request: Request, response: Response) -> Response:
        job = job_of(request)
        assert job.reply is not None
        if url := redirect_target(job.reply, request.url):
            job.outcome = await follow_redirect(job, job.reply, url, self.runtime.admission)
        elif response.status in RETRIED_STATUSES:
            job.outcome = job.retry(self.runtime.settings)
        if job.outcome:
            raise IgnoreRequest
        return response
