"""Appends whole lines to a file or pipe that several processes share. Every call blocks."""

import fcntl
import json
import os
import select
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from crawlfleet.streams.errors import output_error

STDOUT = 1
BLOCK = 64 * 1024


class LineFile:
    """Writers take turns by a lock file, and each mends what a killed one left half written."""

    def __init__(self, path: Path | None, lock: Path) -> None:
        self._path = path
        self._lock_path = lock
        self._descriptors = ExitStack()
        self._reader: int | None = None

    def open(self) -> None:
        with _naming(self._lock_path):
            self._lock = self._open(self._lock_path, os.O_RDWR | os.O_CREAT)
        with _naming(self._path):
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
            self._out = self._open(self._path, flags) if self._path else STDOUT
            self._regular = stat.S_ISREG(os.fstat(self._out).st_mode)
        if self._regular:
            # A file that cannot be read can still be written, only not mended.
            with suppress(OSError):
                self._reader = self._open(self._path or Path(f"/dev/fd/{STDOUT}"), os.O_RDONLY)
            self.append(b"")

    def close(self) -> None:
        self._descriptors.close()

    def append(self, lines: bytes) -> None:
        """Raises OutputError, or BrokenPipeError if the reader has gone."""
        with _naming(self._path):
            fcntl.flock(self._lock, fcntl.LOCK_EX)
            try:
                if self._regular:
                    self._append_to_file(lines)
                else:
                    self._append_to_pipe(lines)
            finally:
                fcntl.flock(self._lock, fcntl.LOCK_UN)

    def _open(self, path: Path, flags: int) -> int:
        descriptor = os.open(path, flags, 0o666)
        self._descriptors.callback(os.close, descriptor)
        return descriptor

    def _append_to_file(self, lines: bytes) -> None:
        size = os.lseek(self._out, 0, os.SEEK_END)
        if size and self._reader is not None and os.pread(self._reader, 1, size - 1) != b"\n":
            size = self._mend(self._reader, size)
        try:
            self._write(lines)
        except OSError:
            os.ftruncate(self._out, size)
            raise

    def _mend(self, reader: int, size: int) -> int:
        """Remove a torn record from the end; any other text is the user's, and gets a newline."""
        start = size
        while start:
            block = max(0, start - BLOCK)
            newline = os.pread(reader, start - block, block).rfind(b"\n")
            start = block + newline + 1
            if newline >= 0:
                break
        if os.pread(reader, 1, start) == b"{" and not _is_json(
            os.pread(reader, size - start, start)
        ):
            os.ftruncate(self._out, start)
        else:
            self._write(b"\n")
        return os.lseek(self._out, 0, os.SEEK_END)

    def _append_to_pipe(self, lines: bytes) -> None:
        # A pipe cannot be mended. The lock file says whether the last writer died in mid-write,
        # so that at least the next record starts on a line of its own.
        torn = os.pread(self._lock, 1, 0) == b"1"
        os.pwrite(self._lock, b"1", 0)
        try:
            self._write(b"\n" + lines if torn else lines)
        finally:
            os.pwrite(self._lock, b"0", 0)

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self._out, rest) :]
            except BlockingIOError:
                select.select([], [self._out], [])


def _is_json(data: bytes) -> bool:
    try:
        json.loads(data)
    except (ValueError, RecursionError):
        return False
    return True


@contextmanager
def _naming(path: Path | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise output_error(path or "standard output", error) from None
