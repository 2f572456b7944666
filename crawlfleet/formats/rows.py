"""Results as the rows of a table: a page's own columns, and one for each field or item's key."""

import base64
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from crawlfleet.formats.converters import Results
from crawlfleet.formats.entries import read_object
from crawlfleet.utils.jsonio import Record, encode
from crawlfleet.utils.redaction import redact

# Items whose keys are data would otherwise make a table grow with the square of their number.
MAX_FIELDS = 1000
MORE_FIELDS = "more_fields"
_PREFIX = "page_"


class Row(NamedTuple):
    """One row. `number` counts the rows of one result, from 1."""

    record: Record
    fields: Record
    number: int


class Table:
    """Reads the results once for their columns, and once more for each call of `rows`.

    `own` are the names of a page's own columns, and `earlier` is the header of a file whose rows
    will come first.
    """

    def __init__(self, results: Results, own: Collection[str], earlier: Iterable[str] = ()) -> None:
        self._results = results
        self.filled: set[str] = set()
        """The names of the results' members that have a value somewhere."""
        self._crawls_with_each: set[str] = set()
        self._earlier_own = _own_in(earlier := list(earlier), own)
        names = dict.fromkeys(name for name in earlier if name not in self._earlier_own)
        for record in self._records():
            self.filled.update(name for name, value in record.items() if value is not None)
            if isinstance(record.get("fields"), list):
                self._crawls_with_each.add(_crawl_of(record))
            for fields in _fields_of(record):
                for name in fields:
                    if name not in names:
                        names[name if len(names) < MAX_FIELDS else MORE_FIELDS] = None
        self.fields = names.keys()
        # Some readers, such as DuckDB, ignore the case of a name.
        taken = {name.lower() for name in names}
        self.headings = {name: _free_name(name, taken) for name in own}
        """The heading of each of a page's own columns, which gives way to a field of its name."""

    def had(self, name: str) -> bool:
        """Whether the earlier file has this column of a page's own."""
        return name in self._earlier_own.values()

    def heading_now(self, earlier: str) -> str:
        name = self._earlier_own.get(earlier)
        return self.headings[name] if name else earlier

    def rows(self) -> Iterator[Row]:
        for record in self._records():
            # A page that could not be read for matches of `each` has none.
            if record.get("fields", {}) is None and _crawl_of(record) in self._crawls_with_each:
                continue
            for number, fields in enumerate(_fields_of(record), 1):
                if more := {name: v for name, v in fields.items() if name not in self.fields}:
                    fields = fields | {MORE_FIELDS: more}
                yield Row(record, fields, number)

    def _records(self) -> Iterator[Record]:
        for value in self._results():
            record = read_object(value)
            if record is None or not {"item", "status_code", "action"} & record.keys():
                yield {"item": record or {"unreadable": base64.b64encode(value).decode()}}
            elif record.get("action") != "failed" and not record.get("duplicate_of"):
                yield redact(record) | {"content_type": _content_type(record)}


def as_text(value: Any) -> str | None:
    """Text stays as it is, and any other value becomes its JSON."""
    if value is None:
        return None
    if isinstance(value, str):
        return _well_formed(value)
    try:
        return encode(value).decode()
    except (OverflowError, ValueError):  # A number such as 1e999, from another producer.
        return str(value)


def _well_formed(text: str) -> str:
    """Without lone surrogates, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode()


def _fields_of(record: Record) -> list[Record]:
    value = record["item"] if "item" in record else record.get("fields")
    rows = value if isinstance(value, list) and "item" not in record else [value]
    return [
        {_well_formed(name): member for name, member in row.items()}
        if isinstance(row, dict)
        else ({} if row is None else {"item": row})
        for row in rows
    ]


def _crawl_of(record: Record) -> str:
    return f"{record.get('appid')} {record.get('crawlid')}"


def _content_type(record: Record) -> Any:
    headers = record.get("response_headers")
    values = headers.get("Content-Type") if isinstance(headers, dict) else None
    return values[-1] if values and isinstance(values, list) else None


def _free_name(name: str, taken: set[str]) -> str:
    while name in taken:
        name = _PREFIX + name
    return name


def _own_in(header: list[str], own: Collection[str]) -> dict[str, str]:
    """The headings that stand for a page's own columns, each with that column's name."""
    found, headings = {}, {heading.lower() for heading in header}
    for name in own:
        heading = _free_name(name, headings).removeprefix(_PREFIX)
        if heading in header:
            found[heading] = name
    return found
