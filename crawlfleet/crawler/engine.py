"""Scrapy's engine with the link spider, set up to fetch exactly the jobs that it is given."""

import asyncio
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.logformatter import LogFormatter
from twisted.python.failure import Failure

from crawlfleet.crawler.cookies import cookie_header
from crawlfleet.crawler.downloader import LeasedDownloader, as_headers
from crawlfleet.crawler.engine_hooks import on_request_done
from crawlfleet.crawler.job import META_KEY, Failed, Job, Outcome, job_of
from crawlfleet.crawler.link_spider import LinkSpider
from crawlfleet.crawler.pipeline import DeliveryPipeline
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.crawler.scheduler import UNTHROTTLED, LeasedScheduler
from crawlfleet.frontier.requests import Kind


class _Silent(LogFormatter):
    """Whatever becomes of a request is in its record; Scrapy's own lines would print bodies."""

    def _nothing(self, *_: Any, **__: Any) -> Any:
        return None

    crawled = scraped = _nothing

    def item_error(self, *_: Any, **__: Any) -> Any:
        return {"level": 0, "msg": "", "args": {}}

    spider_error = item_error


SCRAPY_SETTINGS = {
    "TWISTED_REACTOR_ENABLED": False,
    "SCHEDULER": LeasedScheduler,
    "DOWNLOADER": LeasedDownloader,
    "LOG_FORMATTER": _Silent,
    # None of Scrapy's own components: some run code for others or read local files, and the rest
    # keep in one process what the frontier keeps for the cluster.
    "EXTENSIONS_BASE": {},
    "SPIDER_MIDDLEWARES_BASE": {},
    "ITEM_PIPELINES": {DeliveryPipeline: 1000},
    **UNTHROTTLED,
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
}


class LinkEngine:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._started = asyncio.Event()
        self._crawler = Crawler(LinkSpider, SCRAPY_SETTINGS)
        self._crawler.signals.connect(self._on_start, signals.engine_started)
        self._crawler.signals.connect(self._on_error, signals.spider_error)
        self._crawler.signals.connect(self._on_error, signals.item_error)

    async def run(self) -> None:
        """Runs until cancelled."""
        await self._crawler.crawl_async(runtime=self._runtime)

    async def process(self, job: Job) -> Outcome:
        """Raises what the download, the spider or the pipeline raised."""
        await self._started.wait()
        request = _as_request(job)
        if job.plan.options.incremental and job.request.kind is not Kind.SITEMAP:
            request.headers.update(await self._runtime.revisits.prepare(job))
        self._crawler.engine.crawl(request)
        await job.scraped.wait()
        if job.error:
            raise job.error
        assert job.outcome is not None
        return job.outcome

    async def tell_failure(self, job: Job, failed: Failed) -> None:
        """The failure record says all."""

    def _on_start(self) -> None:
        on_request_done(self._crawler.engine, lambda request: job_of(request).scraped.set())
        self._started.set()

    def _on_error(self, failure: Failure, response: Response) -> None:
        job_of(response.request).error = failure.value


def _as_request(job: Job) -> Request:
    queued, options = job.request, job.plan.options
    headers = job.plan.headers_for(queued)
    if queued.cookies:
        given = b"; ".join(headers.pop(b"Cookie", []))
        if cookies := cookie_header(queued.cookies, queued.url, given):
            headers[b"Cookie"] = [cookies]
    with_body = job.plan.sends_body(queued)
    request = Request(
        queued.url,
        method=options.method if with_body else "GET",
        body=options.body if with_body else None,
        errback=_on_download_error,
        meta={META_KEY: job, "verbatim_url": True},
    )
    request.headers = as_headers(headers)
    return request


def _on_download_error(failure: Any) -> None:
    if not isinstance(failure.value, IgnoreRequest):
        job_of(failure.request).error = failure.value
