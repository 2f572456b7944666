"""Appends whole records to a file or pipe that several processes share. Every call blocks."""

import fcntl
import os
import select
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from crawlfleet.streams.errors import output_error
from crawlfleet.utils.disk import sync_folder

STDOUT = 1
BLOCK = 64 * 1024


class SharedFile(ABC):
    """Writers take turns by a lock file, and each mends what a killed one left half written."""

    def __init__(self, path: Path | None, lock: Path, *, durable: bool = False) -> None:
        self._path = path
        self._lock_path = lock
        self._durable = durable
        self._descriptors = ExitStack()
        self._reader: int | None = None

    def open(self) -> None:
        with _naming(self._lock_path):
            self._lock = self._open(self._lock_path, os.O_RDWR | os.O_CREAT)
        with _naming(self._path):
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
            self._out = self._open(self._path, flags) if self._path else STDOUT
            self._regular = stat.S_ISREG(os.fstat(self._out).st_mode)
            if self._durable and self._regular and self._path:
                sync_folder(self._path.resolve().parent)
        if self._regular:
            # A file that cannot be read can still be written, only not mended.
            with suppress(OSError):
                self._reader = self._open(self._path or Path(f"/dev/fd/{STDOUT}"), os.O_RDONLY)
            self.append(b"")

    def close(self) -> None:
        self._descriptors.close()

    def append(self, data: bytes) -> None:
        """Raises OutputError, or BrokenPipeError if the reader has gone."""
        with _naming(self._path):
            fcntl.flock(self._lock, fcntl.LOCK_EX)
            try:
                if self._regular:
                    self._append_to_file(data)
                else:
                    self._append_to_pipe(data)
            finally:
                fcntl.flock(self._lock, fcntl.LOCK_UN)
            if self._durable and self._regular:
                os.fsync(self._out)

    def _open(self, path: Path, flags: int) -> int:
        descriptor = os.open(path, flags, 0o666)
        self._descriptors.callback(os.close, descriptor)
        return descriptor

    def _append_to_file(self, data: bytes) -> None:
        size = os.lseek(self._out, 0, os.SEEK_END)
        if size and self._reader is not None:
            self._mend(self._reader, size)
            size = os.lseek(self._out, 0, os.SEEK_END)
        try:
            self._extend(size, data)
        except OSError:
            os.ftruncate(self._out, size)
            raise

    @abstractmethod
    def _mend(self, reader: int, size: int) -> None:
        """Leave a file that is not empty ending in a whole record. Called before every write."""

    def _extend(self, size: int, data: bytes) -> None:
        """Write at the end of a sound file of that size."""
        self._write(data)

    def _append_to_pipe(self, data: bytes) -> None:
        self._write(data)

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self._out, rest) :]
            except BlockingIOError:
                select.select([], [self._out], [])


@contextmanager
def _naming(path: Path | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise output_error(path or "standard output", error) from None
