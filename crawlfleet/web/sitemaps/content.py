"""Gives a sitemap's bytes in pieces: unzipped, limited in size, and with markup in ASCII."""

import codecs
from collections.abc import Iterator

from crawlfleet.web.compression import GZIP_MAGIC, inflate
from crawlfleet.web.encodings import find_encoding
from crawlfleet.web.sitemaps.entries import Stop

MAX_SITEMAP_BYTES = 64 * 1024 * 1024
CHUNK = 64 * 1024

_CONTROL_BYTES = bytes(range(0x20)).translate(None, b"\t\n\r")


def wide_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32, if a byte order mark or the zeros in the first four bytes show it."""
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF16_LE)):
        return "utf-32-le" if start[2:4] == b"\0\0" else "utf-16-le"
    if start.startswith((codecs.BOM_UTF32_BE, codecs.BOM_UTF16_BE)):
        return "utf-16-be" if start[0] else "utf-32-be"
    if 0 not in start[:2]:
        return None
    by_zeros = {"0001": "utf-32-be", "1000": "utf-32-le", "0101": "utf-16-be", "1010": "utf-16-le"}
    return by_zeros.get("".join("1" if byte else "0" for byte in start[:4]))


class Content:
    """The bytes of one sitemap.

    Only its URLs are ever decoded, each by itself, so a wrong byte elsewhere does no harm.
    """

    def __init__(self, body: bytes) -> None:
        self._body = body
        self._encodings = ["utf-8"]
        self.stopped: Stop | None = None
        """Set once `chunks` has ended, if it did not give the whole file."""

    def chunks(self) -> Iterator[bytes]:
        """The content without control characters."""
        decoder = None
        for number, chunk in enumerate(self._unzipped()):
            if number == 0:
                encoding = wide_encoding(chunk) or find_encoding(chunk, html=False)
                if encoding.startswith(("utf-16", "utf-32", "iso2022")):
                    decoder = codecs.getincrementaldecoder(encoding)("replace")
                elif _is_utf8(chunk):
                    # Many files declare another encoding and are in UTF-8 all the same.
                    self._encodings = ["utf-8", encoding]
                else:
                    self._encodings = [encoding, "utf-8"]
            try:
                chunk = decoder.decode(chunk).encode() if decoder else chunk
            except UnicodeError:  # ISO-2022 decoders overflow on an endless escape sequence.
                self.stopped = Stop.CUT
                return
            yield chunk.translate(None, _CONTROL_BYTES)

    def decode(self, value: bytes) -> str:
        """The text of a part of `chunks`."""
        for encoding in self._encodings:
            try:
                return value.decode(encoding)
            except UnicodeError:
                continue
        return value.decode("windows-1252", "replace")

    def _unzipped(self) -> Iterator[bytes]:
        pending, room = b"", MAX_SITEMAP_BYTES
        for piece in self._inflated() if self._body.startswith(GZIP_MAGIC) else [self._body]:
            pending += piece[:room]
            room -= len(piece)
            whole = len(pending) - len(pending) % CHUNK
            yield from (pending[start : start + CHUNK] for start in range(0, whole, CHUNK))
            pending = pending[whole:]
            if room < 0:
                self.stopped = Stop.TOO_LARGE
                break
        yield pending

    def _inflated(self) -> Iterator[bytes]:
        if not (yield from inflate(self._body)):
            self.stopped = Stop.CUT


def _is_utf8(chunk: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(chunk)
    except UnicodeError:
        return False
    return True
