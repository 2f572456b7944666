"""A shared file of JSON Lines."""

import json
import os

from crawlfleet.streams.shared_file import BLOCK, SharedFile


class LineFile(SharedFile):
    """Appends lines to a shared file, and repairs one that a killed writer left unfinished."""

    def _mend(self, reader: int, size: int) -> None:
        """Remove a torn record from the end; any other text is the user's, and gets a newline."""
        if os.pread(reader, 1, size - 1) == b"\n":
            return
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

    def _append_to_pipe(self, data: bytes) -> None:
        # A pipe cannot be mended. The lock file says whether the last writer died in mid-write,
        # so that at least the next record starts on a line of its own.
        torn = os.pread(self._lock, 1, 0) == b"1"
        os.pwrite(self._lock, b"1", 0)
        try:
            self._write(b"\n" + data if torn else data)
        finally:
            os.pwrite(self._lock, b"0", 0)


def _is_json(data: bytes) -> bool:
    try:
        json.loads(data)
    except (ValueError, RecursionError):
        return False
    return True
