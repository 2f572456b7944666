"""Picks the links out of a JSON Feed.

A JSON parser gives nothing of a file with one fault, so this follows only strings and brackets.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice

from crawlfleet.web.sitemaps.entries import MAX_TOKENS, ReadingStopped, Stop, WrittenLink

# A quote ends a string only before punctuation or a line end, since some are left unescaped.
# A long string is read in parts, since a call of `re` keeps every other thread waiting.
_STRING_PART = re.compile(
    rb'(?:[^"\\]++|\\.|"(?![ \t]*+(?:[:}\]\r\n]|,\s*+["{\[\]}\d]))|(?!)){1,10000}+', re.S
)
_STRING_END = re.compile(rb'("?)(\s*+:)?')
_TOKEN_START = re.compile(rb'["\][{}]')
# The keys that may hold an item's URL, best first.
_URL_KEYS = (b"url", b"external_url", b"id")
_MAX_DEPTH = 100


def json_links(content: bytes, url: str | None) -> Iterator[WrittenLink]:
    """The items' links and the next page. Raises ReadingStopped if the feed does not end."""
    # For each open object or array: its bracket, and the key that it is the value of.
    path: list[tuple[bytes, bytes]] = []
    item: dict[bytes, WrittenLink] = {}
    key, line, counted = b"", 1, 0
    tokens = _tokens(content)
    for start, text, quote, colon in islice(tokens, MAX_TOKENS):
        in_item = len(path) == 3 and path[1] == (b"[", b"items")
        if colon and text is not None:
            key = text
            continue
        if text is None:
            bracket = content[start : start + 1]
            lacks_end = not key and bracket == b"{" and in_item
            if in_item and (lacks_end or bracket in b"]}"):
                yield from _best(item)
                item = {}
            if bracket in b"[{":
                if len(path) == _MAX_DEPTH:
                    raise ReadingStopped(Stop.TOO_MANY_ELEMENTS)
                if not lacks_end:
                    path.append((bracket, key))
            elif path and (bracket == b"]" or path[-1][0] == b"{"):
                path.pop()
        elif quote and (key in _URL_KEYS if in_item else key == b"next_url" and len(path) == 1):
            line += content.count(b"\n", counted, start)
            counted = start
            link = WrittenLink(line, _string(text), url, is_sitemap=not in_item)
            if link.href and not in_item:
                yield link
            elif link.href and (key != b"id" or link.href.startswith(("http://", "https://"))):
                item[key] = link
        key = b""
    yield from _best(item)
    if next(tokens, None):
        raise ReadingStopped(Stop.TOO_MANY_ELEMENTS)
    if path:
        raise ReadingStopped(Stop.CUT)


def _tokens(content: bytes) -> Iterator[tuple[int, bytes | None, bool, bool]]:
    """Where each bracket or string starts; a string's text, and whether `"` and `:` follow it."""
    position = 0
    while token := _TOKEN_START.search(content, position):
        position = token.end()
        if token[0] != b'"':
            yield token.start(), None, False, False
            continue
        while part := _STRING_PART.match(content, position):
            position = part.end()
        end = _STRING_END.match(content, position)
        assert end is not None
        yield token.start(), content[token.end() : position], bool(end[1]), bool(end[2])
        position = end.end()


def _best(item: dict[bytes, WrittenLink]) -> list[WrittenLink]:
    return [item[key] for key in _URL_KEYS if key in item][:1]


def _string(source: bytes) -> str:
    text = source.decode(errors="replace")
    try:
        return str(json.loads(f'"{text}"', strict=False)).strip()
    except ValueError:
        return text.strip()
