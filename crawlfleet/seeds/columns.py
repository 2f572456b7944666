"""Works out which delimiter a seed file's rows use, and which columns hold what."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from crawlfleet.seeds.entries import (
    BARE_HOST,
    HAS_SCHEME,
    is_ip,
    is_ip_name,
    letters,
    seed_name_rank,
)

DELIMITERS = "\t;,|"
# What a cell looks like, as its weight in the choice of the seeds' column.
OTHER, ADDRESS, HOST, URL = 0, 1, 4, 6

PAST_HOST = re.compile(r"(?:(?:https?:)?//|(?!))?+[^/?#]+[/?#]", re.I)
# Loose on purpose: a mistyped address is to be reported, not taken for another column.
IP_LIKE = re.compile(r"\d+(?:\.\d+){3,}|[\da-f]*:[\da-f]*:[\da-f:.]*(?<!\d\d:\d\d:\d\d)", re.I)


class Columns(NamedTuple):
    """The layout of a table: its delimiter, its width, and where the URL and the address are."""

    delimiter: str
    width: int
    url: int
    ip: int | None
    named: bool
    """Whether a header names the URL's column. Only then may other columns hold URLs too."""
    attrs: tuple[tuple[int, str], ...] = ()
    """The index and the name of each column that goes into the seeds' `attrs`."""


def split(text: str, delimiter: str) -> list[str]:
    """The trimmed cells of one row."""
    if '"' in text:
        try:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            cells = text.split(delimiter)
    else:
        cells = text.split(delimiter)
    return [cell.strip() for cell in cells]


def kind(cell: str) -> int:
    if HAS_SCHEME.match(cell):
        return URL
    if IP_LIKE.fullmatch(cell):
        return ADDRESS
    return HOST if BARE_HOST.match(cell) else OTHER


def named_columns(header: str, rows: Sequence[str]) -> Columns | None:
    """The columns of a table with this header, or None if the rows do not match it."""
    delimiter = max(DELIMITERS, key=lambda d: len(split(header, d)))
    names = split(header, delimiter)
    table = [split(row, delimiter) for row in rows]
    if len(names) < 2 or not any(len(cells) >= 2 for cells in table):
        return None
    scores = _scores(table, len(names))
    ranks = {i: rank for i, name in enumerate(names) if (rank := seed_name_rank(name)) is not None}
    filled = [i for i in ranks if scores[i]]
    if not filled:
        return None
    url = min(filled, key=ranks.__getitem__)
    named_ip = next((i for i, name in enumerate(names) if is_ip_name(name)), None)
    ip = _unnamed_ip_column(table, names, url) if named_ip is None else named_ip
    others = [(i, name) for i, name in enumerate(names) if name and i not in (url, ip)]
    return Columns(delimiter, len(names), url, ip, named=True, attrs=_numbered_apart(others))


def _unnamed_ip_column(table: list[list[str]], names: list[str], url: int) -> int | None:
    """A column of addresses under some other name than `ip`."""
    column = _ip_column(table, len(names), url)
    if column is None:
        # Such a column may be empty in all the rows that were sampled.
        empty = (i for i, name in enumerate(names) if letters(name) == "address" and i != url)
        return next((i for i in empty if len(names) == 2 and not any(_values(table, i))), None)
    if letters(names[column]) in ("", "address"):
        return column
    values = _values(table, column)
    if sum(map(is_ip, values)) * 2 <= len(values):
        return None
    return column


def _numbered_apart(columns: list[tuple[int, str]]) -> tuple[tuple[int, str], ...]:
    """A name that is repeated gets its column's number, as in `tag` and `tag_3`."""
    indexes: dict[str, int] = {}
    for index, name in columns:
        while name in indexes:
            name += f"_{index + 1}"
        indexes[name] = index
    return tuple((index, name) for name, index in indexes.items())


def guess_columns(rows: Sequence[str]) -> Columns | None:
    """The columns that most of these rows share; None if each may just as well be one URL."""
    found = []
    for delimiter in DELIMITERS:
        if not any(delimiter in row for row in rows):
            continue
        table = [split(row, delimiter) for row in rows]
        width, count = Counter(map(len, table)).most_common(1)[0]
        if width < 2 or count * 2 <= len(rows):
            continue
        scores = _scores(table, width)
        url = scores.index(max(scores))
        sure = sum(
            _is_delimited(row, cells, delimiter, url)
            for row, cells in zip(rows, table, strict=True)
            if len(cells) == width and kind(cells[url])
        )
        if sure:
            ip = _ip_column(table, width, url)
            found.append((sure, Columns(delimiter, width, url, ip, named=False)))
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _is_delimited(row: str, cells: list[str], delimiter: str, url: int) -> bool:
    """Whether the row cannot be one URL that has the delimiter in its path or query."""
    if delimiter == "\t" or row.startswith('"'):
        return True
    if url or not PAST_HOST.match(cells[0]):
        return not PAST_HOST.match(cells[0]) or not kind(cells[0])
    if any(map(IP_LIKE.fullmatch, cells[1:])):
        # `?dns=192.0.2.1,192.0.2.2` is a list inside the URL.
        return not re.search(r"=\d+(?:\.\d+){3}$", cells[0])
    return not cells[-1] or bool(re.search(r'[\s"]', row))


def _scores(table: list[list[str]], width: int) -> list[int]:
    return [sum(kind(cells[i]) for cells in table if i < len(cells)) for i in range(width)]


def _values(table: list[list[str]], column: int) -> list[str]:
    return [cells[column] for cells in table if column < len(cells) and cells[column]]


def _ip_column(table: list[list[str]], width: int, url: int) -> int | None:
    for column in range(width):
        values = _values(table, column)
        addresses = sum(IP_LIKE.fullmatch(value) is not None for value in values)
        if column != url and addresses and addresses * 3 >= len(values):
            return column
    return None
