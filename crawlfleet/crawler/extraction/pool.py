"""Starts extraction processes when they are needed, and gives each one page at a time."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress

import orjson

from crawlfleet.crawler.extraction.messages import LENGTH, framed
from crawlfleet.utils.settings import MIB, Settings
from crawlfleet.web.content.model import Extracted, ExtractionError, Source, Wanted

# A page that takes longer than this stops holding up the others: it keeps its process, and another
# is started. That is done for only a few at once, since each process needs memory.
SLOW_SECONDS = 1
MOST_SLOW_PAGES = 2
IDLE_SECONDS = 60
PROCESS_BYTES = 2048 * MIB
# The limit is on CPU time. A process that gets none is given up after this many times as long.
PATIENCE = 10
START_SECONDS = 30


class ExtractionPool:
    """Extracts pages outside the crawler's process, within `EXTRACT_SECONDS` each."""

    def __init__(self, settings: Settings) -> None:
        self._seconds = settings.extract_seconds
        self._places = asyncio.Semaphore(settings.extract_processes)
        self._slow_pages = 0
        self._idle: dict[Process, asyncio.TimerHandle] = {}
        self._processes: set[Process] = set()

    async def extract(self, body: bytes, source: Source, wanted: Wanted) -> Extracted:
        """Raises ExtractionError."""
        is_slow = False

        def make_way() -> None:
            nonlocal is_slow
            if self._slow_pages < MOST_SLOW_PAGES:
                is_slow = True
                self._slow_pages += 1
                self._places.release()

        await self._places.acquire()
        timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, make_way)
        try:
            answer = orjson.loads(await self._ask(framed(orjson.dumps([source, wanted]), body)))
        finally:
            timer.cancel()
            if is_slow:
                self._slow_pages -= 1
            else:
                self._places.release()
        if "error" in answer:
            raise ExtractionError(*answer["error"])
        return Extracted(**answer["extracted"])

    async def close(self) -> None:
        processes = list(self._processes)
        for process in processes:
            self._end(process)
        for process in processes:
            await process.wait()

    async def _ask(self, message: list[bytes], *, again: bool = False) -> bytes:
        process = self._take_idle() or await self._start()
        assert process.stdin and process.stdout
        try:
            async with asyncio.timeout(START_SECONDS + PATIENCE * self._seconds):
                if not process.stdin.is_closing():
                    process.stdin.writelines(message)
                [length] = LENGTH.unpack(await process.stdout.readexactly(LENGTH.size))
                answer = await process.stdout.readexactly(length)
        except TimeoutError:
            self._end(process)
            raise self._too_slow() from None
        except asyncio.IncompleteReadError:
            self._processes.discard(process)
            code = await process.wait()
            if code == -signal.SIGPROF:
                raise self._too_slow() from None
            if not again:
                # Something other than this page may have ended the process.
                return await self._ask(message, again=True)
            raise ExtractionError(
                "extraction_failed",
                f"its process ended with the code {code}, perhaps for lack of memory",
            ) from None
        except BaseException:
            self._end(process)
            raise
        self._idle[process] = asyncio.get_running_loop().call_later(
            IDLE_SECONDS, self._end, process
        )
        return answer

    def _take_idle(self) -> Process | None:
        """The one that was last used, so that those which are not needed stay idle and end."""
        while self._idle:
            process, timer = self._idle.popitem()
            timer.cancel()
            if process.returncode is None:
                return process
            self._processes.discard(process)
        return None

    async def _start(self) -> Process:
        command = ["-P", "-m", "crawlfleet.crawler.extraction.worker", self._seconds, PROCESS_BYTES]
        try:
            process = await asyncio.create_subprocess_exec(
                sys.executable,
                *map(str, command),
                stdin=PIPE,
                stdout=PIPE,
                limit=MIB,
                # NumPy would start a thread for each core.
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
        except OSError as error:
            raise ExtractionError("extraction_failed", f"cannot start a process: {error}") from None
        self._processes.add(process)
        return process

    def _end(self, process: Process) -> None:
        if timer := self._idle.pop(process, None):
            timer.cancel()
        self._processes.discard(process)
        with suppress(ProcessLookupError):
            process.kill()

    def _too_slow(self) -> ExtractionError:
        message = f"it took more than EXTRACT_SECONDS ({self._seconds:g})"
        return ExtractionError("extraction_timeout", message)
