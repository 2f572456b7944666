"""Tables for a terminal, in which crawled text stays text."""

from collections.abc import Iterable, Sequence

from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

# Wide enough for a URL and a cause, where there is no terminal to fit.
PIPED_WIDTH = 400


def open_console() -> Console:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    return console


def plain(value: object, style: str = "") -> Text:
    """Never read as markup; a control or formatting character shows as its escape."""
    text = f"{value:,}" if isinstance(value, int) else str(value)
    return Text("".join(c if c.isprintable() else ascii(c)[1:-1] for c in text), style)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """Whole numbers are set to the right."""
    rows = list(rows)
    result = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        numeric = any(isinstance(row[index], int) for row in rows)
        justify: JustifyMethod = "right" if numeric else "left"
        result.add_column(heading, justify=justify, no_wrap=numeric, overflow="fold")
    for row in rows:
        result.add_row(*map(plain, row))
    return result
