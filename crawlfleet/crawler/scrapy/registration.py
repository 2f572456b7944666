"""Keeps a crawl from finishing while this process has a spider open for it."""

import asyncio
import contextlib
import secrets
import threading
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from crawlfleet.crawler.runtime import Runtime
from crawlfleet.frontier import calls
from crawlfleet.frontier.call_types import SpiderOrders
from crawlfleet.frontier.store import Store, open_store

T = TypeVar("T")

# How long a process that is ending waits for Redis.
_HURRIED_SECONDS = 2


class Registration:
    """An open spider's entry in Redis. It lapses after LEASE_SECONDS unless it is renewed."""

    def __init__(self, runtime: Runtime, run: str) -> None:
        node = runtime.heartbeat.node
        self.name = f"process {node.pid} on {node.host} ({secrets.token_hex(4)})"
        self.counts = {"items": 0, "pages": 0, "errors": 0}
        self.idle_options: int | None = None
        self.idle: tuple[str, str] | None = None
        """The mark at which the spider let the crawl end, and its reason."""
        self.notes: dict[str, str] = {}
        """For the crawl's summary, each with its example. They are sent on leaving."""
        self.hurried = False
        """The process is ending, and must not wait long for a Redis that is away."""
        self._runtime = runtime
        self._run = run
        self._renew_seconds = runtime.settings.lease_seconds / 3
        self._sent_at = 0.0
        self._leaving = threading.Event()
        self._thread: threading.Thread | None = None

    async def report(self, *, leaving: bool = False, failed: bool = False) -> SpiderOrders:
        sending = self._send(self._runtime.store, leaving, failed)
        return await self.unless_hurried(sending) or {"counts": {}}

    async def unless_hurried(self, call: Coroutine[Any, Any, T]) -> T | None:
        """The result of a call to Redis; None if the process is ending and Redis is silent."""
        task = asyncio.create_task(call)
        try:
            while (await asyncio.wait([task], timeout=_HURRIED_SECONDS))[1]:
                if self.hurried:
                    return None
            return task.result()
        finally:
            task.cancel()

    def renew_from_thread(self) -> None:
        """Renew whenever the event loop does not: pipelines often block it to open or close."""

        async def renew() -> None:
            async with open_store(self._runtime.settings.redis_url) as store:
                await self._send(store, False, False)

        def run() -> None:
            while not self._leaving.wait(self._renew_seconds / 2):
                if time.monotonic() - self._sent_at < self._renew_seconds:
                    continue
                # A renewal that fails is made good by the next, or the entry lapses.
                with contextlib.suppress(Exception):
                    asyncio.run(asyncio.wait_for(renew(), self._renew_seconds))

        self._thread = threading.Thread(target=run, daemon=True)
        self._thread.start()

    async def leave(self, *, failed: bool) -> None:
        self._leaving.set()
        if self._thread:
            await asyncio.to_thread(self._thread.join, _HURRIED_SECONDS if self.hurried else None)
        await self.report(leaving=True, failed=failed)

    async def _send(self, store: Store, leaving: bool, failed: bool) -> SpiderOrders:
        self._sent_at = time.monotonic()
        mark, reason = self.idle or (None, None)
        return await calls.report_spider(
            store,
            store.home_of(self._run),
            run=self._run,
            name=self.name,
            lapse_ms=int(self._runtime.settings.lease_seconds * 1000),
            counts=self.counts,
            idle_options=self.idle_options,
            idle=mark,
            reason=reason,
            notes=self.notes if leaving else {},
            leaving=leaving,
            failed=failed,
        )
