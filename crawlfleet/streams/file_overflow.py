"""Requests that a full frontier refused, kept as one file per batch."""

import asyncio
import heapq
import os
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

import psutil

from crawlfleet.streams.errors import output_error
from crawlfleet.streams.threads import in_thread
from crawlfleet.utils.disk import make_folder, sync_folder

POLL_SECONDS = 0.2


class FileOverflow:
    """An `Overflow` that any number of processes fill and one drains. Any of them may be killed."""

    def __init__(self, directory: Path, *, durable: bool = False) -> None:
        self._directory = directory
        self._durable = durable

    async def put(self, batch: bytes) -> None:
        """Raises OutputError, on a full disk for one."""
        name = f"{time.time_ns():020}-{uuid.uuid4().hex}"
        await in_thread(partial(self._store, name, batch))

    async def drain(self, handle: Callable[[bytes], Awaitable[None]]) -> NoReturn:
        await in_thread(self._remove_abandoned)
        while True:
            paths = await in_thread(self._oldest)
            for path in paths:
                await handle(await in_thread(path.read_bytes))
                await in_thread(path.unlink)
            if not paths:
                await asyncio.sleep(POLL_SECONDS)

    def _store(self, name: str, batch: bytes) -> None:
        # A batch gets its name only once it is whole.
        draft = self._directory / f"{os.getpid()}.{name}.draft"
        try:
            make_folder(self._directory)
            with draft.open("wb") as file:
                file.write(batch)
                if self._durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.rename(self._directory / f"{name}.batch")
            if self._durable:
                sync_folder(self._directory)
        except OSError as error:
            with suppress(OSError):
                draft.unlink()
            raise output_error(f"waiting requests to {self._directory}", error) from None

    def _oldest(self) -> list[Path]:
        try:
            with os.scandir(self._directory) as entries:
                names = (entry.name for entry in entries if entry.name.endswith(".batch"))
                return [self._directory / name for name in heapq.nsmallest(10_000, names)]
        except FileNotFoundError:
            return []

    def _remove_abandoned(self) -> None:
        for draft in self._directory.glob("[0-9]*.draft"):
            if not psutil.pid_exists(int(draft.name.partition(".")[0])):
                draft.unlink(missing_ok=True)
