"""One crawl on this machine: a private Redis, crawler processes, and the monitors' logic."""

import asyncio
import hashlib
import logging
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from crawlfleet.crawler.launch import Launch
from crawlfleet.frontier import open_spiders, upkeep
from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.awaited import awaited_by
from crawlfleet.frontier.crawls import Position
from crawlfleet.frontier.nodes import Awaited
from crawlfleet.frontier.options import Crawl
from crawlfleet.frontier.runs import Run, Totals, current_run, read_totals
from crawlfleet.frontier.store import Store, open_store
from crawlfleet.local import worker
from crawlfleet.local.forked_child import ForkableChild, can_fork
from crawlfleet.local.output_names import OutputName
from crawlfleet.local.private_folder import make_private
from crawlfleet.local.redis_server import RedisServer
from crawlfleet.local.supervisor import ChildFailed, Supervisor
from crawlfleet.plugins.base import Context
from crawlfleet.plugins.crawl import CrawlPlugin
from crawlfleet.plugins.retry import retry
from crawlfleet.redis_monitor.service import run_redis_monitor
from crawlfleet.streams.file_overflow import FileOverflow
from crawlfleet.streams.threads import in_thread
from crawlfleet.utils.config import as_environment
from crawlfleet.utils.errors import CrawlfleetError, InvalidRequest, UsageError
from crawlfleet.utils.jsonio import Record, encode
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import first_of, wait_for_event

logger = logging.getLogger(__name__)

_RESUMED = (
    "the crawl resumes with a new spider, whose pipelines, feeds and stats see only the rest of "
    "it; -o keeps every item, and so does a feed in JSON Lines without overwrite"
)
_GRACE_SECONDS = 1.2
# After the crawl's end, for the output to be written and closed.
_CLOSING_SECONDS = 30
_CHECK_SECONDS = 0.25
_FOR_EVER = 1e9

Show = Callable[[Totals, list[Awaited]], None]


class _EndSignal:
    """The monitor's sink. Its only events are those that end the crawl."""

    def __init__(self) -> None:
        self.seen = asyncio.Event()

    async def event(self, record: Record) -> None:
        self.seen.set()

    page = event


