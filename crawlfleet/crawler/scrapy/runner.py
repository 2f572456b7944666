"""Takes a job through Scrapy's engine: the downloader, the spider and the pipelines."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from weakref import WeakKeyDictionary, WeakSet

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, IgnoreRequest, StopDownload
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlfleet.crawler.config import Headers
from crawlfleet.crawler.fetch.fetcher import NotSent
from crawlfleet.crawler.job import (
    Again,
    Continued,
    Delivered,
    Failed,
    Job,
    Outcome,
    Skipped,
    describe_error,
)
from crawlfleet.crawler.link.stages import PageStages
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.crawler.scrapy import hooks
from crawlfleet.crawler.scrapy.children import admit_children
from crawlfleet.crawler.scrapy.handler import BARE
from crawlfleet.crawler.scrapy.job_state import CURRENT, EndJob, JobState, number_item
from crawlfleet.crawler.scrapy.payloads import Payloads
from crawlfleet.crawler.scrapy.proxies import proxy_for_robots
from crawlfleet.crawler.scrapy.redis_key import READS_KEY, pushed_requests
from crawlfleet.crawler.scrapy.requests import to_request
from crawlfleet.crawler.scrapy.requeue import requeue
from crawlfleet.crawler.scrapy.responses import scrapy_error
from crawlfleet.frontier.admission import BATCH
from crawlfleet.frontier.crawls import Position, steer
from crawlfleet.frontier.leases import Permit
from crawlfleet.frontier.open_spiders import OPEN_ONLY
from crawlfleet.frontier.requests import Kind
from crawlfleet.plugins.action import ActionPlugin

logger = logging.getLogger(__name__)

_SLOW_CALLBACK_SECONDS = 1


class SpiderRunner:
    """Runs jobs with any spider, the link spider included. Build it once that spider is open."""

    def __init__(self, runtime: Runtime, stages: PageStages, crawler: Crawler) -> None:
        assert crawler.spider is not None
        self._runtime = runtime
        self._stages = stages
        self._engine = crawler.engine
        self._spider = crawler.spider
        self._is_bare = crawler.settings.getbool(BARE)
        self._running: dict[Request, JobState] = {}
        # The permits of the jobs whose errback Scrapy has had its chance to call.
        self._seen_by_scrapy: WeakSet[Permit] = WeakSet()
        self._items: WeakKeyDictionary[Permit, int] = WeakKeyDictionary()
        self._payloads = crawler.get_extension(Payloads)
        self._closing = False
        self._cancel_downloads: Callable[[], None] = lambda: None
        self.start_failed = False
        hooks.around_requests(self._engine, self._enter, self._on_downloaded)
        # With no pipeline but the one that publishes, items gain little from going side by side.
        piped = len(hooks.pipelines(self._engine)) > 1
        at_once = crawler.settings.getint("CONCURRENT_ITEMS") if piped else 1
        hooks.take_outputs(self._engine, at_once, number_item)
        hooks.on_request_done(self._engine, self._on_done)
        crawler.signals.connect(self._on_error, signals.spider_error)
        crawler.signals.connect(self._on_error, signals.item_error)

    @property
    def spider(self) -> Spider:
        return self._spider

    def track_downloads(self) -> None:
        """So that `wind_down` can abandon them."""
        self._cancel_downloads = hooks.cancellable_downloads(self._engine)

    def wind_down(self, *, abandon: bool) -> None:
        """The spider is closing. What the engine has begun goes on, unless it is abandoned."""
        self._closing = True
        assert self._engine.scheduler is not None
        while request := self._engine.scheduler.next_request():
            self._on_downloaded(request, Failure(EndJob(Again())))  # type: ignore[no-untyped-call]
        if abandon:
            self._cancel_downloads()

    async def prepare(self, job: Job) -> Outcome | None:
        """The spider is open, so there is nothing to wait for."""
        return None

    def conclude(self, job: Job, outcome: Outcome) -> int:
        """The job has ended. Returns how many items it gave."""
        if self._payloads:
            self._payloads.forget(job)
        return self._items.pop(job.lease.permit, 0) if self._items else 0

    async def run(self, job: Job, headers: Headers) -> Outcome:
        """`headers` are added to the request. Raises NotSent, and errors that stop the crawler."""
        if self._closing:
            return Again()
        if job.request.kind is Kind.START:
            return await self._run_start_requests(job)
        request = self._request_of(job)
        dict.update(request.headers, headers)
        self._running[request] = state = self._begin(job, request)
        try:
            return await self._run_request(state, request)
        finally:
            state.forget_page()

    async def _run_request(self, state: JobState, request: Request) -> Outcome:
        job = state.job
        try:
            if self._was_announced(job):
                hooks.crawl_announced(self._engine, request)
            else:
                self._engine.crawl(request)
            if not state.scheduled:
                return Skipped("offsite")
            skips = await self._wait_until_done(state)
            if request.errback:
                self._seen_by_scrapy.add(job.lease.permit)
            if self._payloads and self._payloads.changed_copy(job, request):
                state.notes.append("copied_object")
            skips += await self._finish(state)
        finally:
            state.closed = True
            del self._running[request]
        match state.downloader_result:
            case Request() as successor:
                if job.request.kind is Kind.SPIDER and not hooks.announce(self._engine, successor):
                    return Skipped("offsite")
                outcome = await requeue(state, self._spider, successor)
                if self._payloads:
                    self._payloads.replace(job, successor, outcome)
                return outcome
            case Response() as response:
                return await self._outcome_of_response(state, response, skips)
            case failure:
                assert failure is not None
                return _outcome_of_failure(state, failure)

    async def _wait_until_done(self, state: JobState) -> Counter[str]:
        """A callback may be slow, or wait for a request of its own. Returns the skips so far.

        With other workers or a resume, a job's requests go in at its end, so that repeating the
        job does not repeat them.
        """
        skips: Counter[str] = Counter()
        while self._payloads and self._payloads.kept and not state.done.is_set():
            try:
                async with asyncio.timeout(_SLOW_CALLBACK_SECONDS):
                    await state.done.wait()
            except TimeoutError:
                if state.children:
                    skips += await admit_children(state, self._spider)
        await state.done.wait()
        return skips

    def _was_announced(self, job: Job) -> bool:
        """Whether `request_scheduled` was sent for the request before it was queued.

        It was not for a URL that was fed, or that another spider has handed over.
        """
        queued = job.request
        if queued.kind is not Kind.SPIDER or "seed" in (queued.payload or {}):
            return False
        own = job.options.own_spider or self._runtime.only_spider
        return bool(own or queued.referer or queued.via or queued.attempts)

    async def proxy_for_robots(self, job: Job) -> str:
        if self._is_bare:
            return ""
        return await proxy_for_robots(self._spider.crawler, job, self._runtime.settings)

    async def call_errback(self, job: Job, failed: Failed) -> None:
        """Tell the spider of a request that failed before it got to Scrapy."""
        if self._closing or job.lease.permit in self._seen_by_scrapy:
            return
        if "errback" not in (job.request.payload or {}):
            return
        try:
            request = self._request_of(job)
        except Exception:
            # That is then why the request failed, and its failure record says so.
            return
        state = self._begin(job, request)
        await hooks.call_errback(self._engine, request, scrapy_error(failed.kind, failed.message))
        await self._finish(state)

    def _request_of(self, job: Job) -> Request:
        if self._payloads:
            return self._payloads.request_of(job, self._running)
        return to_request(job, self._spider)

    def _begin(self, job: Job, request: Request | None) -> JobState:
        CURRENT.set(state := JobState(self._runtime, self._stages, job, request))
        return state

    async def _finish(self, state: JobState) -> Counter[str]:
        """Admit the requests that the spider made, and return how many were skipped."""
        state.closed = True
        if state.fatal_error:
            raise state.fatal_error
        skips = await admit_children(state, self._spider)
        if state.items_published:
            self._items[state.job.lease.permit] = state.items_published
        if state.close_reason:
            crawl, name = state.job.config.crawl, state.job.request.id
            stop = {"action": "stop", **crawl.ids, "uuid": name, "reason": state.close_reason}
            await steer(
                self._runtime.store, crawl, "stop", Position(name, 0, 0), ActionPlugin().job(stop)
            )
        return skips

    async def _outcome_of_response(
        self, state: JobState, response: Response, skips: Counter[str]
    ) -> Outcome:
        if state.outcome:
            return _problem(state) or state.outcome
        job, page = state.job, state.page
        summary = {"url": job.request.url, "status_code": response.status}
        title = page and page.record.get("title")
        self._runtime.heartbeat.note_page(job.config.crawl.ids | summary | {"title": title})
        if failed := _problem(state):
            return failed
        is_cut = "dataloss" in response.flags and "truncated" not in state.notes
        notes = state.notes + ["truncated"] * (is_cut and not _was_cut_on_purpose(job, response))
        if page is None:
            return Delivered(response.status, dict(skips), notes)
        for step in page.after_publishing:
            await step()
        if not state.page_published and not state.items_published:
            return Skipped("dropped")
        skips.update(page.skips)
        return Delivered(response.status, dict(skips), notes + page.notes)

    async def _run_start_requests(self, job: Job) -> Outcome:
        if OPEN_ONLY in (job.request.payload or {}):
            return Continued()
        state = self._begin(job, None)
        state.release_permit()
        skips: Counter[str] = Counter()
        reading = asyncio.create_task(self._read_start(state))
        try:
            # `start()` may be slow or endless, so what it has yielded goes in meanwhile.
            while (await asyncio.wait([reading], timeout=0.05))[1] and not self._closing:
                skips += await admit_children(state, self._spider)
        finally:
            unfinished = reading.cancel() or not reading.result()
        skips += await self._finish(state)
        return Again() if unfinished else _problem(state) or Continued(skips=dict(skips))

    async def _read_start(self, state: JobState) -> bool:
        """False if the spider began to close before the end."""
        try:
            if READS_KEY in (state.job.request.payload or {}):
                outputs = pushed_requests(self._spider, state.problems)
            else:
                outputs = await hooks.start_outputs(self._engine)
            async for output in outputs:
                if self._closing:
                    return False
                if isinstance(output, Request):
                    self._engine.crawl(output)
                else:
                    await hooks.process_item(self._engine, output)
                while len(state.children) >= 4 * BATCH:
                    await asyncio.sleep(0.01)
        except CloseSpider as error:
            hooks.close_soon(self._engine, error.reason or "cancelled")
        except Exception as error:
            # What came before the error is kept.
            logger.exception("the start requests of %s failed", self._spider.name)
            self.start_failed = True
            hooks.report_start_error(self._engine, error)
        return True

    def _enter(self, request: Request) -> None:
        if state := self._running.get(request):
            CURRENT.set(state)

    def _on_downloaded(self, request: Request, result: Response | Request | Failure) -> bool:
        """Whether the spider is to see the result."""
        if not (state := self._running.get(request)):
            return False
        state.downloader_result = result
        ended = isinstance(result, Failure) and isinstance(result.value, NotSent | EndJob)
        if ended or isinstance(result, Request):
            state.done.set()
            return False
        return True

    def _on_done(self, request: Request) -> None:
        if state := self._running.get(request):
            state.done.set()

    def _on_error(self, failure: Failure) -> None:
        if (state := CURRENT.get()) and failure.value:
            state.problems.append(describe_error(failure.value))


def _outcome_of_failure(state: JobState, failure: Failure) -> Outcome:
    error = failure.value
    assert error is not None
    if isinstance(error, EndJob):
        return error.outcome
    if state.fetch_error:
        return Failed(state.fetch_error.kind, state.fetch_error.message)
    if isinstance(error, NotSent):
        raise error
    if not isinstance(error, IgnoreRequest | StopDownload):
        return Failed("spider_error", describe_error(error))
    if "max redirections" in str(error):
        return Failed(
            "redirect_loop", f"no page after {len(state.job.request.via or ())} redirects"
        )
    return Skipped("ignored")


def _was_cut_on_purpose(job: Job, response: Response) -> bool:
    is_html = b"html" in (response.headers.get(b"Content-Type") or b"html").lower()
    return not is_html and job.config.needs_only_html(job.request)


def _problem(state: JobState) -> Failed | None:
    if not state.problems:
        return None
    others = len(state.problems) - 1
    return Failed("spider_error", state.problems[0] + (f" (and {others} more)" if others else ""))
