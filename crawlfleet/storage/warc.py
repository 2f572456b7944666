# mypy: disable-error-code="import-untyped"
"""Renders entries as WARC 1.1 records, each a gzip member. docs/storage.md fixes the layout."""

import base64
import gzip
import hashlib
import re
import uuid
from datetime import UTC, datetime
from importlib.metadata import version
from io import BytesIO
from typing import Any
from urllib.parse import quote

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from crawlfleet.storage.entries import Entry, Note, StoredPage
from crawlfleet.web.compression import ACCEPT_ENCODING

_PROFILES = "http://netpreserve.org/warc/1.1/revisit/"
_UNDONE_CODINGS = {"x-gzip", *ACCEPT_ENCODING.decode().split(", ")}
_DIGEST_HEADERS = {"content-md5", "digest", "content-digest", "repr-digest"}
_LINE_BREAKS = re.compile(r"[\r\n\x00]")
_NOT_IN_URI = re.compile(r"[^!-~]+")
_NOT_IN_NAME = re.compile(r"[^!-9;-~]")


class _HttpHead(StatusAndHeaders):  # type: ignore[misc]
    """A response's status line and headers, written as UTF-8."""

    def compute_headers_buffer(self, header_filter: object = None) -> None:
        """warcio would percent-encode a whole value for one letter beyond ASCII."""
        self.headers_buff = self.to_str().encode("utf-8", "replace") + b"\r\n"


def warcinfo(filename: str) -> bytes:
    """The first record of a file."""
    fields = (
        f"software: crawlfleet/{version('crawlfleet')}\r\n"
        "format: WARC File Format 1.1\r\n"
        "crawlfleet-layout: 1\r\n"
    )
    headers = {"WARC-Filename": filename, "Content-Type": "application/warc-fields"}
    return _record("warcinfo", headers, fields.encode())


def warc_records(entry: Entry) -> bytes:
    return _page(entry) if isinstance(entry, StoredPage) else _note(entry)


def _page(page: StoredPage) -> bytes:
    # Named by content, so a page that is stored twice has the same ids both times.
    name = hashlib.sha256(page.description).hexdigest()
    shared = {"WARC-Target-URI": _uri(page.url), "WARC-Date": _date(page.time)}
    capture = shared | {
        "WARC-Record-ID": _id(name),
        "WARC-IP-Address": page.ip,
        # The algorithm of `content_hash`, which is all that a 304 knows of the body it repeats.
        "WARC-Payload-Digest": "sha256:" + base64.b32encode(page.sha256).decode(),
    }
    head = _HttpHead(_one_line(f"{page.status} {page.reason}"), _headers(page), "HTTP/1.1")
    if page.unchanged:
        profile = "server-not-modified" if page.status == 304 else "identical-payload-digest"
        capture |= {
            "WARC-Profile": _PROFILES + profile,
            "WARC-Refers-To-Target-URI": _uri(page.url),
            "WARC-Refers-To-Date": _date(page.last_changed) if page.last_changed else "",
        }
        first = _record("revisit", capture, b"", head)
    else:
        capture["WARC-Truncated"] = "unspecified" if page.truncated else ""
        first = _record("response", capture, page.body, head)
    about = shared | {
        "WARC-Record-ID": _id(name + "/metadata"),
        "WARC-Concurrent-To": _id(name),
        "Crawlfleet-Kind": "page",
        "Content-Type": "application/json",
    }
    return first + _record("metadata", about, page.description)


def _note(note: Note) -> bytes:
    headers = {
        "WARC-Target-URI": _uri(note.url),
        "WARC-Date": _date(note.time or datetime.now(UTC)),
        "Crawlfleet-Kind": note.kind,
        "Content-Type": "application/octet-stream" if note.kind == "other" else "application/json",
    }
    return _record("metadata", headers, note.value)


def _headers(page: StoredPage) -> list[tuple[str, str]]:
    """The site's headers, with those that are untrue of the payload set aside under a prefix."""
    length = str(len(page.body))
    decoded = any(
        coding.strip() in _UNDONE_CODINGS
        for name, value in page.headers
        if name.lower() == "content-encoding"
        for coding in value.lower().split(",")
    )

    def holds(name: str, value: str) -> bool:
        if name == "content-length":
            return value == length and page.status != 304
        if name == "content-encoding":
            return not decoded
        if name in _DIGEST_HEADERS:
            return not (decoded or page.truncated)
        return name != "transfer-encoding"

    headers = [
        (("" if holds(name.lower(), value) else "X-Crawler-") + _NOT_IN_NAME.sub("_", name), value)
        for name, value in page.headers
    ]
    if page.status not in (204, 304) and all(n.lower() != "content-length" for n, _ in headers):
        headers.append(("Content-Length", length))
    return [(name, _one_line(value)) for name, value in headers]


def _record(kind: str, headers: dict[str, str], payload: bytes, head: Any = None) -> bytes:
    """Empty headers are left out."""
    out = BytesIO()
    # warcio's own compression is fixed at level 9, which is much slower and hardly smaller.
    writer = WARCWriter(out, gzip=False, warc_version="1.1")
    given = {name: _one_line(value) for name, value in headers.items() if value}
    record = writer.create_warc_record(
        "", kind, BytesIO(payload), len(payload), warc_headers_dict=given, http_headers=head
    )
    writer.write_record(record)
    return gzip.compress(out.getvalue(), 6, mtime=0)


def _one_line(text: str) -> str:
    return _LINE_BREAKS.sub(" ", text).encode("utf-8", "replace").decode()


def _uri(url: str) -> str:
    return _NOT_IN_URI.sub(lambda match: quote(match[0], errors="surrogatepass"), url)


def _date(time: datetime) -> str:
    return time.replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"


def _id(name: str) -> str:
    return f"<{uuid.uuid5(uuid.NAMESPACE_OID, name).urn}>"
