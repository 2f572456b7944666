"""The links of a page: found in its tags, then made absolute and unique."""

import re
from collections.abc import Iterable

from crawlfleet.web.markup import PLAIN_LINK, Tag, attribute, text_of
from crawlfleet.web.redirects import refresh_target, script_targets
from crawlfleet.web.urls import MAX_URL_LENGTH, Base, resolve

MAX_LINKS = 50_000
MAX_LINK_TEXT = 500
# A long `<base>` would otherwise multiply a small page into hundreds of megabytes of URLs.
_MAX_URL_CHARACTERS = 16 * 1024 * 1024
_MAX_TEXT_SOURCE = 16 * 1024

_ANCHOR_END = re.compile(r"<(?:/?a|/t[dh])[\s/>]", re.I)
# The usual text of a link: short, and with no tag or character reference in it.
_SIMPLE_TEXT = re.compile(rf"([^<&]{{0,{MAX_LINK_TEXT}}}+)</a>")
SCRIPT_TYPE = re.compile(r"\s*(?:module|(?:text|application)/(?:x-)?(?:java|ecma|j)script.*|)")
_DIRECTIVES_WITH_VALUES = ("max-", "unavailable_after")
_PAGE_RELATION = re.compile("next|prev|hreflang", re.I)
_LINK_HEADER = re.compile(r"<([^<>]*+)>([^<,]*+)")
_OUR_NAMES = ("robots", "crawlfleet")


class Link:
    """An absolute, normal URL. It is `nofollow` only if every link to it on the page is."""

    __slots__ = ("_html", "_start", "_text", "nofollow", "url")

    def __init__(self, url: str, nofollow: bool, html: str, start: int) -> None:
        self.url = url
        self.nofollow = nofollow
        self._html = html
        self._start = start
        self._text: str | None = None

    @classmethod
    def with_text(cls, url: str, text: str) -> "Link":
        link = cls(url, False, "", 0)
        link._text = text
        return link

    @property
    def text(self) -> str:
        """The text of the first link to this URL, read on demand."""
        return self._read_text() if self._text is None else self._text

    def keep_text(self) -> None:
        """Read the text now, in this thread."""
        self._text = self._read_text()

    def _read_text(self) -> str:
        if not self._start:
            return ""
        if simple := _SIMPLE_TEXT.match(self._html, self._start):
            return " ".join(simple[1].split())
        limit = self._start + _MAX_TEXT_SOURCE
        end = _ANCHOR_END.search(self._html, self._start, limit)
        return text_of(self._html[self._start : end.start() if end else limit])[:MAX_LINK_TEXT]

    def __repr__(self) -> str:
        return f"Link({self.url!r}, nofollow={self.nofollow})"


