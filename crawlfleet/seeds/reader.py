"""Opens a seed file, and hands it to the reader for its format."""

import re
from collections.abc import Iterator
from typing import IO

from crawlfleet.seeds.entries import COMMENT_MARKS, BadLine, Entry, Request, Seed
from crawlfleet.seeds.json_values import is_json, read_json_document, read_json_lines
from crawlfleet.seeds.table import read_table
from crawlfleet.seeds.text import SeedFileError, numbered_lines, open_text

__all__ = ["BadLine", "Request", "Seed", "SeedFileError", "read_seeds"]

HEAD_CHARACTERS = 64 * 1024

# `[::1]` and `[Section]` start with a bracket too.
_JSON_START = re.compile(r'\{|\[\s*(?:["{\[\]]|(?:-?\d+|null)\s*[,\]]|//|$)')


def read_seeds(source: str) -> Iterator[Seed | Request | BadLine]:
    """Stream what a file holds, in order; `-` is standard input.

    Every line but blanks, comments, the header and titles (which are logged) gives an entry.
    Raises SeedFileError, while iterating, if the file is unreadable, not text, or without entries.
    """
    name = "standard input" if source == "-" else source
    empty = True
    with open_text(source, name) as text:
        for entry in _read(text, name):
            empty = False
            yield entry
    if empty:
        raise SeedFileError(f"{name} holds no seeds; put one URL or host name on each line")


def _read(text: IO[str], name: str) -> Iterator[Entry]:
    head = text.read(HEAD_CHARACTERS)
    stripped = (line.strip().lstrip("\ufeff") for line in head.split("\n"))
    lines = [line for line in stripped if line and not line.startswith(COMMENT_MARKS)][:3]
    if lines and _JSON_START.match(lines[0]) and not _is_json_lines(lines):
        return read_json_document(head, text)
    if any(line.startswith('{"') for line in lines) or _is_json_lines(lines):
        return read_json_lines(numbered_lines(head, text, name))
    return read_table(numbered_lines(head, text, name))


def _is_json_lines(lines: list[str]) -> bool:
    """Judged by two lines, so that a broken first one does not take the rest with it."""
    if len(lines) < 2 or not _JSON_START.match(lines[0]):
        return False
    if lines[0].startswith("{"):
        return is_json(lines[0]) or lines[1].startswith("{")
    return is_json(lines[0]) and lines[1].startswith("[")
