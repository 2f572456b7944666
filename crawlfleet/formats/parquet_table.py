# mypy: disable-error-code="import-untyped"
"""Results as Parquet. docs/outputs.md fixes the schema."""

import base64
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from crawlfleet.formats.converters import NotThisFormat, Results
from crawlfleet.formats.entries import read_time
from crawlfleet.formats.rows import Row, Table, as_text
from crawlfleet.utils.jsonio import Record

# A row group is held in memory, and ends at whichever of these it reaches first.
GROUP_CHARACTERS = 16 * 1024 * 1024
GROUP_CELLS = 500_000
_VERSION = {b"crawlfleet-schema": b"1"}


class _Column(NamedTuple):
    """One of a page's own columns. `read` gets the record's member of the same name."""

    type: Any
    read: Callable[[Any], Any]
    once: bool = False
    """It may be large, so only the first of a page's rows has it."""


def _integer(value: Any) -> int | None:
    return value if type(value) is int and abs(value) < 2**31 else None


def _links(links: list[Record]) -> list[Record]:
    return [{"url": as_text(link["url"]), "text": as_text(link["text"])} for link in links]


_TEXT = _Column(pa.string(), as_text)
_LONG_TEXT = _TEXT._replace(once=True)
_BYTES = _Column(pa.binary(), base64.b64decode, once=True)
_INTEGER = _Column(pa.int32(), _integer)
_FLAG = _Column(pa.bool_(), bool)
_LINK = pa.struct([("url", pa.string()), ("text", pa.string())])
_COLUMNS = {
    "timestamp": _Column(pa.timestamp("us", "UTC"), read_time),
    "url": _TEXT,
    "status_code": _INTEGER,
    "title": _TEXT,
    "markdown": _LONG_TEXT,
    "text": _LONG_TEXT,
    "metadata": _LONG_TEXT,
    "extraction_error": _TEXT,
    "change": _TEXT,
    "asset": _TEXT,
    "content_type": _TEXT,
    "truncated": _FLAG,
    "rendered": _FLAG,
    "depth": _INTEGER,
    "found_on": _TEXT,
    "requested_url": _TEXT,
    "attrs": _TEXT,
    "appid": _TEXT,
    "crawlid": _TEXT,
    "spiderid": _TEXT,
    "run": _INTEGER,
    "result_id": _TEXT,
    "row_number": _INTEGER,
    "content_hash": _TEXT,
    "encoding": _TEXT,
    "response_headers": _LONG_TEXT,
    "links": _Column(pa.list_(_LINK), _links, once=True),
    "body": _LONG_TEXT,
    "raw_body": _BYTES,
    "screenshot": _BYTES,
}


def write(results: Results, out: IO[bytes], earlier: IO[bytes] | None = None) -> None:
    """A `Converter`."""
    old = _open(earlier) if earlier else None
    table = Table(results, _COLUMNS, old.schema_arrow.names if old else ())
    own = [(table.headings[name], column.type) for name, column in _COLUMNS.items()]
    schema = pa.schema([*own, *((name, pa.string()) for name in table.fields)], _VERSION)
    with pq.ParquetWriter(out, schema, compression="zstd") as writer:
        for number in range(old.num_row_groups if old else 0):
            assert old is not None
            group = old.read_row_group(number)
            had = dict(zip(map(table.heading_now, group.column_names), group.columns, strict=True))
            columns = [had.get(field.name, pa.nulls(len(group), field.type)) for field in schema]
            writer.write_table(pa.table(columns, schema=schema))
        for rows in _groups(table):
            writer.write_table(pa.table(list(map(list, zip(*rows, strict=True))), schema=schema))


def _open(file: IO[bytes]) -> Any:
    try:
        old = pq.ParquetFile(file)
    except pa.ArrowInvalid:
        raise NotThisFormat("it is not Parquet") from None
    if not _VERSION.items() <= (old.schema_arrow.metadata or {}).items():
        raise NotThisFormat("it does not have crawlfleet's schema")
    return old


def _groups(table: Table) -> Iterator[list[list[Any]]]:
    rows: list[list[Any]] = []
    characters = 0
    for row in table.rows():
        values = [*_own_values(row), *(as_text(row.fields.get(name)) for name in table.fields)]
        rows.append(values)
        characters += sum(map(_size, values))
        if characters >= GROUP_CHARACTERS or len(rows) * len(values) >= GROUP_CELLS:
            yield rows
            rows, characters = [], 0
    if rows:
        yield rows


def _size(value: Any) -> int:
    if isinstance(value, list):
        return sum(200 + len(link["url"] or "") for link in value)
    return len(value) if isinstance(value, str | bytes) else 0


def _own_values(row: Row) -> Iterator[Any]:
    record = row.record | {"row_number": row.number}
    if record.get("body_encoding") == "base64":
        record |= {"body": None, "raw_body": record.get("body")}
    for name, column in _COLUMNS.items():
        value = None if column.once and row.number > 1 else record.get(name)
        try:
            yield None if value is None else column.read(value)
        except (ValueError, TypeError, LookupError, OverflowError):
            # Only a record of another producer has a member of the wrong type.
            yield None