class LocalCrawl:
    """Call `start`, then `run`, and `stop` however those end.

    With `keep`, `directory` outlives the process, and the same requests resume the crawl.
    """

    def __init__(
        self,
        settings: Settings,
        directory: Path,
        output: OutputName,
        spider: Launch | None,
        *,
        keep: bool,
        follows_links: bool,
        renders: bool = False,
    ) -> None:
        self.was_complete = False
        """The crawl had finished before `run`, and the requests added nothing."""
        self.shows_failures = True
        """The crawlers name their first failures on standard error."""
        self._follows_links = follows_links
        self._renders = renders
        self._directory = directory
        self.output = output.output(directory, durable=keep)
        self._spider = spider
        self._keep = keep
        self._grace = _GRACE_SECONDS
        self.close_reason: str | None = None
        """Why the spider closed before the crawl's end, if it did."""
        self._redis = RedisServer(directory / "redis", persist=keep)
        self._settings = settings
        self._supervisor = Supervisor()
        self._worker_count = 0
        self._workers: list[ForkableChild] = []

    def start(self, workers: int) -> None:
        """Start Redis, and prepare that many crawler processes. Call it before any event loop."""
        make_private(self._directory, "redis", "overflow")
        self._redis.start()
        own: dict[str, object] = {"redis_url": self._redis.url, "lag_group": ""}
        own |= dict.fromkeys(("retention_seconds", "remember_seconds"), _FOR_EVER)
        self._settings = self._settings.model_copy(update=own)
        self._worker_count = workers
        self._workers = [self._worker() for _ in range(workers)]
        # A user's spider has been imported here, and may hold what a copy cannot share.
        if not self._spider and can_fork():
            for child in self._workers:
                child.fork(partial(worker.main, *self._worker_arguments()))

    async def run(
        self,
        crawl: Crawl,
        requests: Iterator[Record],
        show: Show,
        on_retry: Callable[[Record], None] | None = None,
    ) -> None:
        """Crawl from valid `requests` to the end, calling `show` first, last and in between.

        With `on_retry`, the stored crawl's failures are queued again first, and it gets the reply.
        """
        await first_of(self._crawl(crawl, requests, show, on_retry), self._supervise())
        self._grace = _CLOSING_SECONDS

    def stop(self) -> None:
        try:
            # As in Scrapy, pipelines and feeds take the time that they need, until a second Ctrl-C.
            self._supervisor.stop(_FOR_EVER if self._spider else self._grace)
        finally:
            # The supervisor does not know those that were forked but never launched.
            for child in self._workers:
                child.finish(0)
            self._redis.stop()
            self.output.close()

    async def _crawl(
        self,
        crawl: Crawl,
        requests: Iterator[Record],
        show: Show,
        on_retry: Callable[[Record], None] | None,
    ) -> None:
        settings, end = self._settings, _EndSignal()
        async with open_store(settings.redis_url) as store:
            overflow = FileOverflow(self._directory / "overflow", durable=self._keep)
            admission = Admission(store, settings, overflow)
            if on_retry:
                on_retry(await self._retry(crawl, store, admission))
            run = await current_run(store, crawl)
            self.output.claim(crawl.key, new_crawl=run is None)
            await upkeep.reclaim(store, 0, settings.lease_seconds, everything=True)
            if run and self._spider:
                await open_spiders.review_open(store, run.id, restart=True)
                if not run.closed:
                    logger.warning(_RESUMED)
            show(await read_totals(store, run.id if run else None), [])
            self._supervisor.start(*self._workers)
            feeding = asyncio.create_task(self._feed(crawl, run, requests, store, admission))

            async def watch() -> None:
                while True:
                    await wait_for_event(end.seen, _CHECK_SECONDS)
                    fed = feeding.done() and feeding.result() is None
                    run = await current_run(store, crawl)
                    ended = fed and (run is None or bool(run.closed))
                    if run and self._spider:
                        spiders = await open_spiders.review_open(store, run.id)
                        self.close_reason = spiders.get("close_reason")
                        ended = "open_until" not in spiders and (ended or bool(self.close_reason))
                    totals = await read_totals(store, run.id if run else None)
                    show(totals, await awaited_by(store, run) if run and not run.closed else [])
                    if ended:
                        await self.output.finish(has_pages=totals.crawled + totals.items > 0)
                        return

            try:
                await first_of(watch(), run_redis_monitor(settings, store, end), admission.drain())
            finally:
                feeding.cancel()

    async def _retry(self, crawl: Crawl, store: Store, admission: Admission) -> Record:
        if await current_run(store, crawl) is None:
            raise CrawlfleetError(
                f"{self._directory} holds no such crawl; give the --spider, and the appid and "
                "crawlid in --request, that it was made with"
            )
        # Every command is a new retry, whatever the clock says: so the source's name is random.
        position = Position(secrets.token_hex(6), 0, 0, "crawl")
        try:
            reply = await retry(store, admission, crawl, position)
        except InvalidRequest as error:
            raise CrawlfleetError(error.message) from None
        assert reply is not None
        return reply

    async def _feed(
        self,
        crawl: Crawl,
        run: Run | None,
        requests: Iterator[Record],
        store: Store,
        admission: Admission,
    ) -> None:
        context, count = Context(self._settings, store), 0
        plugin = CrawlPlugin(crawl.spiderid) if self._follows_links else CrawlPlugin()
        # An incremental crawl that has finished starts its next pass; any other goes on.
        next_pass = run.number + bool(run.closed) if run else 1
        batch = {"id": "crawl", "last": False}
        # In a thread, since the requests may come from a slow pipe.
        while request := await in_thread(partial(next, requests, None)):
            count += 1
            incremental = request.get("incremental") or request.get("recrawl")
            # Named by its content, so that a resumed crawl knows which requests it already has.
            named = encode([count, request, next_pass if incremental else 0])
            position = Position(hashlib.blake2b(named, digest_size=12).hexdigest(), 0, 0, "crawl")
            await plugin.handle(request | {"batch": batch}, position, context, admission)
        before, run = run, await current_run(store, crawl)
        if run and before and before.closed:
            self.was_complete = run.state == "finished" and (run.id, run.opens) == (
                before.id,
                before.opens,
            )
        if run and not run.closed:
            last = {**crawl.ids, "urls": [], "batch": batch | {"last": True}}
            await plugin.handle(
                last, Position("end", time.time_ns() // 1000_000, 0, "crawl"), context, admission
            )

    async def _supervise(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            if self._redis.poll() is not None:
                raise CrawlfleetError(self._redis.obituary())
            try:
                self._supervisor.check()
            except ChildFailed as failure:
                if failure.code == worker.READER_GONE:
                    raise BrokenPipeError from None
                if failure.code == UsageError.exit_code:
                    raise UsageError("the crawl cannot start; see above") from None
                raise

    def _worker_arguments(self) -> list[str]:
        spider = self._spider.encode() if self._spider else ""
        arguments = [str(self._directory), str(self.output.sink_path or ""), spider]
        arguments += ["render"] * self._renders
        arguments += ["silent"] * (not self.shows_failures)
        return arguments + ["durable"] * self._keep + ["sole"] * (self._worker_count == 1)

    def _worker(self) -> ForkableChild:
        return ForkableChild(
            "crawler",
            [sys.executable, "-P", "-m", worker.__name__, *self._worker_arguments()],
            env=as_environment(self._settings),
            inherit_stdout=True,
            fatal_codes=[worker.FAILED, worker.READER_GONE, UsageError.exit_code],
        )
