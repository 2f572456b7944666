"""Tells a table of data from one that lays a page out, and puts its cells into columns."""

from selectolax.lexbor import LexborNode

MAX_COLSPAN = 100
# No table of data has a cell with this many characters, unless it also has headings.
_LARGE_CELL = 1500

Grid = list[list[LexborNode | None]]


def data_grid(table: LexborNode) -> Grid | None:
    """The rows, with None where another cell spans. None if the table holds no rows of data."""
    if table.attrs.get("role") in ("presentation", "none") or len(table.css("table")) > 1:
        return None
    rows = [[c for c in row.iter() if c.tag in ("td", "th")] for row in table.css("tr")]
    rows = [row for row in rows if row]
    if not rows or max(map(len, rows)) < 2 or (len(rows) < 2 and not table.css_first("th")):
        return None
    if not table.css_first("th, thead") and (
        table.css_first("pre, h1, h2")
        or any(len(cell.text(strip=True)) > _LARGE_CELL for row in rows for cell in row)
    ):
        return None
    return _in_columns(rows)


def _in_columns(rows: list[list[LexborNode]]) -> Grid:
    grid: Grid = []
    # For each column that a cell spans down into, the first row that is free again.
    taken_until: dict[int, int] = {}
    for number, cells in enumerate(rows):
        row: list[LexborNode | None] = []
        for cell in cells:
            while taken_until.get(len(row), 0) > number:
                row.append(None)
            attributes = cell.attributes
            width = min(_span(attributes.get("colspan")), MAX_COLSPAN)
            if (height := _span(attributes.get("rowspan"))) > 1:
                taken_until |= dict.fromkeys(range(len(row), len(row) + width), number + height)
            row += [cell, *[None] * (width - 1)]
        while row[-1] is None:
            row.pop()
        grid.append(row)
    return grid


def _span(text: str | None) -> int:
    digits = (text or "").strip()[:5]
    return max(int(digits), 1) if digits.isdecimal() else 1