class LinkCollector:
    """Gathers the hrefs of one page, and resolves them once its `<base>` is known."""

    def __init__(self, url: str, html: str, encoding: str) -> None:
        self._url = url
        self._html = html
        self._encoding = encoding
        self._base: str | None = None
        self._nofollow = False
        self.noindex = False
        self._text_starts: dict[str, int] = {}
        self._followed: set[str] = set()
        self._related: list[str] = []

    def read_headers(
        self, refresh: bytes | None, robots_tag: bytes | None, link: bytes | None
    ) -> None:
        for href, parameters in _LINK_HEADER.findall((link or b"").decode("utf-8", "replace")):
            if _names_a_page(parameters.replace(";", " ")) and (url := resolve(href, self._url)):
                self._related.append(url)
        if refresh and (target := refresh_target(refresh.decode("utf-8", "replace"))):
            self._add(resolve(target, self._url))
        agent = "robots"
        for directive in re.split(r"[,\n]", (robots_tag or b"").decode("latin-1").lower()):
            name, colon, rest = directive.strip().partition(":")
            if colon and not name.startswith(_DIRECTIVES_WITH_VALUES) and " " not in name:
                agent, directive = name, rest
            self._read_robots(agent, directive)

    def read_tag(self, tag: Tag) -> None:
        name, attributes, start, end = tag
        if name == PLAIN_LINK:
            self._text_starts.setdefault(attributes, start)
            self._followed.add(attributes)
        elif name == "a" or name == "area":
            nofollow = "nofollow" in attributes.lower() and "nofollow" in relations(attributes)
            self._add(attribute(attributes, "href"), start if name == "a" else 0, nofollow)
        elif name == "frame" or name == "iframe":
            self._add(attribute(attributes, "src") or None)
        elif name == "link":
            if _names_a_page(attributes) and (href := attribute(attributes, "href")):
                self._related.append(href)
        elif name == "base" and self._base is None:
            self._base = base_url(attributes, self._url)
        elif name == "meta":
            self._read_meta(attributes)
        elif name == "body":
            self._add_all(script_targets(attribute(attributes, "onload") or ""))
        elif name == "script" and self._html.find("location", start, end) >= 0:
            runs = SCRIPT_TYPE.fullmatch((attribute(attributes, "type") or "").lower())
            if runs and attribute(attributes, "src") is None:
                self._add_all(script_targets(self._html[start:end]))

    def finish(self) -> tuple[list[Link], int]:
        """The links in document order, and how many were dropped for being over a limit."""
        base = Base(self._base or self._url, self._encoding)
        # These come last, so that an anchor to the same URL gives the link its text.
        self._add_all(self._related)
        links: dict[str, Link] = {}
        dropped, characters, base_length = 0, 0, len(base.url)
        for href, start in self._text_starts.items():
            if characters > _MAX_URL_CHARACTERS:
                dropped += 1
                continue
            url = base.resolve(href)
            characters += len(url) if url and len(url) > base_length else base_length
            if url is None:
                continue
            nofollow = self._nofollow or href not in self._followed
            if url in links:
                links[url].nofollow &= nofollow
            elif len(url) > MAX_URL_LENGTH or len(links) >= MAX_LINKS:
                dropped += 1
            else:
                links[url] = Link(url, nofollow, self._html, start)
        return list(links.values()), dropped

    def _add(self, href: str | None, text_start: int = 0, nofollow: bool = False) -> None:
        if href is None:
            return
        # Links to many parts of one page are resolved once. Spaces before the `#` are kept.
        if "#" in href:
            href = href[: href.index("#") + 1]
        self._text_starts.setdefault(href, text_start)
        if not nofollow:
            self._followed.add(href)

    def _add_all(self, hrefs: Iterable[str]) -> None:
        for href in hrefs:
            self._add(href)

    def _read_meta(self, attributes: str) -> None:
        content = attribute(attributes, "content") or ""
        if (attribute(attributes, "http-equiv") or "").strip().lower() == "refresh":
            self._add(refresh_target(content))
        self._read_robots((attribute(attributes, "name") or "").strip().lower(), content.lower())

    def _read_robots(self, agent: str, directives: str) -> None:
        if agent in _OUR_NAMES:
            words = re.split(r"[\s,;]+", re.sub(r":\s+", ":", directives))
            self._nofollow |= "nofollow" in words or "none" in words
            self.noindex |= "noindex" in words or "none" in words


def _names_a_page(attributes: str) -> bool:
    """Whether a `<link>` leads to the next or previous page, or to this one in another language."""
    if not _PAGE_RELATION.search(attributes):
        return False
    words = relations(attributes)
    if "alternate" in words:
        is_page = "html" in (attribute(attributes, "type") or "html").lower()
        return is_page and attribute(attributes, "hreflang") is not None
    return "next" in words or "prev" in words or "previous" in words


def base_url(attributes: str, page_url: str) -> str | None:
    """What a `<base>` tag makes the base; None if it has no href, so that a later one counts."""
    href = attribute(attributes, "href")
    if href is None:
        return None
    return resolve(href, page_url) or page_url


def relations(attributes: str) -> list[str]:
    """The words of a tag's `rel`."""
    return (attribute(attributes, "rel") or "").lower().replace(",", " ").split()
