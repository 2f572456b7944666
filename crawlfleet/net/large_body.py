"""Where a large body stays while it is received, and until the crawler has room to read it.

A download is never paused for want of memory, since either side could time out meanwhile.
"""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from crawlfleet.utils.errors import CrawlfleetError

LARGE_BYTES = 128 * 1024


@dataclass(slots=True)
class Allowance:
    """How many more bytes all large bodies together may keep in memory."""

    free: int


class LargeBody:
    """Keeps its bytes in memory while the allowance lasts, and the rest in a file with no name."""

    def __init__(self, allowance: Allowance) -> None:
        self.size = 0
        self._allowance = allowance
        self._parts: list[bytearray] = []
        self._file: IO[bytes] | None = None
        self._error: OSError | None = None

    def add(self, part: bytearray) -> None:
        """An error is left for `read` to raise, since this runs in a callback of the socket."""
        self.size += len(part)
        if self._file is None and len(part) <= self._allowance.free:
            self._allowance.free -= len(part)
            self._parts.append(part)
        elif self._error is None:
            try:
                self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
                self._file.write(part)
                self._file.flush()
            except OSError as error:
                self._error = error.with_traceback(None)

    def read(self) -> bytes:
        """All of the body. It may block, and raises CrawlfleetError if it could not be kept."""
        if self._error:
            raise CrawlfleetError(
                f"cannot keep a page in a temporary file: {self._error.strerror}; point TMPDIR at "
                "a disk with room, or raise MEMORY_MB"
            )
        if self._file is None:
            return b"".join(self._parts)
        self._file.seek(0)
        return b"".join([*self._parts, self._file.read()])

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        """Give back the allowance and the file."""
        parts, self._parts = self._parts, []
        self._allowance.free += sum(map(len, parts))
        if self._file is not None:
            with suppress(OSError):
                self._file.close()
