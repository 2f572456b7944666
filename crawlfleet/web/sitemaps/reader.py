"""Streams the URLs of a sitemap: XML, an index, RSS, Atom, JSON Feed or plain text."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from crawlfleet.web.sitemaps.content import CHUNK, MAX_SITEMAP_BYTES, Content
from crawlfleet.web.sitemaps.entries import ReadingStopped, SitemapEntry, Stop, WrittenLink
from crawlfleet.web.sitemaps.formats import find_root, is_json_feed
from crawlfleet.web.sitemaps.json_links import json_links
from crawlfleet.web.sitemaps.xml_links import XmlLinks
from crawlfleet.web.sitemaps.xml_tags import read_tags
from crawlfleet.web.urls import MAX_URL_LENGTH, resolve

# A long `xml:base` would otherwise multiply a small file into gigabytes of URLs.
_MAX_URL_CHARACTERS = 2 * MAX_SITEMAP_BYTES
_MAX_LINKS = 2_000_000
_URL_LINE = re.compile(rb"^[ \t]*+(https?://.*)", re.I | re.M)


def read_sitemap(body: bytes, url: str) -> "SitemapReader":
    """The normal URLs in the sitemap at `url`, each once, as far as it can be read.

    Never raises. Afterwards, the result's `stopped` says whether some of the file was missed.
    """
    return SitemapReader(body, url)


class SitemapReader(Iterator[SitemapEntry]):
    """Iterates once over the entries of a body, gzipped or not. A local file has no `url`."""

    def __init__(self, body: bytes, url: str | None) -> None:
        self._content = Content(body)
        self._url = url
        self._entries = self._resolved()
        self.stopped: Stop | None = None
        """After the last entry: why the reading ended early, or None if it did not."""

    def __next__(self) -> SitemapEntry:
        return next(self._entries)

    def written_links(self) -> Iterator[WrittenLink]:
        """In place of the entries: every link as it is written, even if invalid or repeated."""
        characters = 0
        try:
            for count, link in enumerate(self._links()):
                characters += len(link.href) + len(link.base or "")
                if count == _MAX_LINKS or characters > _MAX_URL_CHARACTERS:
                    raise ReadingStopped(Stop.TOO_MANY_ELEMENTS)
                yield link
        except ReadingStopped as stop:
            self.stopped = stop.reason
        self.stopped = self._content.stopped or self.stopped

    def _resolved(self) -> Iterator[SitemapEntry]:
        # Every language of a page lists all the others. Hashes take less memory than URLs.
        seen: set[int] = set()
        for link in self.written_links():
            url = resolve(link.href, link.base)
            if url and len(url) <= MAX_URL_LENGTH:
                entry = SitemapEntry(url, link.is_sitemap)
                if (key := hash(entry)) not in seen:
                    seen.add(key)
                    yield entry

    def _links(self) -> Iterator[WrittenLink]:
        chunks = self._content.chunks()
        head = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
        if head.lstrip().startswith(b"{"):
            content = b"".join(chain([head], chunks))
            if is_json_feed(content):
                yield from json_links(content, self._url)
        elif (root := find_root(head)) is not None:
            line = 1 + head.count(b"\n", 0, root)
            tags = read_tags(chain([head[root:]], chunks), self._content.decode, line)
            yield from XmlLinks(self._url).read(tags)
        elif not head.lstrip().startswith(b"<"):
            yield from self._text_links(chain([head], chunks))

    def _text_links(self, chunks: Iterable[bytes]) -> Iterator[WrittenLink]:
        line = 1
        for text in self._whole_lines(chunks):
            counted = 0
            for match in _URL_LINE.finditer(text) if b"://" in text else ():
                line += text.count(b"\n", counted, match.start())
                counted = match.start()
                yield WrittenLink(line, self._content.decode(match[1]).strip(), None)
            line += text.count(b"\n", counted)

    def _whole_lines(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """The same text in pieces that end with a line, and without a last line that is cut."""
        rest = b""
        for chunk in chunks:
            text = (rest + chunk).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            lines, end, rest = text.rpartition(b"\n")
            yield lines + end
            # What remains of an endless line is still too long to be a URL.
            rest = rest[:CHUNK]
        if not self._content.stopped:
            yield rest
