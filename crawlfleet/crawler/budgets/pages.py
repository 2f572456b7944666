"""Counts the memory of pages, from their first byte until their leases are settled.

A body that has been received waits, as it came, until there is room for all that will be made of
it. It asks only once, and while it holds nothing, so pages never wait for each other in a circle.
"""

import asyncio
import gc
from collections.abc import Hashable
from dataclasses import replace

from crawlfleet.crawler.budgets import machine
from crawlfleet.crawler.budgets.byte_semaphore import ByteSemaphore
from crawlfleet.crawler.fetch.transport import header_values
from crawlfleet.net.client import Reply
from crawlfleet.net.large_body import LARGE_BYTES, Allowance
from crawlfleet.utils.settings import MIB, Settings
from crawlfleet.web.compression import decompress, known_codings

# For each byte of a body: itself, its text at up to four bytes a character, its record as JSON,
# and the copies made on the way to a file or to Kafka. A user's spider builds a DOM as well.
LINK_SPIDER_COPIES = 16
OWN_SPIDER_COPIES = 24
# CONCURRENCY alone bounds the pages up to this size.
UNCOUNTED_BYTES = 64 * 1024
# Pages up to this size are inflated in the event loop, and do not queue behind larger ones.
MEDIUM_BYTES = MIB
# Shares of MEMORY_MB. The rest is for the program, its caches and the uncounted pages.
RECEIVED_SHARE, MEDIUM_SHARE, LARGE_SHARE = 0.1, 0.15, 0.5
PATIENCE_SECONDS = 2


class PageMemory:
    """Gives out room for pages. `received` is for the HTTP client."""

    def __init__(self, settings: Settings, *, follows_links: bool) -> None:
        self.limit = settings.memory_mb * MIB if settings.memory_mb else machine.memory_bytes() // 2
        self.reason = f"MEMORY_MB ({self.limit // MIB})"
        self.received = Allowance(int(self.limit * RECEIVED_SHARE))
        self._medium = ByteSemaphore(int(self.limit * MEDIUM_SHARE))
        self._large = ByteSemaphore(int(self.limit * LARGE_SHARE))
        self._copies = LINK_SPIDER_COPIES if follows_links else OWN_SPIDER_COPIES
        self._held: dict[Hashable, tuple[ByteSemaphore, int]] = {}
        self._uncollected = 0

    @property
    def taken(self) -> int:
        return self._medium.taken + self._large.taken

    @property
    def has_waiters(self) -> bool:
        return self._medium.has_waiters or self._large.has_waiters

    async def load(
        self, reply: Reply, max_bytes: int, holder: Hashable | None, *, inflate: bool = True
    ) -> Reply:
        """The reply with its whole body, inflated, once there is room. Then `release` the holder.

        A download that another page is waiting for must have no `holder`, and never waits.
        """
        codings, large = header_values(reply, b"content-encoding"), reply.large_body
        codings = known_codings(codings) if codings and inflate else []
        size = large.size if large else len(reply.body)
        if not codings and not large:
            if size > UNCOUNTED_BYTES:
                await self._take(holder, size)
            return reply
        if codings and size <= LARGE_BYTES:
            body, cut = decompress(reply.body, codings, min(max_bytes, MEDIUM_BYTES))
            if not cut and self._try_take(holder, len(body)):
                return replace(reply, body=body)
            size = max_bytes if cut else len(body)
            del body
        elif codings:
            size = max_bytes

        def read() -> tuple[bytes, bool]:
            body = large.read() if large else reply.body
            return decompress(body, codings, max_bytes) if codings else (body, False)

        try:
            await self._take(holder, size)
            body, cut = read() if size <= MEDIUM_BYTES else await asyncio.to_thread(read)
        finally:
            if large:
                large.close()
        self._shrink(holder, len(body))
        return replace(reply, body=body, truncated=reply.truncated or cut, large_body=None)

    def release(self, holder: Hashable) -> None:
        if held := self._held.pop(holder, None):
            # On the loop's next turn, the task that worked on the page has let go of it.
            asyncio.get_running_loop().call_soon(self._give_back, *held)

    def offer(self, free: int) -> None:
        """The process has this many bytes to spare, whatever is counted here.

        Pages that wait for something slow hold less than was set aside for them, and must not
        stop all others.
        """
        for semaphore in (self._medium, self._large):
            semaphore.overdraw(free, PATIENCE_SECONDS)

    def _semaphore_for(self, size: int) -> ByteSemaphore:
        return self._medium if size <= MEDIUM_BYTES else self._large

    def _try_take(self, holder: Hashable | None, size: int) -> bool:
        if holder is None or size <= UNCOUNTED_BYTES:
            return True
        semaphore, count = self._semaphore_for(size), size * self._copies
        if taken := semaphore.try_take(count):
            self._held[holder] = semaphore, count
        return taken

    async def _take(self, holder: Hashable | None, size: int) -> None:
        if not self._try_take(holder, size):
            semaphore, count = self._semaphore_for(size), size * self._copies
            await semaphore.take(count)
            self._held[holder] = semaphore, count

    def _shrink(self, holder: Hashable | None, size: int) -> None:
        """A compressed body was taken to be as large as it may be, until it was inflated."""
        if holder in self._held:
            semaphore, count = self._held[holder]
            kept = min(count, size * self._copies)
            self._held[holder] = semaphore, kept
            semaphore.give_back(count - kept)

    def _give_back(self, semaphore: ByteSemaphore, count: int) -> None:
        self._uncollected += count
        if self._uncollected > self.limit // 5:
            self._uncollected = 0
            # A response and its selector refer to each other, and Python's collector counts
            # objects, not bytes.
            if machine.resident_bytes() > self.limit // 2:
                gc.collect()
        semaphore.give_back(count)
