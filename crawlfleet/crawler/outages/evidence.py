"""Whether a site, or a way out to the network, was working when a request to it failed."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

_POLL_SECONDS = 0.02


@dataclass(slots=True)
class Evidence:
    """Times are when a request was sent, on this process's monotonic clock."""

    answered_at: float = -math.inf
    failed_check_at: float = -math.inf
    checking: asyncio.Lock | None = None

    @property
    def last_check_failed(self) -> bool:
        return self.failed_check_at > self.answered_at

    def note_answer(self, sent_at: float) -> None:
        self.answered_at = max(self.answered_at, sent_at)

    async def failed_since(
        self, since: float, wait_seconds: float, check_fails: Callable[[], Awaitable[bool]]
    ) -> bool:
        """Whether nothing that was sent from `since` on has been answered, not even a check.

        While answers are coming, the next is waited for, since that spares the check. Failures
        that come together share one check.
        """
        while self.answered_at < since and time.monotonic() < self.answered_at + wait_seconds:
            await asyncio.sleep(_POLL_SECONDS)
        if self.answered_at >= since:
            return False
        self.checking = self.checking or asyncio.Lock()
        async with self.checking:
            if max(self.answered_at, self.failed_check_at) < since:
                started = time.monotonic()
                if await check_fails():
                    self.failed_check_at = started
        return self.failed_check_at >= since and self.last_check_failed


@dataclass(slots=True)
class Route(Evidence):
    """One way out to the network: a proxy, or none."""

    failures_in_a_row: int = 0
