# mypy: disable-error-code="import-untyped"
"""Renders entries as WARC 1.1 records, each a gzip member. docs/storage.md fixes the layout.

Replay tools serve any record by its URI. So only what a site sent is stored under the site's URLs,
and everything else under a `urn:`.
"""

import base64
import gzip
import hashlib
import re
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from http.client import responses
from importlib.metadata import version
from io import BytesIO
from typing import Any, NamedTuple
from urllib.parse import quote

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from crawlfleet.formats.entries import Entry, Note, StoredPage
from crawlfleet.web.compression import ACCEPT_ENCODING

_PROFILES = "http://netpreserve.org/warc/1.1/revisit/"
_UTF8_HTML = "text/html; charset=utf-8"
_UNDONE_CODINGS = {"x-gzip", *ACCEPT_ENCODING.decode().split(", ")}
_DIGEST_HEADERS = {"content-md5", "digest", "content-digest", "repr-digest"}
_LINE_BREAKS = re.compile(r"[\r\n\x00]")
_NOT_IN_URI = re.compile(r"[^!-~]+")
_NOT_IN_NAME = re.compile(r"[^!-9;-~]")


class Capture(NamedTuple):
    """What an index says of a record that can be replayed."""

    url: str
    status: int
    mime: str
    digest: str


class WarcRecord(NamedTuple):
    """One gzip member."""

    data: bytes
    capture: Capture | None = None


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
        "crawlfleet-layout: 2\r\n"
    )
    headers = {"WARC-Filename": filename, "Content-Type": "application/warc-fields"}
    return _record("warcinfo", headers, fields.encode())


def warc_records(entry: Entry) -> bytes:
    return b"".join(record.data for record in separate_records(entry))


def separate_records(entry: Entry) -> Iterator[WarcRecord]:
    if isinstance(entry, Note):
        yield _note(entry)
        return
    # Named by content, so a page that is stored twice has the same ids both times.
    name = hashlib.sha256(entry.description).hexdigest()
    yield from _redirects(entry, name)
    about = {"WARC-Date": _date(entry.time)}
    if entry.has_body:
        yield _capture(entry, name)
        about["WARC-Concurrent-To"] = _id(name)
    headers = about | {
        "WARC-Target-URI": _uri(f"urn:crawlfleet:page:{entry.fetched_url}"),
        "WARC-Record-ID": _id(name + "/metadata"),
        "Crawlfleet-Kind": "page",
        "Content-Type": "application/json",
    }
    yield WarcRecord(_record("metadata", headers, entry.description))
    if entry.screenshot:
        # The name under which Webrecorder's tools look for it.
        url, headers = f"urn:view:{entry.fetched_url}", {"WARC-Record-ID": _id(name + "/view")}
        yield _resource(url, about | headers, "image/png", entry.screenshot)


def _capture(page: StoredPage, name: str) -> WarcRecord:
    url = _uri(page.fetched_url)
    headers = {
        "WARC-Date": _date(page.time),
        "WARC-Record-ID": _id(name),
        "WARC-IP-Address": page.ip,
        "Crawlfleet-Rendered": "true" if page.rendered else "",
    }
    if "#" in url:
        # A replay ignores the hash route, and would show this in place of the site's own page.
        route = "urn:crawlfleet:route:" + url.replace("#", "%23")
        return _resource(route, headers, _UTF8_HTML, page.body)
    digest = _digest(page.sha256)
    # The algorithm of `content_hash`, which is all that a 304 knows of the body it repeats.
    headers |= {"WARC-Target-URI": url, "WARC-Payload-Digest": digest}
    head = _HttpHead(_one_line(f"{page.status} {page.reason}"), _headers(page), "HTTP/1.1")
    if not page.unchanged:
        headers["WARC-Truncated"] = "unspecified" if page.truncated else ""
        types = [value for header, value in page.headers if header.lower() == "content-type"]
        mime = types[-1].partition(";")[0].strip().lower() if types else "unk"
        data = _record("response", headers, page.body, head)
        return WarcRecord(data, Capture(url, page.status, mime, digest))
    profile = "server-not-modified" if page.status == 304 else "identical-payload-digest"
    headers |= {
        "WARC-Profile": _PROFILES + profile,
        "WARC-Refers-To-Target-URI": url,
        "WARC-Refers-To-Date": _date(page.last_changed) if page.last_changed else "",
    }
    # A replay sends a revisit's own head if it has one, and a 304 would show nothing.
    data = _record("revisit", headers, b"", None if page.status == 304 else head)
    return WarcRecord(data, Capture(url, 200, "warc/revisit", digest))


def _redirects(page: StoredPage, name: str) -> Iterator[WarcRecord]:
    """A URL that the chain came back to, as after a gate, has only its last answer stored."""
    last = {redirect.url.partition("#")[0]: redirect for redirect in page.redirects}
    last.pop(page.fetched_url.partition("#")[0], None)
    for number, (source, redirect) in enumerate(last.items()):
        url, digest = _uri(source), _digest(hashlib.sha256().digest())
        headers = {
            "WARC-Target-URI": url,
            "WARC-Date": _date(page.time),
            "WARC-Record-ID": _id(f"{name}/redirect/{number}"),
            "WARC-Payload-Digest": digest,
            "Crawlfleet-Kind": "redirect",
        }
        status = f"{redirect.status} {responses.get(redirect.status, '')}"
        fields = [("Location", _uri(redirect.target)), ("Content-Length", "0")]
        data = _record("response", headers, b"", _HttpHead(status, fields, "HTTP/1.1"))
        yield WarcRecord(data, Capture(url, redirect.status, "text/html", digest))


def _resource(url: str, headers: dict[str, str], media_type: str, content: bytes) -> WarcRecord:
    url, digest = _uri(url), _digest(hashlib.sha256(content).digest())
    own = {"WARC-Target-URI": url, "Content-Type": media_type, "WARC-Payload-Digest": digest}
    capture = Capture(url, 200, media_type.partition(";")[0], digest)
    return WarcRecord(_record("resource", headers | own, content), capture)


def _note(note: Note) -> WarcRecord:
    headers = {
        "WARC-Target-URI": _uri(f"urn:crawlfleet:{note.kind}:{note.url}"),
        "WARC-Date": _date(note.time or datetime.now(UTC)),
        "Crawlfleet-Kind": note.kind,
        "Content-Type": "application/octet-stream" if note.kind == "other" else "application/json",
    }
    return WarcRecord(_record("metadata", headers, note.value))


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


def _digest(sha256: bytes) -> str:
    return "sha256:" + base64.b32encode(sha256).decode()


def _date(time: datetime) -> str:
    return time.replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"


def _id(name: str) -> str:
    return f"<{uuid.uuid5(uuid.NAMESPACE_OID, name).urn}>"
