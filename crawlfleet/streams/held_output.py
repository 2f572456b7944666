"""Leaves an old output file as it is until the new crawl has a page. Every call blocks.

Until then the crawl's failure records wait in a *held* file, whose existence says that the output
is still the old one. So any crawler process, or a resumed crawl, can make the change.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from crawlfleet.streams.errors import output_error
from crawlfleet.streams.line_file import LineFile
from crawlfleet.streams.shared_file import SharedFile
from crawlfleet.utils.disk import sync_folder

_BATCH_BYTES = 1024 * 1024


def held_path(lock: Path) -> Path:
    return lock.with_suffix(".held")


def is_plain_file(path: Path) -> bool:
    """False for a pipe or a device, and for a name of a descriptor that the shell has opened."""
    return path.is_file() and not os.path.abspath(path).startswith(
        ("/dev/std", "/dev/fd/", "/proc/")
    )


class HeldOutput:
    """Appends to `file`, which is at `path`, unless records are still being held."""

    def __init__(self, file: SharedFile, path: Path | None, lock: Path, *, durable: bool) -> None:
        self._file = file
        self._path = path
        self._lock = lock
        self._held = held_path(lock)
        self._durable = durable
        self._is_open = False

    def open(self) -> None:
        # Opening mends a file's end, and so would change the old one.
        if not self._held.exists():
            self._file.open()
            self._is_open = True

    def close(self) -> None:
        self._file.close()

    def append(self, lines: bytes, *, has_page: bool) -> None:
        if not self._is_open:
            with self._taking_turns():
                if not self._held.exists():
                    self._file.open()
                elif has_page:
                    self._replace()
                else:
                    self._hold(lines)
                    return
            self._is_open = True
        self._file.append(lines)

    def _hold(self, lines: bytes) -> None:
        with closing(LineFile(self._held, self._lock, durable=self._durable)) as held:
            held.open()
            held.append(lines)

    def _replace(self) -> None:
        """Safe to repeat after a kill, since no page is written until the held file is gone."""
        # This mends a torn last line.
        self._hold(b"")
        if self._path and is_plain_file(self._path):
            # In place, so that `tail -f`, links and the file's mode all last.
            os.truncate(self._path, 0)
        self._file.open()
        with self._held.open("rb") as held:
            while lines := held.readlines(_BATCH_BYTES):
                self._file.append(b"".join(lines))
        self._held.unlink()
        if self._durable:
            sync_folder(self._held.parent)

    @contextmanager
    def _taking_turns(self) -> Iterator[None]:
        try:
            with self._lock.with_suffix(".held.lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise output_error(error.filename or self._held, error) from None
