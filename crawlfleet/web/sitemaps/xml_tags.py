"""Finds the tags that matter in a sitemap or a feed, however badly the XML is formed.

An XML parser cannot do this: even in its recovery mode, libxml2 gives up at some faults and
nests the remaining entries wrongly after others. Here no tag depends on the tags before it. No
DTD is read, so no entity that a file declares is ever expanded.
"""

import re
from collections.abc import Callable, Iterator
from html.entities import html5
from typing import NamedTuple

from crawlfleet.web.sitemaps.content import CHUNK
from crawlfleet.web.sitemaps.entries import MAX_TOKENS, ReadingStopped, Stop

ROOTS = frozenset(("urlset", "sitemapindex", "rss", "feed", "rdf"))
SITEMAP_ENTRIES = frozenset(("url", "sitemap"))
FEED_ENTRIES = frozenset(("item", "entry"))
# A link inside one of these is not the link of the entry.
DETAILS = frozenset(
    ("title", "description", "summary", "content", "encoded", "source", "image", "video", "author")
)
_WITH_URL_TEXT = frozenset(("loc", "link", "guid", "id", "sitemap"))

# A comment or CDATA section that is not closed within this many bytes counts as unclosed.
_LOOKAHEAD = 1024 * 1024

_NAMES = "|".join(sorted(ROOTS | SITEMAP_ENTRIES | FEED_ENTRIES | DETAILS | _WITH_URL_TEXT))
_NAME = rf"(?:([\w.-]{{1,40}}+):)?({_NAMES}|channel)(?=[\s/<>])"
_NO_TAG = rf"<(?!/?(?:[\w.-]{{1,40}}+:)?(?:{_NAMES})\b)"
# A quoted value may hold markup, but only if its closing quote is where an attribute can end.
_QUOTED = "|".join(
    rf"{quote}(?:[^{quote}<]++|{_NO_TAG}|(?!))*+{quote}(?=\s*+/?>|\s*+[\w:.-]++\s*+=)"
    for quote in "\"'"
)
_TOKEN = re.compile(
    rf"""<(?:(/?){_NAME}((?:[^<>=]++|=\s*+(?:{_QUOTED})|=|(?!))*+)(>?)|!\[CDATA\[|!--)""".encode(),
    re.I,
)
_TOKEN_START = re.compile(rf"<(?:/?{_NAME}|!\[CDATA\[|!--)".encode(), re.I)
_LONGEST_START = 100
_SECTION_MARKS = {
    b"<!--": re.compile(rb"-->|<!--"),
    b"<![CDATA[": re.compile(rb"\]\]>|<!\[CDATA\[", re.I),
}
_ENTRY_END = re.compile(rb"</(?:[\w.-]{1,40}:)?(?:url|sitemap|item|entry)\s*+>", re.I)
_SECTION = rb"<!\[CDATA\[((?:(?!\]\]>|</).)*)(?:\]\]>)?|<!--(?:(?!-->|</).)*(?:-->)?"
_SECTIONS = re.compile(_SECTION, re.I | re.S)
_TEXT = re.compile(rb"(?>[^<]++|%b|<(?![/?]|[\w:]++[^<>]*+>))*" % _SECTION, re.I | re.S)
# A short cut for the usual case: printable ASCII without `&` or `<`, and then the end tag.
_PLAIN_TEXT = re.compile(rb"([!-%'-;=-~]++)</(?:loc|link)>")
_ATTRIBUTE = re.compile(
    r"""(?<![\w:.-])([\w:.-]++)\s*+=\s*+
        (?: (?:"([^"]*+)"|'([^']*+)') (?=\s|$|[\w:.-]++=["'])
          | ["'“”‘’]?([^\s"<>“”]*) )  # The quotes are missing, or do not match.""",
    re.X,
)
_REFERENCE = re.compile(r"&(?:#0*([0-9]{1,8})|#[xX]0*([0-9a-fA-F]{1,7})|([a-zA-Z0-9]{1,32}));")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufeff\ufffe\uffff]")


class Tag(NamedTuple):
    """A start or end tag. Its prefix and name are in lower case."""

    line: int
    prefix: str
    name: str
    is_end: bool
    is_empty: bool
    attributes: dict[str, str]
    text: str
    """What follows a start tag whose text may be a URL; empty if that text is cut short."""


