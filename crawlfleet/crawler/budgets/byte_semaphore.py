"""A semaphore that counts bytes."""

import asyncio
import time
from collections import deque


class ByteSemaphore:
    """Serves its callers in order. One that wants more than the limit is served alone."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.taken = 0
        self._waiters: deque[tuple[int, asyncio.Future[None]]] = deque()
        self._served_at = 0.0

    @property
    def has_waiters(self) -> bool:
        return bool(self._waiters)

    def try_take(self, count: int) -> bool:
        if self._waiters or not self._fits(count):
            return False
        self.taken += count
        return True

    async def take(self, count: int) -> None:
        if self.try_take(count):
            return
        if not self._waiters:
            self._served_at = time.monotonic()
        turn = asyncio.get_running_loop().create_future()
        self._waiters.append((count, turn))
        try:
            await turn
        except asyncio.CancelledError:
            self.give_back(0 if turn.cancelled() else count)
            raise

    def give_back(self, count: int) -> None:
        self.taken -= count
        while self._waiters and (
            self._waiters[0][1].cancelled() or self._fits(self._waiters[0][0])
        ):
            self._serve_first()

    def overdraw(self, most: int, patience: float) -> None:
        """Serve the first waiter beyond the limit, if none was served for `patience` seconds."""
        overdue = time.monotonic() - self._served_at >= patience
        if self._waiters and overdue and self._waiters[0][0] <= most:
            self._serve_first()

    def _fits(self, count: int) -> bool:
        return not self.taken or self.taken + count <= self.limit

    def _serve_first(self) -> None:
        count, turn = self._waiters.popleft()
        if not turn.cancelled():
            self.taken += count
            self._served_at = time.monotonic()
            turn.set_result(None)
