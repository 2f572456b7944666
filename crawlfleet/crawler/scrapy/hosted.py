"""A user's spider that takes jobs from the moment that it has opened until it closes."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy

from scrapy import signals
from scrapy.crawler import Crawler

from crawlfleet.crawler.job import Failed, describe_error
from crawlfleet.crawler.link.stages import PageStages
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.crawler.scrapy import hooks
from crawlfleet.crawler.scrapy.feeds import give_feeds_own_names
from crawlfleet.crawler.scrapy.job_state import JobState
from crawlfleet.crawler.scrapy.logs import count_only_own_messages
from crawlfleet.crawler.scrapy.open_spider import OpenSpider
from crawlfleet.crawler.scrapy.project import Project
from crawlfleet.crawler.scrapy.redis_key import has_redis_key
from crawlfleet.crawler.scrapy.runner import SpiderRunner
from crawlfleet.crawler.scrapy.settings import apply_project
from crawlfleet.crawler.scrapy.unapplied import warn_once
from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.jsonio import Record

logger = logging.getLogger(__name__)

# For this long, a spider that could not open fails its requests without another try.
_FAILURE_SECONDS = 5


class HostedSpider(ABC):
    """What `SpiderPool` keeps for a crawl's own spider, and for the long-lived one."""

    def __init__(self, runtime: Runtime, stages: PageStages, project: Project) -> None:
        self.runner: SpiderRunner | None = None
        """Set while the spider takes jobs."""
        self.failure: Failed | None = None
        self.decided = asyncio.Event()
        """It has opened, or it never will."""
        self.jobs: set[asyncio.Task[object]] = set()
        self.woken = asyncio.Event()
        self._runtime = runtime
        self._stages = stages
        self._project = project
        self._shutting_down = False
        self._is_open = False

    @abstractmethod
    async def live(self) -> None:
        """Open the spider, and return once it has closed. Raises what stops the crawler."""

    def shut_down(self) -> None:
        """The process is ending, and has handed back its leases."""
        self._shutting_down = True
        self.woken.set()

    async def abandon(self) -> None:
        """`live` has failed. Close the spider, if it is open, once the process ends."""
        self.decided.set()
        while not self._shutting_down:
            await asyncio.sleep(0.05)
        if self._is_open:
            await self._spider.close("shutdown")

    async def _open(
        self,
        arguments: Record,
        outside: JobState | None,
        *steps: Callable[[Crawler], None],
        fatal: bool,
    ) -> bool:
        """Whether it opened. With `fatal`, only the spider's own constructor may fail."""
        self._spider = OpenSpider(crawler := self._project.new_crawler(), self._closing)
        self._spider.on_opened += steps
        try:
            await self._spider.open(deepcopy(self._project.arguments | arguments), outside)
        except Exception as error:
            problem = f"the spider {self._project.spider.name} cannot start: "
            if self._project.launch.folder or (fatal and crawler.spider):
                raise UsageError(problem + repr(error)) from None
            logger.error("%s%r", problem, error)
            self.failure = Failed("spider_error", problem + describe_error(error))
            return False
        self._is_open = True
        count_only_own_messages(crawler)
        return True

    def _take_jobs(self) -> None:
        if not self._spider.closing:
            apply_project(self._runtime, self._spider.crawler.settings)
            self.runner = SpiderRunner(self._runtime, self._stages, self._spider.crawler)
            self.runner.track_downloads()
        self.decided.set()

    async def _fail_jobs(self) -> None:
        self.decided.set()
        for _ in range(_FAILURE_SECONDS * 10):
            if not self._shutting_down:
                await asyncio.sleep(0.1)

    async def _closing(self, reason: str) -> None:
        self.woken.set()
        if runner := self.runner:
            self.runner = None
            runner.wind_down(abandon=self._shutting_down)


class LongLivedSpider(HostedSpider):
    """Takes the plain URLs of every crawl, from the first of them until the process ends."""

    async def live(self) -> None:
        if not await self._open({}, None, give_feeds_own_names, fatal=True):
            return await self._fail_jobs()
        warn_if_idle_is_awaited(self._spider.crawler)
        self._take_jobs()
        while not self._shutting_down and not self._spider.closing:
            await self.woken.wait()
            self.woken.clear()
        return await self._spider.close("shutdown")


def warn_if_idle_is_awaited(crawler: Crawler) -> None:
    if hooks.has_receivers(crawler, signals.spider_idle) and not has_redis_key(crawler.spidercls):
        warn_once(
            "spider_idle is not sent to the spider that takes the plain URLs of every crawl; send "
            "a crawl with start or spider_args, to give it a spider of its own"
        )
