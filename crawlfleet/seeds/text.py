"""Opens a seed file, whatever its compression, encoding and line ends."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from crawlfleet.utils.errors import CrawlfleetError
from crawlfleet.utils.settings import MIB

HEAD_BYTES = 64 * 1024
MAX_LINE = 64 * MIB

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "an Excel workbook or another zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel or Word document",
    b"%PDF-": "a PDF document",
    b"{\\rtf": "a rich text document",
    b"<?xml": "an XML document, but not a sitemap or a feed",
}


class SeedFileError(CrawlfleetError):
    """The file as a whole cannot be read."""


@contextmanager
def open_bytes(source: str, name: str) -> Iterator[tuple[bytes, IO[bytes]]]:
    """The first bytes and the whole stream of a path or `-`, unzipped if need be.

    Failures to read raise SeedFileError.
    """
    try:
        with ExitStack() as stack:
            raw = sys.stdin.buffer if source == "-" else stack.enter_context(open(source, "rb"))
            stream = _Peeked(raw)
            if stream.head.startswith(b"\x1f\x8b"):
                stream = _Peeked(gzip.GzipFile(fileobj=stream))
            yield stream.head, io.BufferedReader(stream, 64 * 1024)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise SeedFileError(f"cannot read {name}: {cause}; check the path and the file") from None


def as_text(head: bytes, stream: IO[bytes], name: str) -> IO[str]:
    """Raises SeedFileError if the first bytes show that the file is not text."""
    encoding = _encoding(head[:4096], name)
    errors = "windows-1252-fallback" if encoding == "utf-8-sig" else "replace"
    return io.TextIOWrapper(stream, encoding, errors)


def read_whole(head: str, rest: IO[str], name: str, limit: int) -> str:
    """The text of a document that cannot be streamed."""
    text = head + rest.read(limit)
    if len(text) > limit:
        raise SeedFileError(f"{name} has more than {limit:,} characters; split it")
    return text


def numbered_lines(head: str, rest: IO[str], name: str) -> Iterator[tuple[int, str]]:
    """The lines of `head`, already read, and then of the rest."""
    first = io.StringIO(head + rest.readline(MAX_LINE))
    number = 0
    for stream in (first, rest):
        while line := stream.readline(MAX_LINE):
            number += 1
            if len(line) == MAX_LINE:
                raise SeedFileError(f"line {number} of {name} is too long; put one seed on a line")
            yield number, line


def _encoding(head: bytes, name: str) -> str:
    for bom, encoding in _BOMS:
        if head.startswith(bom):
            return encoding
    kind = next((kind for magic, kind in _NOT_TEXT.items() if head.startswith(magic)), None)
    if kind is None:
        even, odd = head[0::2].count(0), head[1::2].count(0)
        if even == odd == 0:
            return "utf-8-sig"
        # UTF-16 with no mark: every other byte of a URL is zero.
        if max(even, odd) > max(len(head) / 4, 10 * min(even, odd)):
            return "utf-16-be" if even > odd else "utf-16-le"
    raise SeedFileError(f"{name} is {kind or 'a binary file'}; save it as CSV or plain text")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """What is not UTF-8 is most likely from Excel or Notepad."""
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("windows-1252-fallback", _as_windows_1252)


class _Peeked(io.RawIOBase):
    """A stream, even a pipe, whose first bytes can be looked at and are still read."""

    def __init__(self, stream: Any) -> None:
        self.head: bytes = stream.read(HEAD_BYTES)
        self._unread = io.BytesIO(self.head)
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._unread.readinto(buffer) or self._stream.readinto1(buffer)
        except EOFError as error:
            # A gzip file is cut short. warcio would take an EOFError for the archive's proper end.
            raise OSError(str(error)) from None
