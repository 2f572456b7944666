"""Takes each lease from its start to its settlement."""

import asyncio
import logging
from typing import Protocol

from crawlfleet.crawler.fetcher import LeaseLost
from crawlfleet.crawler.incremental import name_lineage
from crawlfleet.crawler.job import (
    FATAL,
    Again,
    Continued,
    Delivered,
    Failed,
    Job,
    Outcome,
    Skipped,
    describe_error,
)
from crawlfleet.crawler.records import failure_record
from crawlfleet.crawler.recrawl import next_visit
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.frontier.leases import Lease, Mode
from crawlfleet.frontier.requests import Kind
from crawlfleet.frontier.tickets import claim_ticket, close_ticket
from crawlfleet.net.errors import FetchError
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.tasks import cancel_all
from crawlfleet.web.urls import without_login

logger = logging.getLogger(__name__)


class Engine(Protocol):
    """Scrapy, with the link spider or with a user's."""

    async def process(self, job: Job) -> Outcome:
        """Take a job through the download, the spider and the pipelines."""

    async def tell_failure(self, job: Job, failed: Failed) -> None:
        """Let the spider know that a job has failed for good."""


class Worker:
    def __init__(self, runtime: Runtime, engine: Engine) -> None:
        self._runtime = runtime
        self._engine = engine
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopping = False
        self._fatal: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def start(self, lease: Lease) -> None:
        if self._stopping:
            self._runtime.courier.settle(lease.permit, again=0)
            return
        task = asyncio.create_task(self._work(lease))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def watch(self) -> None:
        """Raises the first error that the crawler cannot go on after."""
        await asyncio.shield(self._fatal)

    async def stop(self, seconds: float) -> None:
        """Lease no more, and hand back what has not ended within `seconds`."""
        self._stopping = True
        self._runtime.courier.stop_leasing()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)
        await cancel_all(list(self._tasks))

    async def _work(self, lease: Lease) -> None:
        ending: Record = {"again": 0}
        try:
            if plan := await self._runtime.plans.of(lease.request):
                job = Job(lease, plan)
                ending = await self._conclude(job, await self._attempt(job)) | job.findings
            else:
                ending = {"skip": "stopped"}
        except Exception as error:
            self._stopping = True
            self._runtime.courier.stop_leasing()
            if not self._fatal.done():
                self._fatal.set_exception(error)
        finally:
            self._runtime.courier.settle(lease.permit, **ending)

    async def _attempt(self, job: Job) -> Outcome:
        try:
            return await self._process(job)
        except FetchError as error:
            return job.retry_or_fail(error, self._runtime.settings)
        except LeaseLost as error:
            return Again(error.seconds)
        except FATAL:
            raise
        except Exception as error:
            logger.exception("failed on %r", without_login(job.request.url))
            return Failed("spider_error", describe_error(error))

    async def _process(self, job: Job) -> Outcome:
        runtime, lease, request, options = self._runtime, job.lease, job.request, job.plan.options
        if lease.error:
            return Failed(lease.error["kind"], lease.error["message"])
        if reason := await runtime.follower.reason_to_skip(job):
            return Skipped(reason)
        if lease.mode is Mode.ROBOTS:
            return await runtime.robots.refresh(job)
        name_lineage(job)
        if request.needs_robots:
            rules = await runtime.robots.rules_for(lease)
            if rules is None:
                return Again()
            if options.sitemaps and request.kind is Kind.SEED:
                await runtime.follower.find_sitemaps(job, rules.sitemaps)
            if options.obey_robots and not rules.allows(request.url, job.plan.user_agent):
                return Failed("robots", "robots.txt disallows it")
        if lease.capped and request.kind not in (Kind.SITEMAP, Kind.START):
            answer = await claim_ticket(runtime.store, request)
            if answer != "granted":
                return Again(1) if answer == "later" else Skipped("max_pages")
        return await self._engine.process(job)

    async def _conclude(self, job: Job, outcome: Outcome) -> Record:
        """Publish a failure and close the ticket. Returns the ending that the frontier takes."""
        ending: Record = {}
        match outcome:
            case Again():
                return _put_back(outcome)
            case Continued():
                ending = {"skips": outcome.skips or {}}
            case Delivered(skips):
                ending = {"counter": "crawled", "skips": skips}
            case Failed():
                await self._engine.tell_failure(job, outcome)
                record = failure_record(job, outcome)
                await self._runtime.sink.event(record)
                self._runtime.heartbeat.note_failure(record)
                ending = {"counter": "failed"}
            case Skipped(reason):
                ending = {"skip": reason}
        if job.lease.capped and outcome != Continued(carried=True):
            await close_ticket(self._runtime.store, job.request, spent="counter" in ending)
        if outcome != Skipped("max_pages") and (
            again := next_visit(job, has_record="counter" in ending)
        ):
            ending |= _put_back(again)
        return ending


def _put_back(again: Again) -> Record:
    member = {"member": again.request.encode()} if again.request else {}
    return {"again": again.seconds * 1000, **member}
