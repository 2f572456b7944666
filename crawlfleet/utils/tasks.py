"""Runs a service's loops together, and a service until it is told to stop."""

import asyncio
import contextlib
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")


async def first_of(*coroutines: Coroutine[Any, Any, T]) -> T:
    """The result or error of the first to end, once the others have been cancelled."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        await cancel_all(tasks)


async def outlive(task: "asyncio.Future[T]") -> T:
    """Wait for a task that must go on when the waiter is cancelled."""
    return await asyncio.shield(task)


async def cancel_all(tasks: "list[asyncio.Task[Any]]") -> None:
    pending = set(tasks)
    # A library that is timing out at the same moment may swallow one cancellation.
    while pending := {task for task in pending if task.cancel()}:
        await asyncio.wait(pending, timeout=3)


async def wait_for_event(event: asyncio.Event, seconds: float) -> None:
    """Wait until it is set or the time is up, and clear it."""
    if not event.is_set():
        timer = asyncio.get_running_loop().call_later(seconds, event.set)
        try:
            await event.wait()
        finally:
            timer.cancel()
    event.clear()


def run_until_signal(main: Coroutine[Any, Any, None]) -> bool:
    """Whether `main` ran to its end. SIGTERM cancels it; so does SIGINT, which then raises."""

    async def guarded() -> None:
        task = asyncio.current_task()
        assert task
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        await main

    with contextlib.suppress(asyncio.CancelledError):
        uvloop.run(guarded())
        return True
    return False
