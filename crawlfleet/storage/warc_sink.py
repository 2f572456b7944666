"""The output of `crawl -o FILE.warc.gz`."""

import os
import zlib

from crawlfleet.formats.entries import read_entry
from crawlfleet.formats.warc import warc_records, warcinfo
from crawlfleet.streams.file_sink import FileSink
from crawlfleet.streams.gzip_file import GzipFile


class _WarcFile(GzipFile):
    """Takes JSON Lines, and appends them as WARC records."""

    _has_checked_layout = False

    def _members(self, lines: bytes) -> bytes:
        return b"".join(warc_records(read_entry(line)) for line in lines.splitlines())

    def _extend(self, size: int, data: bytes) -> None:
        if not size or (data and self._began_with_older_layout()):
            data = warcinfo(self._path.name if self._path else "") + data
        super()._extend(size, data)

    def _began_with_older_layout(self) -> bool:
        """True at most once. A `warcinfo` describes the records up to the next one."""
        if self._has_checked_layout or self._reader is None:
            return False
        self._has_checked_layout = True
        first = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(os.pread(self._reader, 4096, 0))
        return b"crawlfleet-layout: 1\r\n" in first


class WarcSink(FileSink):
    """A FileSink that writes WARC, in which items and failures are metadata records."""

    _file_type = _WarcFile
