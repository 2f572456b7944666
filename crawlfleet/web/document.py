"""Reads a response's body: its text, title and links."""

from dataclasses import dataclass, field

from crawlfleet.web.encodings import decode, find_encoding
from crawlfleet.web.links import Link, LinkCollector, base_url, relations
from crawlfleet.web.markup import WINDOW, attribute, plain_text, start_tags
from crawlfleet.web.media import Kind, kind_of
from crawlfleet.web.urls import MAX_URL_LENGTH, host_of, resolve

__all__ = ["Document", "Link", "read_document"]

MAX_TITLE = 1000
HEAD_CHARACTERS = 16_384
_MAX_STYLESHEETS = 100


@dataclass(slots=True)
class Document:
    """What can be read from a body without building a DOM."""

    url: str
    kind: Kind
    text: str | None = field(default=None, repr=False)
    """None for a binary body."""
    encoding: str | None = None
    lossless: bool = False
    """Whether `text.encode(encoding)` gives the body back."""
    title: str | None = None
    links: list[Link] = field(default_factory=list)
    links_dropped: int = 0
    """Links left out for their number or their length."""
    noindex: bool = False
    """The page asks not to be indexed. Like its links, this is read only if those are wanted."""

    @property
    def html(self) -> str:
        """The text if it is HTML, else nothing."""
        return (self.text or "") if self.kind in (Kind.HTML, Kind.XHTML) else ""

    def stylesheets(self) -> list[str]:
        """The URLs of the linked style sheets, in order."""
        return self._linked("stylesheet", self.html)

    def canonical(self) -> str | None:
        """The URL that the page gives as its own, near its start."""
        return next(iter(self._linked("canonical", self.html[:HEAD_CHARACTERS])), None)

    def _linked(self, relation: str, html: str) -> list[str]:
        base, hrefs = None, []
        for name, attributes, _, _ in start_tags(html, xml=self.kind is Kind.XHTML):
            if name == "base" and base is None:
                base = base_url(attributes, self.url)
            elif name == "link" and relation in relations(attributes):
                hrefs.append(attribute(attributes, "href"))
        encoding = self.encoding or "utf-8"
        urls = (resolve(h, base or self.url, encoding) for h in hrefs[:_MAX_STYLESHEETS] if h)
        return list(dict.fromkeys(url for url in urls if url and len(url) <= MAX_URL_LENGTH))


def read_document(
    url: str,
    body: bytes,
    content_type: bytes | None,
    *,
    want_links: bool,
    refresh: bytes | None = None,
    robots_tag: bytes | None = None,
    link: bytes | None = None,
) -> Document:
    """Read any bytes served at a normal URL. Never raises.

    `refresh`, `robots_tag` and `link` are the headers `Refresh`, `X-Robots-Tag` and `Link`.
    """
    content_type = content_type or b""
    document = Document(url, kind_of(body, content_type))
    if document.kind is Kind.BINARY:
        return document
    is_html = document.kind is not Kind.TEXT
    document.encoding = find_encoding(body, content_type, html=is_html, host=host_of(url))
    document.text, document.lossless = decode(body, document.encoding)

    html = document.html
    collector = LinkCollector(url, html, document.encoding)
    if want_links:
        collector.read_headers(refresh, robots_tag, link)
    for tag in start_tags(html, xml=document.kind is Kind.XHTML, plain_links=True):
        if tag[0] == "title" and document.title is None:
            document.title = plain_text(html[tag[2] : tag[3]].lstrip()[:WINDOW])[:MAX_TITLE]
            if not want_links:
                break
        elif want_links:
            collector.read_tag(tag)
    document.links, document.links_dropped = collector.finish()
    document.noindex = collector.noindex
    return document
