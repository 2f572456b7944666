"""Writes CSV that a spreadsheet opens as text."""

import codecs
import csv
import re
from collections.abc import Iterable
from typing import IO

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?[0-9]+(?:[.,][0-9]+)*%?")


def write_cells(rows: Iterable[Iterable[str | None]], out: IO[bytes]) -> None:
    # Without the byte order mark, Excel takes the file for the system's old encoding.
    text = codecs.getwriter("utf-8-sig")(out, "replace")
    csv.writer(text).writerows([_no_formula(cell or "") for cell in row] for row in rows)


def without_quote(cell: str) -> str:
    """A cell as it was before `write_cells`."""
    return cell[1:] if cell.startswith("'") and _no_formula(cell[1:]) == cell else cell


def _no_formula(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
