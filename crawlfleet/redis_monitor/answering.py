"""Answers one partition's jobs side by side, so that a long one holds up no others."""

import asyncio
import logging
import time
from collections import defaultdict, deque
from typing import NoReturn

from redis.exceptions import RedisError

from crawlfleet.frontier import outbox
from crawlfleet.frontier.nodes import Heartbeat
from crawlfleet.frontier.outbox import Job
from crawlfleet.frontier.replies import keep_reply
from crawlfleet.plugins.base import Context
from crawlfleet.plugins.registry import PLUGINS
from crawlfleet.streams.interfaces import Sink
from crawlfleet.utils.errors import monitor_failure
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.tasks import cancel_all

logger = logging.getLogger(__name__)

# Jobs that have been taken and not yet answered. Further ones wait in Redis.
MOST_HELD = 2000
AT_ONCE_OF_A_KIND = 8
_ECHOED = ("action", "appid", "uuid", "crawlid", "spiderid")

Subject = tuple[str, ...]
"""The kind of a job, and then what it is about. Jobs of one subject are answered in order."""


class Answerer:
    """Runs a task for each subject that has jobs. It sets `news` whenever it has more room."""

    def __init__(
        self, context: Context, sink: Sink, heartbeat: Heartbeat, news: asyncio.Event
    ) -> None:
        self._context = context
        self._sink = sink
        self._heartbeat = heartbeat
        self._news = news
        self._lapses_at: dict[str, float] = {}
        self._waiting: dict[Subject, deque[Job]] = {}
        self._slots: defaultdict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(AT_ONCE_OF_A_KIND)
        )
        self._tasks: set[asyncio.Task[None]] = set()
        self._error: BaseException | None = None

    @property
    def room(self) -> int:
        return MOST_HELD - len(self._lapses_at)

    def add(self, job: Job) -> None:
        """Take a job that has just been claimed."""
        held = job.id in self._lapses_at
        self._lapses_at[job.id] = time.monotonic() + outbox.CLAIM_SECONDS
        if held:
            return
        subject = _subject_of(job)
        if subject not in self._waiting:
            self._waiting[subject] = deque()
            self._tasks.add(task := asyncio.create_task(self._answer_all(subject)))
            task.add_done_callback(self._on_done)
        self._waiting[subject].append(job)

    def check(self) -> None:
        """Raise what a task has raised."""
        if self._error:
            raise self._error

    async def keep_claims(self, partition: int) -> NoReturn:
        """Keep the held jobs from being offered again. Cancelling this ends all the tasks."""
        try:
            while True:
                await asyncio.sleep(outbox.CLAIM_SECONDS / 4)
                now = time.monotonic()
                if ids := [name for name, lapse in self._lapses_at.items() if lapse > now]:
                    await outbox.renew_jobs(self._context.store, partition, ids)
                    for name in self._lapses_at.keys() & ids:
                        self._lapses_at[name] = now + outbox.CLAIM_SECONDS
        finally:
            await cancel_all(list(self._tasks))

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._error = error
            self._news.set()

    async def _answer_all(self, subject: Subject) -> None:
        jobs = self._waiting[subject]
        while jobs:
            job = jobs.popleft()
            async with self._slots[subject[0]]:
                # Once its claim has lapsed it is on offer again, and may have been answered.
                if time.monotonic() < self._lapses_at[job.id]:
                    reply = await self._reply_to(job)
                    await self._sink.event(reply)
                    await keep_reply(self._context.store, job.content["fields"], reply)
                    await outbox.finish_job(self._context.store, job)
            if not self.room:
                self._news.set()
            del self._lapses_at[job.id]
        del self._waiting[subject]

    async def _reply_to(self, job: Job) -> Record:
        self._heartbeat.count("total")
        try:
            plugin = PLUGINS[job.content["plugin"]]
            action = job.content["fields"].get("action", "")
            self._heartbeat.count("plugin", plugin.monitors[action])
            if plugin.name == "stats":
                await self._heartbeat.report()
            return await plugin.respond(job, self._context)
        except RedisError:
            raise
        except Exception as error:
            logger.exception("failed on a %s job", job.content["plugin"])
            self._heartbeat.count("fail")
            reply = {k: v for k, v in job.content["fields"].items() if k in _ECHOED}
            return reply | {"error": {"field": None, "message": monitor_failure(error)}}


def _subject_of(job: Job) -> Subject:
    """A crawl's replies and events belong together, and so do an app's other jobs of one kind."""
    plugin, fields = job.content["plugin"], job.content["fields"]
    if plugin in ("action", "crawl") and fields.get("crawlid"):
        return "crawl", fields["spiderid"], fields["appid"], fields["crawlid"]
    return plugin, fields["appid"]
