"""Pages and events, as JSON Lines in one file or on standard output."""

import asyncio
import time
from functools import partial
from pathlib import Path
from typing import Self

from crawlfleet.streams.held_output import HeldOutput
from crawlfleet.streams.line_file import LineFile
from crawlfleet.streams.shared_file import SharedFile
from crawlfleet.streams.threads import Worker, briefly
from crawlfleet.utils.jsonio import Record, encode_page


class FileSink:
    """A `Sink` for any number of processes that name the same output and the same lock file.

    `path` None is standard output. Entering and writing raise OutputError, and writing raises
    BrokenPipeError once a pipe's reader has gone. With `durable`, a write waits for the disk.
    Only standard output gets the pages that have `duplicate_of`.
    """

    _file_type: type[SharedFile] = LineFile

    def __init__(self, path: Path | None, lock: Path, *, durable: bool = False) -> None:
        file = self._file_type(path, lock, durable=durable)
        self._file = HeldOutput(file, path, lock, durable=durable)
        self._keeps_duplicates = path is None
        self._has_page = False
        self._waiting: list[tuple[bytes, asyncio.Future[None]]] = []
        self._writing: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        self._worker = Worker()
        try:
            await self._worker.run(self._file.open)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._writing:
            self._writing.cancel()
        # Queued behind a write that has begun, which so gets time to end its line.
        closed = self._worker.run(self._file.close)
        self._worker.stop()
        await briefly(closed)

    async def page(self, record: Record) -> None:
        if self._keeps_duplicates or not record.get("duplicate_of"):
            self._has_page = True
            await self._write(record)

    async def event(self, record: Record) -> None:
        await self._write(record | {"server_time": int(time.time())})

    async def replace_old_output(self) -> None:
        """Do what the first page would have done."""
        await self._worker.run(partial(self._file.append, b"", has_page=True))

    async def _write(self, record: Record) -> None:
        written = asyncio.get_running_loop().create_future()
        self._waiting.append((encode_page(record), written))
        if self._writing is None:
            self._writing = asyncio.create_task(self._write_waiting())
        await written

    async def _write_waiting(self) -> None:
        """Lines that arrive during one write make up the next."""
        while self._waiting:
            batch, self._waiting = self._waiting, []
            waiters, failure = [written for _, written in batch], None
            try:
                lines = b"\n".join([*(line for line, _ in batch), b""])
                del batch
                await self._worker.run(partial(self._file.append, lines, has_page=self._has_page))
            except Exception as error:
                failure = error
            for written in waiters:
                if written.cancelled():
                    continue
                if failure:
                    written.set_exception(failure)
                else:
                    written.set_result(None)
        self._writing = None
