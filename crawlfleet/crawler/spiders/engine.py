"""A Scrapy engine with a user's spider and components, driven by jobs from the frontier."""

import asyncio
import logging
from collections import Counter
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlfleet.crawler import engine_hooks
from crawlfleet.crawler.fetcher import LeaseLost
from crawlfleet.crawler.job import (
    Continued,
    Delivered,
    Failed,
    Job,
    Outcome,
    Skipped,
    describe_error,
)
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.crawler.spiders.children import admit_children, admit_successor
from crawlfleet.crawler.spiders.handler import scrapy_error
from crawlfleet.crawler.spiders.payloads import to_request
from crawlfleet.crawler.spiders.visit import CURRENT, Visit
from crawlfleet.frontier.admission import BATCH
from crawlfleet.frontier.crawls import Position, steer
from crawlfleet.frontier.requests import Kind
from crawlfleet.plugins.action import ActionPlugin

logger = logging.getLogger(__name__)


class SpiderEngine:
    """Built once the crawler's spider is open."""

    def __init__(self, runtime: Runtime, crawler: Crawler) -> None:
        assert crawler.spider is not None
        self._runtime = runtime
        self._engine = crawler.engine
        self._spider = crawler.spider
        self._waiting: dict[Request, Visit] = {}
        engine_hooks.around_requests(self._engine, self._enter, self._downloaded)
        engine_hooks.on_request_done(self._engine, self._done)
        crawler.signals.connect(self._on_error, signals.spider_error)
        crawler.signals.connect(self._on_error, signals.item_error)

    async def process(self, job: Job) -> Outcome:
        if job.request.kind is Kind.START:
            return await self._start(job)
        visit = Visit(self._runtime, job, to_request(job.request, job.plan.options, self._spider))
        assert visit.request is not None
        self._waiting[visit.request] = visit
        try:
            CURRENT.set(visit)
            self._engine.crawl(visit.request)
            if not visit.scheduled:
                return Skipped("offsite")
            await job.scraped.wait()
            skips = await self._wind_up(visit)
        finally:
            visit.over = True
            del self._waiting[visit.request]
        return await self._outcome(visit, skips)

    async def tell_failure(self, job: Job, failed: Failed) -> None:
        """Call the errback of a request that failed before it got to Scrapy."""
        if job.scraped.is_set() or "errback" not in (job.request.payload or {}):
            return
        try:
            request = to_request(job.request, job.plan.options, self._spider)
        except Exception:
            # That is then why it failed, and the failure record says so.
            return
        CURRENT.set(visit := Visit(self._runtime, job, request))
        error = scrapy_error(failed.kind, failed.message)
        await engine_hooks.call_errback(self._engine, request, error)
        await self._wind_up(visit)

    async def _start(self, job: Job) -> Outcome:
        CURRENT.set(visit := Visit(self._runtime, job, None))
        visit.give_up_slot()
        skips: Counter[str] = Counter()
        reading = asyncio.create_task(self._read_start(visit))
        try:
            # `start()` may be slow or endless, so what it has yielded goes in meanwhile.
            while (await asyncio.wait([reading], timeout=0.05))[1]:
                skips += await admit_children(visit, self._spider)
        finally:
            reading.cancel()
        skips += await self._wind_up(visit)
        return _problem(visit) or Continued(skips=dict(skips))

    async def _read_start(self, visit: Visit) -> None:
        try:
            async for output in await engine_hooks.start_outputs(self._engine):
                if isinstance(output, Request):
                    self._engine.crawl(output)
                else:
                    await engine_hooks.process_item(self._engine, output)
                while len(visit.children) >= 4 * BATCH:
                    await asyncio.sleep(0.01)
        except Exception as error:
            # What came before the error is kept.
            logger.exception("the start requests of %s failed", self._spider.name)
            visit.problems.append(describe_error(error))

    async def _wind_up(self, visit: Visit) -> Counter[str]:
        visit.over = True
        if visit.job.error:
            raise visit.job.error
        skips = await admit_children(visit, self._spider)
        if visit.closing:
            crawl, name = visit.job.plan.crawl, visit.job.request.id
            stop = {"action": "stop", **crawl.ids, "uuid": name, "reason": visit.closing}
            await steer(
                self._runtime.store, crawl, "stop", Position(name, 0, 0), ActionPlugin().job(stop)
            )
        return skips

    async def _outcome(self, visit: Visit, skips: Counter[str]) -> Outcome:
        result = visit.result
        if isinstance(result, Request):
            return await admit_successor(visit, self._spider, result)
        if isinstance(result, Response):
            page = {"url": visit.job.request.url, "status_code": result.status, "title": None}
            self._runtime.heartbeat.note_page(visit.job.plan.crawl.ids | page)
            return _problem(visit) or Delivered(dict(skips))
        assert isinstance(result, Failure) and result.value is not None
        if visit.fetch_error:
            return Failed(visit.fetch_error.kind, visit.fetch_error.message)
        if isinstance(result.value, IgnoreRequest):
            looped = "max redirections" in str(result.value)
            return (
                Failed("redirect_loop", "over REDIRECT_MAX_TIMES") if looped else Skipped("ignored")
            )
        if isinstance(result.value, LeaseLost):
            raise result.value
        return Failed("spider_error", describe_error(result.value))

    def _enter(self, request: Request) -> None:
        if visit := self._waiting.get(request):
            CURRENT.set(visit)

    def _downloaded(self, request: Request, result: object) -> bool:
        """Whether the spider is to see the result."""
        if not (visit := self._waiting.get(request)):
            return False
        visit.result = result
        lost = isinstance(result, Failure) and isinstance(result.value, LeaseLost)
        if lost or isinstance(result, Request):
            self._done(request)
            return False
        return True

    def _done(self, request: Request) -> None:
        if visit := self._waiting.get(request):
            visit.job.scraped.set()

    def _on_error(self, failure: Any) -> None:
        if visit := CURRENT.get():
            visit.problems.append(describe_error(failure.value))


def _problem(visit: Visit) -> Failed | None:
    if not visit.problems:
        return None
    others = len(visit.problems) - 1
    return Failed("spider_error", visit.problems[0] + (f" (and {others} more)" if others else ""))
