"""Blocking calls off the event loop, on threads that never hold up the process's exit.

`asyncio.to_thread` will not do: its threads are joined at exit, even if stuck on a frozen peer.
"""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Worker:
    """One daemon thread that runs calls in order."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        threading.Thread(target=self._serve, name="crawlfleet-worker", daemon=True).start()

    def run(self, call: Callable[[], T]) -> asyncio.Future[T]:
        """Cancelling the result abandons the call, which still runs to its end."""
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        self._calls.put((future, call))
        return asyncio.wrap_future(future)

    def stop(self) -> None:
        """End the thread after the calls that it already has."""
        self._calls.put(None)

    def _serve(self) -> None:
        for future, call in iter(self._calls.get, None):
            try:
                future.set_result(call())
            except Exception as error:
                future.set_exception(error)
            # The call may hold a large page, and the next one may be long in coming.
            del future, call


def in_thread(call: Callable[[], T]) -> asyncio.Future[T]:
    """Run one call on a thread of its own."""
    worker = Worker()
    result = worker.run(call)
    worker.stop()
    return result


async def briefly(cleanup: asyncio.Future[Any]) -> None:
    """Give a clean-up a second, and then go on whatever became of it."""
    try:
        await asyncio.wait([cleanup], timeout=1)
    finally:
        if not cleanup.cancel():
            cleanup.exception()
