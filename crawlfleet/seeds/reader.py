"""Opens a seed file, and hands it to the reader for its format."""

import re
from collections.abc import Iterator
from typing import IO

from crawlfleet.seeds.entries import COMMENT_MARKS, BadLine, Entry, Request, Seed, without_repeats
from crawlfleet.seeds.html_links import is_bookmarks, read_anchors
from crawlfleet.seeds.json_values import is_json, read_json_document, read_json_lines
from crawlfleet.seeds.markdown_signs import is_markdown
from crawlfleet.seeds.results import starts_with_result
from crawlfleet.seeds.sitemaps import read_sitemap_file
from crawlfleet.seeds.table import read_table
from crawlfleet.seeds.text import SeedFileError, as_text, numbered_lines, open_bytes, read_whole
from crawlfleet.web.sitemaps import is_sitemap

__all__ = ["BadLine", "Request", "Seed", "SeedFileError", "read_seeds"]

HEAD_CHARACTERS = 64 * 1024
# These two formats are read whole. The limits are in characters.
MAX_BOOKMARKS = 64_000_000
MAX_MARKDOWN = 8_000_000

# `[::1]` and `[Section]` start with a bracket too.
_JSON_START = re.compile(r'\{|\[\s*(?:["{\[\]]|(?:-?\d+|null)\s*[,\]]|//|$)')
# So do `[1](http://example.com/)` and `[1]: http://example.com/`, which are not JSON either.
_MARKDOWN_START = re.compile(r"\[[^][]*+\][(:]")


def read_seeds(source: str) -> Iterator[Seed | Request | BadLine]:
    """Stream what a file holds, in order; `-` is standard input.

    In a list, every line but blanks, comments, the header and (logged) titles gives an entry.
    Raises SeedFileError, while iterating, if the file is unreadable, not text, or without entries.
    """
    name = "standard input" if source == "-" else source
    empty = True
    with open_bytes(source, name) as (head, stream):
        for entry in _read_bytes(head, stream, source, name):
            empty = False
            yield entry
    if empty:
        raise SeedFileError(f"{name} holds no seeds; put one URL or host name on each line")


def _read_bytes(head: bytes, stream: IO[bytes], source: str, name: str) -> Iterator[Entry]:
    if head.startswith((b"WARC/1.", b"WARC/0.")):
        # Imported only for such a file, to keep the start of a command quick.
        from crawlfleet.seeds.warc import read_warc

        return without_repeats(read_warc(stream))
    if is_sitemap(head):
        return without_repeats(read_sitemap_file(stream))
    return _read_text(as_text(head, stream, name), source, name)


def _read_text(text: IO[str], source: str, name: str) -> Iterator[Entry]:
    head = text.read(HEAD_CHARACTERS)
    if is_bookmarks(head):
        return without_repeats(read_anchors(read_whole(head, text, name, MAX_BOOKMARKS)))
    if (entries := _read_json(head, text, name)) is not None:
        return without_repeats(entries) if starts_with_result(head) else entries
    if is_markdown(source, head):
        from crawlfleet.seeds.markdown import read_markdown

        return without_repeats(iter(read_markdown(read_whole(head, text, name, MAX_MARKDOWN))))
    return read_table(numbered_lines(head, text, name))


def _read_json(head: str, text: IO[str], name: str) -> Iterator[Entry] | None:
    """None if the file is not JSON."""
    stripped = (line.strip().lstrip("\ufeff") for line in head.split("\n"))
    lines = [line for line in stripped if line and not line.startswith(COMMENT_MARKS)][:3]
    if lines and _MARKDOWN_START.match(lines[0]):
        return None
    if lines and _JSON_START.match(lines[0]) and not _is_json_lines(lines):
        return read_json_document(head, text)
    if any(line.startswith('{"') for line in lines) or _is_json_lines(lines):
        return read_json_lines(numbered_lines(head, text, name))
    return None


def _is_json_lines(lines: list[str]) -> bool:
    """Judged by two lines, so that a broken first one does not take the rest with it."""
    if len(lines) < 2 or not _JSON_START.match(lines[0]):
        return False
    if lines[0].startswith("{"):
        return is_json(lines[0]) or lines[1].startswith("{")
    return is_json(lines[0]) and lines[1].startswith("[")
