"""Counts the code blocks and tables of a manual that are still there when its Markdown is read."""

import re
from collections import Counter
from collections.abc import Callable

from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser, LexborNode

from benchmarks.web import manual_root
from crawlfleet.web.document import read_document

# Where each manual has its content. Only the count uses this; the extractors get whole pages.
CONTENT = {
    "postgresql-doc-15": "body > div:not(.navheader):not(.navfooter)",
    "apache2-doc": "#page-content",
    "python3.11-doc": "div.body",
    "python-django-doc": "#yui-main",
    "sqlite3-doc": "body",
}
_READER = MarkdownIt("commonmark").enable("table")


def survivors(
    package: str, extractors: list[Callable[[str, str], str]], step: int
) -> dict[str, list[int]]:
    """Of every `step`th page: how many the source has, and then how many each extractor kept."""
    totals = {what: [0] * (1 + len(extractors)) for what in ("code blocks", "tables")}
    for path in sorted(p for p in manual_root(package).rglob("*.html") if p.is_file())[::step]:
        url = f"http://example.com/{path.name}"
        html = read_document(url, path.read_bytes(), b"text/html", want_links=False).html
        source = LexborHTMLParser(html).css(CONTENT[package])
        code, tables = code_blocks(source), data_tables(source)
        totals["code blocks"][0] += code.total()
        totals["tables"][0] += tables.total()
        for number, extractor in enumerate(extractors if code or tables else (), 1):
            result = LexborHTMLParser(_READER.render(extractor(html, url))).css("body")
            totals["code blocks"][number] += (code & code_blocks(result)).total()
            totals["tables"][number] += (tables & data_tables(result)).total()
    return totals


def code_blocks(roots: list[LexborNode]) -> Counter:
    """Each as its lines, with their indentation. Blank lines do not count."""
    blocks = Counter()
    for pre in (pre for root in roots for pre in root.css("pre")):
        for line_break in pre.css("br"):
            line_break.replace_with("\n")
        lines = [line.rstrip() for line in pre.text().replace("\xa0", " ").splitlines()]
        if any(lines):
            blocks[tuple(filter(None, lines))] += 1
    return blocks


def data_tables(roots: list[LexborNode]) -> Counter:
    """Each as the letters and digits of its cells, by row. It has two rows and columns."""
    tables = Counter()
    for table in (table for root in roots for table in root.css("table")):
        rows = [
            tuple(filter(None, (re.sub(r"\W", "", cell.text()) for cell in row.css("td, th"))))
            for row in table.css("tr")
        ]
        rows = list(filter(None, rows))
        if len(rows) > 1 and max(map(len, rows)) > 1 and len(table.css("table")) == 1:
            tables[tuple(rows)] += 1
    return tables
