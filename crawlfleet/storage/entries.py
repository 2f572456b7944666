"""Reads a record of the crawled topic as a page, an item, a failure or something unknown."""

import base64
import hashlib
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NoReturn, TypeVar

from crawlfleet.utils.jsonio import Record, encode
from crawlfleet.utils.redaction import redact

T = TypeVar("T")

_BODY_FIELDS = ("body", "raw_body", "body_encoding")
_MALFORMED = (ValueError, LookupError, TypeError, OverflowError, RecursionError)


@dataclass(frozen=True, slots=True)
class StoredPage:
    """A page's record, taken apart into what the archive formats write."""

    value: bytes = field(repr=False)
    """The whole record."""
    description: bytes = field(repr=False)
    """The record without its body."""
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
    last_changed: datetime | None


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


def read_time(text: str) -> datetime:
    """A record's `timestamp`, in UTC."""
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _page(value: bytes, record: Record, url: str) -> StoredPage:
    status = _typed(record["status_code"], int)
    if not url.startswith(("http://", "https://")) or not 100 <= status <= 999:
        raise ValueError("not an HTTP response")
    body = _body(record)
    unchanged = record.get("change") == "unchanged"
    last_changed = record.get("last_changed")
    return StoredPage(
        value=value,
        description=encode({k: v for k, v in record.items() if k not in _BODY_FIELDS}),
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
    )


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
