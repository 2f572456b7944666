"""Each gauge watches one budget, and says how many leases it lets the crawler have."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from typing import NoReturn, Protocol

from crawlfleet.crawler.budgets import machine
from crawlfleet.crawler.budgets.pages import PageMemory
from crawlfleet.streams.errors import KafkaUnavailable
from crawlfleet.streams.threads import Worker
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import wait_for_event

logger = logging.getLogger(__name__)

# What is saved while idle may be spent at once, so this bounds a burst.
SAVED_SECONDS = 0.5
STUCK_SECONDS = 5
MEMORY_NEAR = 0.8
LAG_BUSY_SECONDS = 1
LAG_IDLE_SECONDS = 10
LAG_ATTEMPTS = 10


class Gauge(Protocol):
    """Measures the use of one budget."""

    reason: str
    """Completes "held back by"."""

    def room(self, in_flight: int) -> int:
        """How many leases may be in flight now, given how many are."""


class RateGauge:
    """Keeps a growing `total` to `rate` a second on average: in debt, nothing is leased.

    The number of leases adapts as TCP's window does, so that debts, and pauses, stay short.
    """

    def __init__(self, reason: str, total: Callable[[], float], rate: float, most: int) -> None:
        self.reason = reason
        self._total, self._rate, self._most = total, rate, most
        self._last_total, self._last_time = total(), time.monotonic()
        self._credit = 0.0
        self._window = 1
        self._rest: tuple[float, float] | None = None

    def room(self, in_flight: int) -> int:
        total, now = self._total(), time.monotonic()
        used, earned = total - self._last_total, (now - self._last_time) * self._rate
        self._last_total, self._last_time = total, now
        before = self._credit
        self._credit = min(before + earned - used, SAVED_SECONDS * self._rate)
        if self._credit < 0:
            if before >= 0:
                self._window = math.ceil(self._window / 2)
            return 1 if self._is_stuck(in_flight, now) else 0
        self._rest = None
        if in_flight >= self._window * 0.75 and used < earned:
            self._window = min(math.ceil(self._window * 1.25), self._most)
        return self._window

    def _is_stuck(self, in_flight: int, now: float) -> bool:
        """Whether the debt grows with no lease in flight, and so would never be paid."""
        if in_flight or self._rest is None:
            self._rest = None if in_flight else (now, self._credit)
        elif now - self._rest[0] > STUCK_SECONDS and self._credit <= self._rest[1]:
            logger.warning("%s is less than an idle crawler uses; raise it", self.reason)
            return True
        return False


class MemoryGauge:
    """Never leaves less than one lease: memory that is not given back must not end the crawl."""

    def __init__(self, pages: PageMemory, most: int) -> None:
        self.reason = pages.reason
        self._pages, self._limit, self._most = pages, pages.limit, most

    def room(self, in_flight: int) -> int:
        used = machine.resident_bytes()
        self._pages.offer(int(self._limit * MEMORY_NEAR) - used)
        free = 1 - used / self._limit
        return max(1, min(self._most, int(self._most * free / (1 - MEMORY_NEAR))))


class LagGauge:
    """Leaves no room while the group is too far behind, nor before `watch` has first looked."""

    def __init__(self, settings: Settings, most: int) -> None:
        self.reason = (
            f"MAX_LAG ({settings.max_lag}): the consumer group {settings.lag_group!r} is further "
            "behind, or has never committed"
        )
        self._settings, self._most = settings, most
        self._waiting = True
        self._busy = asyncio.Event()

    def room(self, in_flight: int) -> int:
        if in_flight or self._waiting:
            self._busy.set()
        return 0 if self._waiting else self._most

    async def watch(self) -> NoReturn:
        # Importing kafka-python is slow, and `crawl` has no need of it.
        from crawlfleet.streams.lag import GroupLag

        lag, thread, failures = GroupLag(self._settings, self._settings.lag_group), Worker(), 0
        try:
            while True:
                try:
                    self._waiting = await thread.run(lag.read) > self._settings.max_lag
                    failures = 0
                except KafkaUnavailable as error:
                    failures += 1
                    if failures == LAG_ATTEMPTS:
                        # If Kafka is away, results cannot be sent, and that holds the crawler back.
                        self._waiting = False
                        logger.warning("crawling on without the lag of LAG_GROUP: %s", error)
                await asyncio.sleep(LAG_BUSY_SECONDS)
                await wait_for_event(self._busy, LAG_IDLE_SECONDS)
        finally:
            thread.run(lag.close)
            thread.stop()
