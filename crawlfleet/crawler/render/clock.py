"""The time limit of one page, and whether the page is waiting for the network."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class PageClock:
    """Counts a page's open requests, and stands still while one of them waits for a permit."""

    def __init__(self, seconds: float) -> None:
        self.events = 0
        """Grows whenever something has happened on the network."""
        self.idle = asyncio.Event()
        self.idle.set()
        self._deadline = time.monotonic() + seconds
        self._open = self._waiting = 0
        self._paused_at = 0.0

    @property
    def seconds_left(self) -> float:
        return self._deadline - (self._paused_at if self._waiting else time.monotonic())

    def extend(self, seconds: float) -> None:
        self._deadline += seconds

    @contextmanager
    def request(self) -> Iterator[None]:
        self._open += 1
        self.idle.clear()
        try:
            yield
        finally:
            self._open -= 1
            self.events += 1
            if not self._open:
                self.idle.set()

    @contextmanager
    def paused(self) -> Iterator[Callable[[], None]]:
        """Stop the clock until the function is called, or the block ends."""
        resumed = False

        def resume() -> None:
            nonlocal resumed
            if not resumed:
                resumed = True
                self._waiting -= 1
                if not self._waiting:
                    self._deadline += time.monotonic() - self._paused_at

        if not self._waiting:
            self._paused_at = time.monotonic()
        self._waiting += 1
        try:
            yield resume
        finally:
            resume()

    async def limit(self, work: Awaitable[T]) -> T:
        """The result of `work`, or TimeoutError once the page's time is up."""
        task = asyncio.ensure_future(work)
        try:
            while (seconds := self.seconds_left) > 0:
                if (await asyncio.wait([task], timeout=max(seconds, 0.05)))[0]:
                    return task.result()
            raise TimeoutError
        finally:
            task.cancel()
