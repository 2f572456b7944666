"""The spider that one crawl has to itself in this process."""

import asyncio
import time
from dataclasses import replace

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, DontCloseSpider
from twisted.python.failure import Failure

from crawlfleet.crawler.job import Failed, Job
from crawlfleet.crawler.link.stages import PageStages
from crawlfleet.crawler.records import failure_record
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.crawler.scrapy import hooks
from crawlfleet.crawler.scrapy.children import admit_children
from crawlfleet.crawler.scrapy.close_limits import CloseLimits
from crawlfleet.crawler.scrapy.feeds import (
    SharedFeeds,
    argument_that_leaves_feed_folder,
    give_feeds_own_names,
)
from crawlfleet.crawler.scrapy.hosted import HostedSpider
from crawlfleet.crawler.scrapy.job_state import CURRENT, JobState
from crawlfleet.crawler.scrapy.local_state import LocalState
from crawlfleet.crawler.scrapy.project import Project
from crawlfleet.crawler.scrapy.registration import Registration
from crawlfleet.crawler.scrapy.unapplied import warn_once
from crawlfleet.frontier import open_spiders, upkeep
from crawlfleet.frontier.call_types import SpiderOrders
from crawlfleet.frontier.requests import START_URL, Kind, QueuedRequest
from crawlfleet.frontier.runs import read_run, read_totals
from crawlfleet.plugins.action import ActionPlugin
from crawlfleet.utils.tasks import wait_for_event

# As in Scrapy, this long after a handler of `spider_idle` has raised DontCloseSpider.
IDLE_AGAIN_SECONDS = 5


