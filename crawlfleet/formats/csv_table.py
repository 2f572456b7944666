"""Results as CSV. docs/outputs.md lists the columns."""

import codecs
import csv
import io
import sys
from collections.abc import Iterator
from typing import IO

from crawlfleet.formats.cells import without_quote, write_cells
from crawlfleet.formats.converters import NotThisFormat, Results
from crawlfleet.formats.rows import Table, as_text

# The fields stand between these two. A column is there only if some row has a value for it.
_BEFORE = ("timestamp", "url", "status_code", "title")
_FIRST_HEADINGS = (b"timestamp,", b"page_")
_AFTER = (
    *("markdown", "text", "metadata", "extraction_error", "change", "asset", "content_type"),
    *("truncated", "depth", "found_on", "requested_url", "attrs", "crawlid", "result_id"),
)


def write(results: Results, out: IO[bytes], earlier: IO[bytes] | None = None) -> None:
    """A `Converter`."""
    write_cells(_lines(results, _read(earlier) if earlier else iter(())), out)


def _lines(results: Results, earlier: Iterator[list[str]]) -> Iterator[list[str | None]]:
    old_header = [without_quote(heading) for heading in next(earlier, [])]
    table = Table(results, (*_BEFORE, *_AFTER), old_header)
    table.filled |= {"timestamp", "url"}
    before, after = (
        [name for name in names if name in table.filled or table.had(name)]
        for names in (_BEFORE, _AFTER)
    )
    header = [*(table.headings[n] for n in before), *table.fields]
    header += [table.headings[name] for name in after]
    yield [*header]
    old_header = [table.heading_now(heading) for heading in old_header]
    for line in earlier:
        if len(line) > len(old_header):
            raise NotThisFormat("a row has more cells than its header")
        cells = dict(zip(old_header, line, strict=False))
        yield [cells.get(heading) for heading in header]
    for record, fields, number in table.rows():
        if number == 2:
            # A page's text would otherwise be repeated for each match of `each`.
            repeated = record | dict.fromkeys(("markdown", "text", "metadata"))
        own = record if number == 1 else repeated
        values = [*map(own.get, before), *map(fields.get, table.fields), *map(own.get, after)]
        yield [as_text(value) for value in values]


def _read(file: IO[bytes]) -> Iterator[list[str]]:
    if not file.readline().removeprefix(codecs.BOM_UTF8).lower().startswith(_FIRST_HEADINGS):
        raise NotThisFormat("it does not begin with the header that crawlfleet writes")
    file.seek(0)
    csv.field_size_limit(sys.maxsize)
    try:
        yield from csv.reader(io.TextIOWrapper(file, "utf-8-sig", newline=""))
    except (UnicodeDecodeError, csv.Error) as error:
        raise NotThisFormat(f"it is not CSV in UTF-8 ({error})") from None
