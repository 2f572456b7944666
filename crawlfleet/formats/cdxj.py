"""The index by which replay tools find a URL in a WARC file."""

import gzip
import hashlib
import re
import sqlite3
import string
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from urllib.parse import quote_from_bytes, unquote_to_bytes

from crawlfleet.formats.warc import Capture
from crawlfleet.utils.jsonio import encode

# The index is compressed in blocks of this many lines, so that a reader fetches only one of them.
BLOCK_LINES = 1000
_URL = re.compile(r"(https?)://(?:[^/?#]*@)?(\[.*?\]|[^:/?#]*)(?::(\d+))?([^?#]*)\??([^#]*)")
_NOT_ESCAPED = string.punctuation.replace("#", "").replace("%", "")
_PATH_SESSION = re.compile(r"(?<=/)\((?:(?:[a-z]\([0-9a-z]{24}\))+|[0-9a-z]{24})\)/(?=.+\.aspx)")
_QUERY_SESSION = re.compile(
    r"(?:(?:jsessionid|phpsessid|sid)=[0-9a-z]{32}|aspsessionid[a-z]{8}=[a-z]{24}"
    r"|cfid=[^&]{1,100}&cftoken=[^&]+)(?:&|$)"
)


def search_key(url: str) -> str:
    """The URL in SURT form, as the Wayback tools compute it for the URL that they are asked for."""
    parts = _URL.match(url)
    if parts is None:
        return url.lower()
    scheme, host, port, path, query = parts.groups("")
    host = re.sub(r"^www\d*\.", "", host.lower().strip("[]").strip("."))
    port = "" if port in ("", "80" if scheme == "http" else "443") else f":{port}"
    segments: list[str] = []
    for segment in _PATH_SESSION.sub("", _plain(path)).split("/"):
        if segment == ".." and segments:
            segments.pop()
        elif segment not in ("", "."):
            segments.append(segment)
    arguments = _QUERY_SESSION.sub("", _plain(query)).split("&")
    query = "&".join(sorted(arguments, key=lambda argument: argument.split("=", 1)))
    name = ",".join(reversed(host.split(".")))
    return f"{name}{port})/{'/'.join(segments)}{'?' if query else ''}{query}"


def _plain(text: str) -> str:
    """In lower case, with only those escapes that a URL cannot do without."""
    raw = text.encode()
    # Real URLs are escaped a few times at most.
    for _ in range(10):
        raw = unquote_to_bytes(raw)
    return quote_from_bytes(raw, _NOT_ESCAPED).lower()


def index_line(capture: Capture, time: datetime, filename: str, offset: int, length: int) -> bytes:
    fields = capture._asdict() | {"status": str(capture.status), "filename": filename}
    fields |= {"length": str(length), "offset": str(offset)}
    return f"{search_key(capture.url)} {time:%Y%m%d%H%M%S} ".encode() + encode(fields) + b"\n"


class Index:
    """Sorts lines, on disk once there are many. Call `close` when it is no longer needed."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE lines (line BLOB)")

    def close(self) -> None:
        self._database.close()

    def add(self, line: bytes) -> None:
        self._database.execute("INSERT INTO lines VALUES (?)", (line,))

    def blocks(self, filename: str) -> Iterator[tuple[bytes, bytes]]:
        """Each gzip member of the sorted index, with its line for the index of those members."""
        rows, offset = self._database.execute("SELECT line FROM lines ORDER BY line"), 0
        while lines := [line for (line,) in islice(rows, BLOCK_LINES)]:
            block = gzip.compress(b"".join(lines), 6, mtime=0)
            digest = "sha256:" + hashlib.sha256(block).hexdigest()
            place = {"offset": offset, "length": len(block), "digest": digest, "filename": filename}
            yield block, b" ".join([*lines[0].split(b" ", 2)[:2], encode(place)]) + b"\n"
            offset += len(block)