class OwnSpider(HostedSpider):
    """Opens on the crawl's first job here, and closes when the crawl or the process ends."""

    def __init__(
        self, runtime: Runtime, stages: PageStages, project: Project, job: Job, *, first: bool
    ) -> None:
        """`first` says that the process has no other spider open."""
        super().__init__(runtime, stages, project)
        self.crowded_until = 0.0
        """Until then another crawl waits for room, so a paused one gives up its place."""
        self._job = job
        self._first = first
        self._registration = Registration(runtime, job.request.run)
        self._outside = _state_outside_callbacks(runtime, stages, job, self._registration.name)
        self._outside.on_child = self.woken.set
        self._told_to_close = self._crawl_is_over = False
        self._spiders = 1
        self._local_state: LocalState | None = None
        self._idle_mark, self._idle_again_at = "", 0.0

    async def live(self) -> None:
        CURRENT.set(self._outside)
        registration = self._registration
        # A lease may come just after the crawl has ended.
        if "close" not in await registration.report():
            await self._open_and_serve()
        await registration.leave(failed=self.failure is not None)
        self.decided.set()
        if self.failure:
            await self._fail_jobs()

    def shut_down(self) -> None:
        self._registration.hurried = True
        super().shut_down()

    async def _open_and_serve(self) -> None:
        arguments = self._job.options.spider_args or {}
        in_cluster, scrapy = not self._project.launch.folder, self._project.scrapy_settings
        if in_cluster and (name := argument_that_leaves_feed_folder(scrapy, arguments)):
            message = f"spider_args.{name} is part of a feed's name, so it must not be a path"
            self.failure = Failed("spider_error", message)
            return
        if in_cluster and (names := ", ".join(self._project.lasting_state.changed())):
            self._registration.notes["state_of_other_crawls"] = names[:500]
        self._registration.renew_from_thread()
        if not await self._open(arguments, self._outside, self._prepare, fatal=False):
            return
        await self._close_when_due()
        if self._crawl_is_over:
            # As in Scrapy, what is asked for while closing is not fetched.
            self._outside.children.clear()
        await self._admit_outside()
        if self.jobs:
            await asyncio.wait(self.jobs)
        await self._registration.unless_hurried(self._runtime.leases.flush())

    def _prepare(self, crawler: Crawler) -> None:
        launch = self._project.launch
        if not launch.folder or not self._first:
            give_feeds_own_names(crawler, self._job.config.crawl.crawlid)
        elif launch.workers > 1:
            self._feeds = SharedFeeds(crawler, launch.folder)
        self._limits = CloseLimits(crawler, self._registration.counts, self.woken.set)
        if hooks.has_receivers(crawler, signals.spider_idle):
            self._registration.idle_options = self._job.request.options

    async def _close_when_due(self) -> None:
        spider = self._spider
        while not spider.closing:
            await self._admit_outside()
            orders = await self._registration.report()
            self._spiders = max(self._spiders, orders["counts"].get("opened", 0))
            if reason := self._reason_in(orders):
                self._told_to_close, self._crawl_is_over = True, "close" in orders
                return await spider.close(reason)
            if reason := self._limits.reached(orders["counts"]):
                return await spider.close(reason)
            if not self.decided.is_set():
                owners = [spider.crawler.spider, *hooks.pipelines(spider.crawler.engine)]
                self._local_state = LocalState.of_objects(owners)
                self._take_jobs()
            mark = orders.get("idle", "")
            if await self._registration.unless_hurried(self._is_idle_at(mark)):
                await self._send_idle(mark)
            await wait_for_event(self.woken, min(1, self._seconds_to_idle()))
        return await spider.close("shutdown")

    def _reason_in(self, orders: SpiderOrders) -> str | None:
        if "close" in orders:
            return orders["close"]
        if self._shutting_down:
            return "shutdown"
        return "paused" if "paused" in orders and time.monotonic() < self.crowded_until else None

    async def _closing(self, reason: str) -> None:
        await super()._closing(reason)
        self._warn_of_other_spiders()
        if self._told_to_close or self._shutting_down:
            return
        # The spider or an extension wants the crawl closed. `crawl` then ends, and can be resumed.
        crawl, name = self._job.config.crawl, self._outside.job.request.id
        stop = {"action": "stop", **crawl.ids, "uuid": name, "reason": reason}
        job = None if self._project.launch.folder else ActionPlugin().job(stop)
        closing = open_spiders.close_all(self._runtime.store, self._job.request.run, reason, job)
        await self._registration.unless_hurried(closing)

    def _warn_of_other_spiders(self) -> None:
        if self._spiders == 1 or not self._local_state:
            return
        warn_once(
            "several spiders have worked on a crawl, so the stats that each closes with, and the "
            "monitors that read them, cover only its share; the crawl's summary has the totals"
        )
        if names := ", ".join(self._local_state.changed()):
            self._registration.notes["state_not_shared"] = names[:500]

    def _seconds_to_idle(self) -> float:
        left = self._idle_again_at - time.monotonic()
        return left if left > 0 else IDLE_AGAIN_SECONDS

    async def _is_idle_at(self, mark: str) -> bool:
        """Whether `spider_idle` is due. The mark may be from before the crawl got more work."""
        if not mark:
            return False
        if mark == self._idle_mark and not 0 < self._idle_again_at <= time.monotonic():
            return False
        if self._spider.closing or hooks.is_busy(self._spider.crawler.engine):
            return False
        self._idle_mark, self._idle_again_at = mark, 0
        store = self._runtime.store
        run = await read_run(store, self._job.request.run)
        if run is None or not await upkeep.is_drained(store, run):
            # The same mark may come true again, as when a hold lapses.
            self._idle_again_at = time.monotonic() + 1
            return False
        return open_spiders.idle_mark(run, await read_totals(store, run.id)) == mark

    async def _send_idle(self, mark: str) -> None:
        crawler = self._spider.crawler
        results = crawler.signals.send_catch_log(
            signals.spider_idle, spider=crawler.spider, dont_log=(DontCloseSpider, CloseSpider)
        )
        raised = [result.value for _, result in results if isinstance(result, Failure)]
        await self._admit_outside()
        if any(isinstance(error, DontCloseSpider) for error in raised):
            self._idle_again_at = time.monotonic() + IDLE_AGAIN_SECONDS
        elif hooks.is_busy(crawler.engine):
            self._idle_again_at = time.monotonic()
        else:
            # If the handlers have added requests, the mark is out of date and this has no effect.
            reasons = [error.reason for error in raised if isinstance(error, CloseSpider)]
            usual = "start_error" if self.runner and self.runner.start_failed else "finished"
            self._registration.idle = mark, reasons[-1] if reasons else usual
            self.woken.set()

    async def _admit_outside(self) -> None:
        """Admit the requests that signal handlers and timers have made."""
        state, spider = self._outside, self._spider.crawler.spider
        if state.fatal_error:
            raise state.fatal_error
        if state.children and spider:
            await self._registration.unless_hurried(admit_children(state, spider))
        while state.problems:
            failed = Failed("spider_error", state.problems.pop(0))
            await self._runtime.sink.event(failure_record(state.job, failed))


def _state_outside_callbacks(runtime: Runtime, stages: PageStages, job: Job, name: str) -> JobState:
    """Stands for a start request that lasts as long as the spider, and has no lease of its own."""
    run, options = job.request.run, job.request.options
    request = QueuedRequest(Kind.START, run, options, START_URL, False, sequence=name)
    lasting = replace(job, lease=job.lease._replace(request=request, priority=1))
    return JobState(runtime, stages, lasting, None, permit_used=True)
