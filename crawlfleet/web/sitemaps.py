"""Streams the URLs of a sitemap: XML, an index, RSS, Atom or plain text, gzipped or not."""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from lxml import etree  # type: ignore[import-untyped]

from crawlfleet.web.compression import GZIP_MAGIC, inflate
from crawlfleet.web.encodings import find_encoding
from crawlfleet.web.urls import MAX_URL_LENGTH, resolve

MAX_SITEMAP_BYTES = 64 * 1024 * 1024

_CHUNK = 64 * 1024
# With these, a bomb of tiny tokens costs about as much as the largest real sitemap.
_MAX_ELEMENTS = 2_000_000
_MAX_DEPTH = 100
_MAX_REPAIRS = 1_000_000

_ROOT = re.compile(r"<!--.*?(?:-->|\Z)|(<(?:\w+:)?(?:urlset|sitemapindex|rss|feed|RDF)[\s>])", re.S)
_URL_LINE = re.compile(r"^[ \t]*+(https?://.*)", re.I | re.M)
_CDATA = re.compile(r"(<!\[CDATA\[.*?(?:\]\]>|\Z))", re.S)
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});)")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]+")
# The elements whose text is a URL, as (parent, element). Some indexes leave out `<loc>`.
_SITEMAP_PLACES = {("sitemap", "loc"), ("sitemapindex", "sitemap")}
_PLACES = {("url", "loc"), ("item", "link"), *_SITEMAP_PLACES}


class SitemapEntry(NamedTuple):
    url: str
    is_sitemap: bool
    """True for an entry of an index."""


def read_sitemap(body: bytes, url: str) -> Iterator[SitemapEntry]:
    """The normal URLs in the sitemap at `url`, as far as it can be read. Never raises."""
    chunks = _text_chunks(body)
    head = next(chunks, "").lstrip("\ufeff \t\r\n")
    # Starting at the root element passes over stray output, and over any DTD and its entities.
    if root := next((match for match in _ROOT.finditer(head) if match[1]), None):
        found = _xml_entries(chain([head[root.start() :]], chunks))
    elif head.startswith("<"):
        return
    else:
        found = _text_entries(chain([head], chunks))
    for href, is_sitemap in found:
        if href and (target := resolve(href, url)) and len(target) <= MAX_URL_LENGTH:
            yield SitemapEntry(target, is_sitemap)


def _text_chunks(body: bytes) -> Iterator[str]:
    decoder = None
    for chunk in _byte_chunks(body):
        if decoder is None:
            decoder = codecs.getincrementaldecoder(find_encoding(chunk, html=False))("replace")
        try:
            yield decoder.decode(chunk)
        except UnicodeError:  # ISO-2022 decoders overflow on an endless escape, even so.
            return


def _byte_chunks(body: bytes) -> Iterator[bytes]:
    pending, room = b"", MAX_SITEMAP_BYTES
    for piece in inflate(body) if body.startswith(GZIP_MAGIC) else [body]:
        pending += piece[:room]
        room -= len(piece)
        whole = len(pending) - len(pending) % _CHUNK
        yield from (pending[start : start + _CHUNK] for start in range(0, whole, _CHUNK))
        pending = pending[whole:]
        if room <= 0:
            break
    yield pending


def _cut_before(mark: str, chunks: Iterable[str]) -> Iterator[str]:
    """The same text in chunks that end just before `mark`, so that no URL spans two."""
    rest = ""
    for chunk in chunks:
        text = rest + chunk
        cut = text.rfind(mark)
        if cut < 0 or len(text) - cut > _CHUNK:
            cut = len(text) if len(text) > _CHUNK else 0
        yield text[:cut]
        rest = text[cut:]
    yield rest


def _text_entries(chunks: Iterable[str]) -> Iterator[tuple[str, bool]]:
    for text in _cut_before("\n", (chunk.replace("\r", "\n") for chunk in chunks)):
        if "://" in text:
            yield from ((line, False) for line in _URL_LINE.findall(text))


def _xml_entries(chunks: Iterable[str]) -> Iterator[tuple[str, bool]]:
    reader = _XmlReader()
    parser = etree.XMLParser(target=reader, recover=True, resolve_entities=False, no_network=True)
    try:
        with suppress(etree.LxmlError, ValueError):
            for text in _repaired(chunks):
                parser.feed(text.encode())
                yield from reader.found
                reader.found.clear()
        yield from reader.found
    finally:
        # This frees the buffer of an unclosed comment or tag. A cut URL that it reports is unused.
        with suppress(etree.LxmlError, ValueError):
            parser.close()


def _repaired(chunks: Iterable[str]) -> Iterator[str]:
    """Sites often leave `&` unescaped, and a recovering parser would drop it from the URL."""
    repairs = 0
    for text in _cut_before("</", chunks):
        parts = _CDATA.split(_NOT_XML.sub("", text))
        for index in range(0, len(parts), 2):
            parts[index], count = _BARE_AMPERSAND.subn("&amp;", parts[index])
            repairs += count
        yield "".join(parts)
        if repairs > _MAX_REPAIRS:
            return


class _XmlReader:
    """A parser target that keeps no tree. Namespaces are ignored, since many are wrong."""

    def __init__(self) -> None:
        self.found: list[tuple[str, bool]] = []
        self._path = [("", "")]
        self._elements = 0
        self._text = ""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._elements += 1
        if self._elements > _MAX_ELEMENTS or len(self._path) > _MAX_DEPTH:
            raise ValueError("too many elements for a sitemap")
        place = (self._path[-1][1], tag.rpartition("}")[2].rpartition(":")[2])
        self._path.append(place)
        self._text = ""
        if place == ("entry", "link") and attributes.get("rel", "alternate") == "alternate":
            # Without entity resolution, libxml2 leaves an attribute's `&` as this reference.
            self.found.append((attributes.get("href", "").replace("&#38;", "&"), False))

    def data(self, text: str) -> None:
        if self._path[-1] in _PLACES and len(self._text) <= _CHUNK:
            self._text += text

    def end(self, tag: str) -> None:
        if self._path[-1] in _PLACES:
            self.found.append((self._text.strip(), self._path[-1] in _SITEMAP_PLACES))
        if len(self._path) > 1:
            self._path.pop()
        self._text = ""

    def close(self) -> None:
        """lxml requires this of a target."""
