"""Reads a record of the crawled topic as a page, an item, a failure or something unknown."""

import base64
import hashlib
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, NoReturn, TypeVar

from crawlfleet.utils.jsonio import Record, encode
from crawlfleet.utils.redaction import redact

T = TypeVar("T")

_NOT_DESCRIBED = ("body", "raw_body", "body_encoding", "screenshot")
_MALFORMED = (ValueError, LookupError, TypeError, OverflowError, RecursionError)


class Redirect(NamedTuple):
    """One HTTP redirect on the way to a page."""

    url: str
    status: int
    target: str


@dataclass(frozen=True, slots=True)
class StoredPage:
    """A page's record, taken apart into what the archive formats write."""

    value: bytes = field(repr=False)
    """The whole record."""
    description: bytes = field(repr=False)
    """The record without its body and its screenshot."""
    url: str
    time: datetime
    status: int
    reason: str
    headers: list[tuple[str, str]] = field(repr=False)
    body: bytes = field(repr=False)
    """The site's bytes, with any content coding undone."""
    sha256: bytes
    """Of the body; for an unchanged page, of the body that it repeats."""
    ip: str
    truncated: bool
    unchanged: bool
    """Its body is the one that was fetched at `last_changed`."""
    last_changed: datetime | None
    fetched_url: str
    """`url` with any tracking parameters that it was asked for with."""
    redirects: list[Redirect]
    has_body: bool
    """False under `keep_body: false`."""
    rendered: bool
    is_asset: bool
    title: str
    screenshot: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class Note:
    """Anything but a page. It is kept whole."""

    kind: Literal["item", "failure", "other"]
    value: bytes = field(repr=False)
    url: str = ""
    time: datetime | None = None


Entry = StoredPage | Note


def read_entry(value: bytes) -> Entry:
    """Without its secrets. Never raises: a malformed record is a note of kind `other`."""
    try:
        record = read_object(value)
        if record is None:
            return Note("other", value)
        if (redacted := redact(record)) is not record:
            record, value = redacted, encode(redacted)
        url = _typed(record["url"] or "", str)
        if "item" in record:
            return Note("item", value, url, read_time(record["timestamp"]))
        if record.get("action") == "failed":
            return Note("failure", value, url)
        return _page(value, record, url)
    except _MALFORMED:
        return Note("other", value)


def read_object(value: bytes) -> Record | None:
    """None unless it is a JSON object that every reader accepts."""
    try:
        record = json.loads(value.decode(), parse_constant=_refuse)
    except _MALFORMED:
        return None
    return record if isinstance(record, dict) else None


def is_duplicate(value: bytes) -> bool:
    """Whether `dedupe` has marked the record as a copy, which no file is to hold."""
    if b'"duplicate_of"' not in value:
        return False
    return bool((read_object(value) or {}).get("duplicate_of"))


def read_time(text: str) -> datetime:
    """A record's `timestamp`, in UTC."""
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _page(value: bytes, record: Record, url: str) -> StoredPage:
    status = _typed(record["status_code"], int)
    if not url.startswith(("http://", "https://")) or not 100 <= status <= 999:
        raise ValueError("not an HTTP response")
    has_body = "body" in record
    body = _body(record) if has_body else b""
    fetched_url = _typed(record.get("response_url") or url, str)
    # Where change is judged by the main content, an unchanged page may have a new body.
    last_changed = record.get("body_changed_at") or record.get("last_changed")
    has_new_body = record.get("body_changed_at") == record["timestamp"]
    unchanged = record.get("change") == "unchanged" and not has_new_body
    return StoredPage(
        value=value,
        description=encode({k: v for k, v in record.items() if k not in _NOT_DESCRIBED}),
        url=url,
        time=read_time(record["timestamp"]),
        status=status,
        reason=_typed(record.get("status_msg") or "", str),
        headers=[
            (name, _typed(text, str))
            for name, texts in _typed(record["response_headers"], dict).items()
            for text in _typed(texts, list)
        ],
        body=body,
        sha256=(
            bytes.fromhex(record["content_hash"]) if unchanged else hashlib.sha256(body).digest()
        ),
        ip=_typed(record.get("ip") or "", str),
        truncated=bool(record.get("truncated")),
        unchanged=unchanged,
        last_changed=read_time(last_changed) if last_changed else None,
        fetched_url=fetched_url,
        redirects=_redirects(record, fetched_url),
        has_body=has_body,
        rendered=bool(record.get("rendered")),
        is_asset=bool(record.get("asset")),
        title=_typed(record.get("title") or "", str),
        screenshot=base64.b64decode(record.get("screenshot") or ""),
    )


def _redirects(record: Record, last: str) -> list[Redirect]:
    """Those whose status is known: earlier releases gave none, and a refresh has 200."""
    if not (statuses := record.get("redirect_statuses")):
        return []
    urls = [_typed(url, str) for url in _typed(record["redirect_urls"], list)]
    steps = zip(urls, _typed(statuses, list), [*urls[1:], last], strict=False)
    return [Redirect(*step) for step in steps if 300 <= _typed(step[1], int) < 400]


def _body(record: Record) -> bytes:
    if "raw_body" in record:
        return base64.b64decode(record["raw_body"], validate=True)
    if record.get("body_encoding") == "base64":
        return base64.b64decode(record["body"], validate=True)
    return _typed(record["body"], str).encode(record.get("encoding") or "utf-8")


def _typed(value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"not {kind.__name__}")
    return value


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")