def read_tags(chunks: Iterator[bytes], decode: Callable[[bytes], str], line: int) -> Iterator[Tag]:
    """The tags outside comments and CDATA sections. Raises ReadingStopped after too many."""
    buffer, position, counted, more = b"", 0, 0, True
    for _ in range(MAX_TOKENS):
        if more and len(buffer) - position < _LOOKAHEAD:
            line += buffer.count(b"\n", counted, position)
            buffer, more = _refilled(buffer[position:], chunks)
            position = counted = 0
        token = _next_token(buffer, position)
        start = token.start() if token else len(buffer) - CHUNK
        if more and len(buffer) - start < _LOOKAHEAD:
            position = start
            continue
        if token is None:
            return
        position = token.end()
        slash, prefix, raw_name, attributes, bracket = token.groups(b"")
        if not raw_name:
            position = _after_section(buffer, token)
            continue
        if not bracket and position == len(buffer):
            continue
        line += buffer.count(b"\n", counted, start)
        counted = start
        name, is_empty, text = raw_name.decode().lower(), attributes.endswith(b"/"), ""
        if name in _WITH_URL_TEXT and not slash and not is_empty:
            text, position = _read_text(buffer, position, decode)
        values = _read_attributes(decode(attributes.removesuffix(b"/"))) if attributes else {}
        yield Tag(line, prefix.decode().lower(), name, bool(slash), is_empty, values, text)
    raise ReadingStopped(Stop.TOO_MANY_ELEMENTS)


def _next_token(buffer: bytes, start: int) -> re.Match[bytes] | None:
    """Searches a chunk at a time, since a call of `re` keeps every other thread waiting."""
    for position in range(start, len(buffer), CHUNK):
        found = _TOKEN_START.search(buffer, position, position + CHUNK + _LONGEST_START)
        if found:
            return _TOKEN.match(buffer, found.start())
    return None


def _refilled(rest: bytes, chunks: Iterator[bytes]) -> tuple[bytes, bool]:
    """A longer buffer, and whether more may follow it."""
    buffer = bytearray(rest)
    for chunk in chunks:
        buffer += chunk
        if len(buffer) >= 2 * _LOOKAHEAD:
            return bytes(buffer), True
    return bytes(buffer), False


def _after_section(buffer: bytes, opening: re.Match[bytes]) -> int:
    """Where to go on after the start of a comment or CDATA section.

    One that is never closed is read as markup, so that it hides no later entry.
    """
    mark = _SECTION_MARKS[opening[0].upper()].search(buffer, opening.end())
    if mark is None:
        return opening.end()
    if mark[0].endswith(b">"):
        return mark.end()
    return opening.end() if _ENTRY_END.search(buffer, opening.end(), mark.start()) else mark.start()


def _read_text(buffer: bytes, start: int, decode: Callable[[bytes], str]) -> tuple[str, int]:
    """The text up to the next tag, and where it ends."""
    limit = min(start + CHUNK, len(buffer))
    if plain := _PLAIN_TEXT.match(buffer, start, limit):
        return plain[1].decode(), plain.end()
    match = _TEXT.match(buffer, start, limit)
    assert match is not None
    if match.end() == limit or buffer.startswith(b"<?", match.end()):
        return "", match.end()
    # Splitting puts the content of each CDATA section at an odd index.
    parts = [decode(part or b"") for part in _SECTIONS.split(match[0])]
    text = "".join(part if index % 2 else _unescape(part) for index, part in enumerate(parts))
    return _trim(text), match.end()


def _read_attributes(source: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for name, double, single, bare in _ATTRIBUTE.findall(source):
        values.setdefault(name.lower(), _trim(_unescape(double or single or bare.rstrip("'’"))))
    return values


def _trim(text: str) -> str:
    return _NOT_XML.sub("", text).strip().strip("\u200b")


def _unescape(text: str) -> str:
    """Decode the references of XML and HTML. Any other `&` is part of the URL."""
    if "&" not in text:
        return text
    # Some sites write a character as two references, one for each half of its UTF-16 form.
    halves = _REFERENCE.sub(_character, text).encode("utf-16-le", "surrogatepass")
    return halves.decode("utf-16-le", "replace")


def _character(reference: re.Match[str]) -> str:
    decimal, hexadecimal, name = reference.groups()
    if name:
        return html5.get(name + ";", reference[0])
    code = int(decimal) if decimal else int(hexadecimal, 16)
    return chr(code) if code <= 0x10FFFF else "\ufffd"
