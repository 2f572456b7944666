"""The spiders that a crawler process has open, and which of them takes each job."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Hashable
from typing import Any

from crawlfleet.crawler.config import Headers
from crawlfleet.crawler.job import Again, Failed, Job, Outcome
from crawlfleet.crawler.link.stages import PageStages
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.crawler.scrapy import hooks
from crawlfleet.crawler.scrapy.hosted import HostedSpider, LongLivedSpider
from crawlfleet.crawler.scrapy.own_spider import OwnSpider
from crawlfleet.crawler.scrapy.project import Project
from crawlfleet.crawler.scrapy.redis_key import has_redis_key, watch_key
from crawlfleet.crawler.scrapy.runner import SpiderRunner
from crawlfleet.frontier import open_spiders, wakeups
from crawlfleet.utils import jsonio
from crawlfleet.utils.tasks import first_of, outlive

logger = logging.getLogger(__name__)

# A job gives its lease back after this long, since the opening spider may need its permit.
_OPENING_SECONDS = 2
_AGAIN_SECONDS = 1
_WARNING_SECONDS = 60


class SpiderPool:
    """Opens a spider for each crawl that is to have its own, and one for all the others.

    `long_lived` is the runner of a spider that the add-on's `scrapy crawl` has already opened.
    """

    def __init__(
        self,
        runtime: Runtime,
        stages: PageStages,
        project: Project,
        long_lived: SpiderRunner | None = None,
    ) -> None:
        self._runtime = runtime
        self._stages = stages
        self._project = project
        self._given = long_lived
        self._open: dict[Hashable, HostedSpider] = {}
        self._lives: set[asyncio.Task[None]] = set()
        self._runners: dict[asyncio.Task[Any] | None, SpiderRunner] = {}
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._warned_at = -float(_WARNING_SECONDS)

    async def watch(self) -> None:
        """Returns when the long-lived spider has closed itself. Raises what stops the crawler."""
        channel = open_spiders.channel(self._project.spider.name)
        listening = wakeups.listen(self._runtime.store, channel, self._wake)
        reads_key = has_redis_key(self._project.spider) and not self._project.launch.folder
        await first_of(outlive(self._ended), listening, *([self._watch_key()] if reads_key else []))

    async def close(self) -> None:
        """Close every spider, and wait for their pipelines and feeds."""
        for spider in self._open.values():
            spider.shut_down()
        if self._lives:
            await asyncio.wait(self._lives)

    async def prepare(self, job: Job) -> Outcome | None:
        """Choose the spider for the calling task's job. An outcome says that none can take it."""
        key, task = self._key(job), asyncio.current_task()
        assert task
        if key is None and self._given:
            runner = self._given
        else:
            if not (spider := self._open.get(key) or self._start(key, job)):
                return Again(_AGAIN_SECONDS)
            if not spider.decided.is_set():
                policy = dict(self._runtime.leases.client.policy)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(spider.decided.wait(), _OPENING_SECONDS)
                if policy != self._runtime.leases.client.policy:
                    # The spider has set itself limits that this lease knew nothing of.
                    return Again()
            if not spider.runner:
                return spider.failure or Again(_AGAIN_SECONDS if spider.decided.is_set() else 0.2)
            runner = spider.runner
            spider.jobs.add(task)
            task.add_done_callback(spider.jobs.discard)
        self._runners[task] = runner
        task.add_done_callback(self._runners.pop)
        return None

    async def run(self, job: Job, headers: Headers) -> Outcome:
        return await self._runners[asyncio.current_task()].run(job, headers)

    async def proxy_for_robots(self, job: Job) -> str:
        return await self._runners[asyncio.current_task()].proxy_for_robots(job)

    async def call_errback(self, job: Job, failed: Failed) -> None:
        if runner := self._runners.get(asyncio.current_task()):
            await runner.call_errback(job, failed)

    def conclude(self, job: Job, outcome: Outcome) -> int:
        runner = self._runners.get(asyncio.current_task())
        return runner.conclude(job, outcome) if runner else 0

    async def _watch_key(self) -> None:
        """A scrapy-redis spider opens at once, since only it knows its key."""
        if not (runner := self._given):
            spider = self._open.get(None) or self._keep(
                None, LongLivedSpider(self._runtime, self._stages, self._project)
            )
            await spider.decided.wait()
            runner = spider.runner
        if runner:
            await watch_key(self._runtime, runner.spider)
            hooks.close_soon(runner.spider.crawler.engine, "finished")
        await outlive(self._ended)

    def _key(self, job: Job) -> Hashable:
        """None for the long-lived spider. Under `crawl` there is one crawl, which has its own."""
        options = job.options
        if options.own_spider or self._project.launch.folder:
            arguments = options.spider_args
            return job.request.run, jsonio.encode(sorted(arguments.items())) if arguments else b""
        return None

    def _start(self, key: Hashable, job: Job) -> HostedSpider | None:
        parts = self._runtime, self._stages, self._project
        spider: HostedSpider
        if key is None:
            spider = LongLivedSpider(*parts)
        elif self._has_room(job):
            spider = OwnSpider(*parts, job, first=not self._open)
        else:
            return None
        return self._keep(key, spider)

    def _keep(self, key: Hashable, spider: HostedSpider) -> HostedSpider:
        self._open[key] = spider
        self._lives.add(life := asyncio.create_task(self._live(key, spider)))
        life.add_done_callback(self._lives.discard)
        return spider

    def _has_room(self, job: Job) -> bool:
        own = [spider for spider in self._open.values() if isinstance(spider, OwnSpider)]
        if len(own) < self._runtime.settings.max_open_spiders:
            return True
        now = time.monotonic()
        for spider in own:
            spider.crowded_until = now + 3 * _AGAIN_SECONDS
        if now - self._warned_at >= _WARNING_SECONDS:
            self._warned_at = now
            logger.warning(
                "the crawl %r waits, since this crawler has %d spiders open; raise "
                "MAX_OPEN_SPIDERS or run more crawlers",
                *(job.config.crawl.crawlid, len(own)),
            )
        return False

    async def _live(self, key: Hashable, spider: HostedSpider) -> None:
        try:
            await spider.live()
            if key is None and not spider.failure and not self._ended.done():
                self._ended.set_result(None)
        except Exception as error:
            if not self._ended.done():
                self._ended.set_exception(error)
            await spider.abandon()
        else:
            del self._open[key]

    def _wake(self, _: int) -> None:
        for spider in self._open.values():
            spider.woken.set()
