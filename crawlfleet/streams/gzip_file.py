"""Shared files of gzip members, which readers take for one stream."""

import gzip
import os
import struct
import zlib

from crawlfleet.streams.errors import OutputError
from crawlfleet.streams.file_sink import FileSink
from crawlfleet.streams.shared_file import SharedFile

# Kept in the lock file: where the last whole write ended, and the gzip trailer found there.
_MARK = struct.Struct("!Q8s")
_TRAILER = 8
# Deflate expands about a thousandfold at most, so this bounds the memory of a check.
_STEP = 4096


class GzipFile(SharedFile):
    """Appends whole gzip members, and cuts off one that a killed writer left unfinished."""

    def append(self, data: bytes) -> None:
        # Before the lock is taken, so that the writers compress side by side.
        super().append(self._members(data) if data else data)

    def _members(self, lines: bytes) -> bytes:
        return gzip.compress(lines, 6, mtime=0)

    def _extend(self, size: int, data: bytes) -> None:
        if data:
            self._write(data)
            os.pwrite(self._lock, _MARK.pack(size + len(data), data[-_TRAILER:]), 0)

    def _mend(self, reader: int, size: int) -> None:
        """Cut off a gzip member that has no end."""
        end = position = self._sound_until(reader)
        member = zlib.decompressobj(zlib.MAX_WBITS | 16)
        while step := os.pread(reader, _STEP, position):
            try:
                member.decompress(step)
            except zlib.error:
                raise OutputError(
                    f"cannot add to {self._path}: from byte {end} on it is not gzip; "
                    "move it away or choose another output file"
                ) from None
            position += len(step) - len(member.unused_data)
            if member.eof:
                end, member = position, zlib.decompressobj(zlib.MAX_WBITS | 16)
        if end < size:
            os.ftruncate(self._out, end)

    def _sound_until(self, reader: int) -> int:
        """The mark, if it is this file's; without one, the whole file has to be checked."""
        end, trailer = _MARK.unpack(os.pread(self._lock, _MARK.size, 0).ljust(_MARK.size, b"\0"))
        fits = _TRAILER <= end <= os.fstat(reader).st_size
        return int(end) if fits and os.pread(reader, _TRAILER, end - _TRAILER) == trailer else 0


class GzipSink(FileSink):
    """A FileSink that writes compressed JSON Lines."""

    _file_type = GzipFile
