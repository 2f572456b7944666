"""Picks the links of a sitemap, an index, RSS or Atom out of its tags."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from crawlfleet.web.sitemaps.entries import ReadingStopped, Stop, WrittenLink
from crawlfleet.web.sitemaps.xml_tags import DETAILS, FEED_ENTRIES, ROOTS, SITEMAP_ENTRIES, Tag
from crawlfleet.web.urls import MAX_URL_LENGTH, resolve

_SITEMAP_ROOTS = ("urlset", "sitemapindex")


@dataclass(slots=True)
class _Entry:
    """What has been read of one entry, or of the space between two entries if `tag` is None."""

    base: str | None
    tag: Tag | None = None
    links: list[WrittenLink] = field(default_factory=list)
    permalink: WrittenLink | None = None
    """An id that is a URL. It is used only if there is no link."""
    detail: str = ""
    """The name of the open element, such as `description`, whose links are not the entry's."""
    detail_links: list[WrittenLink] = field(default_factory=list)
    """Dropped when that element closes. If it never does, they were the entry's after all."""

    def result(self) -> list[WrittenLink]:
        return self.links or self.detail_links or ([self.permalink] if self.permalink else [])


class XmlLinks:
    """Follows the tags of one file. Each entry starts afresh, so its faults affect no other."""

    def __init__(self, url: str | None) -> None:
        self._url = self._base = url
        self._root = ""
        self._root_prefix = ""
        self._closed = False
        self._entry = _Entry(url)

    def read(self, tags: Iterable[Tag]) -> Iterator[WrittenLink]:
        """The links in order. Raises ReadingStopped at the end if the root is not closed."""
        for tag in tags:
            if tag.name in ROOTS:
                yield from self._read_root(tag)
            elif self._is_entry(tag):
                yield from self._read_entry_tag(tag)
            elif tag.name in DETAILS:
                self._read_detail(tag)
            elif not tag.is_end:
                yield from self._read_field(tag)
        self._entry.detail_links.clear()
        yield from self._end_entry()
        if not self._closed:
            raise ReadingStopped(Stop.CUT)

    def _read_root(self, tag: Tag) -> Iterator[WrittenLink]:
        if tag.is_end:
            if tag.name == self._root:
                self._closed = True
                if not self._entry.detail:
                    yield from self._end_entry()
        # Inside an entry, such a tag is only unescaped text.
        elif self._entry.tag is None and not self._entry.detail:
            self._base = _base_of(tag, self._url)
            yield from self._end_entry()
            self._root, self._root_prefix, self._closed = tag.name, tag.prefix, tag.is_empty

    def _is_entry(self, tag: Tag) -> bool:
        names = SITEMAP_ENTRIES if self._root in _SITEMAP_ROOTS else FEED_ENTRIES
        return tag.name in names and (self._entry.tag is None or self._is_own(tag))

    def _is_own(self, tag: Tag) -> bool:
        """False for an extension's tag, such as `image:loc`. Many namespaces are wrong."""
        opened = self._entry.tag
        return tag.prefix in ("", opened.prefix if opened else self._root_prefix)

    def _read_entry_tag(self, tag: Tag) -> Iterator[WrittenLink]:
        yield from self._end_entry(at_end_tag=tag.is_end)
        if tag.is_end or tag.is_empty:
            return
        self._closed = False
        entry = self._entry = _Entry(_base_of(tag, self._base), tag)
        # Some indexes leave out `<loc>`, and an item of RSS 1.0 is named by its URL.
        if _is_absolute(href := tag.text or tag.attributes.get("rdf:about", "")) or tag.text:
            entry.permalink = WrittenLink(tag.line, href, entry.base, tag.name == "sitemap")

    def _end_entry(self, at_end_tag: bool = False) -> list[WrittenLink]:
        """Outside its entries a feed links to its site, unless an entry's start tag was lost."""
        entry, self._entry = self._entry, _Entry(self._base)
        return entry.result() if entry.tag or at_end_tag or self._root in _SITEMAP_ROOTS else []

    def _read_detail(self, tag: Tag) -> None:
        entry = self._entry
        if tag.is_end and tag.name == entry.detail:
            entry.detail = ""
            entry.detail_links.clear()
        elif not (tag.is_end or tag.is_empty or entry.detail):
            entry.detail = tag.name

    def _read_field(self, tag: Tag) -> Iterator[WrittenLink]:
        entry, opened = self._entry, self._entry.tag
        base, href = _base_of(tag, entry.base), tag.attributes.get("href")
        links = entry.detail_links if entry.detail else entry.links
        in_sitemap = self._root in _SITEMAP_ROOTS
        if tag.name == "channel" and opened is None:
            self._base = entry.base = base
        elif tag.name == "link" and href:
            default = "" if in_sitemap else "alternate"
            relations = (tag.attributes.get("rel") or default).lower().split()
            if "next" in relations and opened is None:
                yield WrittenLink(tag.line, href, base, is_sitemap=True)
            elif "alternate" in relations and "stylesheet" not in relations:
                links.append(WrittenLink(tag.line, href, base))
        elif not tag.text or not self._is_own(tag):
            return
        elif tag.name == ("loc" if in_sitemap else "link"):
            is_sitemap = opened.name == "sitemap" if opened else self._root == "sitemapindex"
            links.append(WrittenLink(tag.line, tag.text, base, is_sitemap))
        elif not in_sitemap and _is_permalink(tag) and entry.detail != "source":
            entry.permalink = WrittenLink(tag.line, tag.text, base)


def _is_permalink(tag: Tag) -> bool:
    claim = tag.attributes.get("ispermalink", "").lower()
    if tag.name not in ("guid", "id") or claim == "false":
        return False
    # Many feeds put a bare number here, and do not say that it is no link.
    return _is_absolute(tag.text) or (tag.name == "guid" and tag.text.startswith("/"))


def _is_absolute(href: str) -> bool:
    return href[:8].lower().startswith(("http://", "https://"))


def _base_of(tag: Tag, outer: str | None) -> str | None:
    base = resolve(tag.attributes["xml:base"], outer) if "xml:base" in tag.attributes else None
    return base if base and len(base) <= MAX_URL_LENGTH else outer
