"""All that a page or a style sheet points to: its links, its assets, and its own anchors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from crawlfleet.web.document import Document
from crawlfleet.web.links import MAX_LINK_TEXT, MAX_LINKS, Link, base_url, relations
from crawlfleet.web.markup import Tag, attribute, every_start_tag
from crawlfleet.web.media import Kind
from crawlfleet.web.redirects import refresh_target
from crawlfleet.web.styles import style_urls
from crawlfleet.web.urls import MAX_URL_LENGTH, resolve

LINK = "link"
STYLE = "style"
_MAX_URL_CHARACTERS = 16 * 1024 * 1024

# By tag: the attributes that name an asset, and what that is.
_SOURCES = {
    "img": (("src", "image"),),
    "image": (("href", "image"), ("xlink:href", "image")),
    "use": (("href", "image"), ("xlink:href", "image")),
    "script": (("src", "script"),),
    "video": (("src", "media"), ("poster", "image")),
    "object": (("data", "media"),),
    **dict.fromkeys(("audio", "source", "track", "embed"), (("src", "media"),)),
    **dict.fromkeys(("body", "table", "td", "th"), (("background", "image"),)),
}
_RELATIONS = {
    "stylesheet": STYLE,
    "modulepreload": "script",
    **dict.fromkeys(("icon", "apple-touch-icon", "mask-icon"), "image"),
    **dict.fromkeys(("canonical", "alternate", "next", "prev", "previous"), LINK),
}
_IMAGE = re.compile(
    r"\s*+(?:<(?:picture|source|span|div)\b[^>]*+>\s*+|(?!))*+<img(\s[^>]*+)>", re.I
)
# An address in `srcset` may hold commas, but neither starts nor ends with one.
_CANDIDATE = re.compile(r"[\s,]*+(?:(\S*[^\s,])(?:,++|(?:[^,(]|\([^)]*+\)?+|(?!))*+)|\Z)", re.A)


class Reference(NamedTuple):
    """One thing that a page points to."""

    url: str
    """A normal URL; or the href as it is written, if that is no valid http(s) URL."""
    role: str
    """`link`, `image`, `style`, `script`, `font` or `media`."""
    fragment: str = ""
    text: str = ""
    """A link's text, or an image's `alt`."""
    is_lazy: bool = False
    """It is only in `data-src` or `data-srcset`, which scripts use in ways of their own."""
    is_valid: bool = True


@dataclass(slots=True)
class References:
    """What was found in one page or style sheet."""

    found: list[Reference] = field(default_factory=list)
    anchors: list[str] = field(default_factory=list)
    dropped: int = 0
    """Those left out for their number or their length."""
    refreshes: bool = False


def page_references(document: Document, *, with_links: bool) -> References:
    """Without `with_links`, only the assets."""
    html, result = document.html, References()
    base: str | None = None
    hrefs: dict[tuple[str, str, bool], str] = {}
    anchors: dict[str | None, None] = {}
    for tag in every_start_tag(html, xml=document.kind is Kind.XHTML):
        name, attributes, start, _ = tag
        if name == "base" and base is None:
            base = base_url(attributes, document.url)
        for href, role, is_lazy in _assets_of(tag, html):
            if with_links or role != LINK:
                hrefs.setdefault((href, role, is_lazy), _alt(attributes))
        if not with_links:
            continue
        anchors[attribute(attributes, "id")] = None
        if name == "a":
            anchors[attribute(attributes, "name")] = None
        if (link := _link_of(name, attributes)) is not None:
            result.refreshes |= name == "meta"
            if not hrefs.get((link, LINK, False)):
                text = _link_text(html, start) if name == "a" else ""
                hrefs[link, LINK, False] = text or _alt(attributes)
    result.anchors = [anchor for anchor in anchors if anchor]
    return _resolved(result, hrefs, base or document.url, document.encoding or "utf-8")


def sheet_references(document: Document) -> References:
    hrefs = {(href, role, False): "" for href, role in style_urls(document.text or "")}
    return _resolved(References(), hrefs, document.url, "utf-8")


def _resolved(
    result: References, hrefs: dict[tuple[str, str, bool], str], base: str, encoding: str
) -> References:
    found: dict[tuple[str, str, str], Reference] = {}
    characters = 0
    # The lazy ones go last, so that one which is named plainly as well does not count as lazy.
    for (href, role, is_lazy), text in sorted(hrefs.items(), key=lambda item: item[0][2]):
        href = href.strip()
        # An asset such as `#shape` is a part of the page itself.
        if role != LINK and href[:1] in ("", "#"):
            continue
        if len(found) >= MAX_LINKS or characters > _MAX_URL_CHARACTERS:
            result.dropped += 1
            continue
        url = resolve(href, base, encoding)
        characters += max(len(url or ""), len(base))
        if url is None:
            if href.lower().startswith(("http:", "https:", "//")):
                invalid = Reference(href[:MAX_URL_LENGTH], role, "", text, is_lazy, False)
                found[href, role, ""] = invalid
        elif len(url) > MAX_URL_LENGTH:
            result.dropped += 1
        else:
            fragment = href.partition("#")[2][:MAX_URL_LENGTH] if role == LINK else ""
            found.setdefault((url, role, fragment), Reference(url, role, fragment, text, is_lazy))
    result.found = list(found.values())
    return result


def _link_text(html: str, start: int) -> str:
    """Its words, or else those of the image that it begins with."""
    if text := Link("", False, html, start).text:
        return text
    image = _IMAGE.match(html, start, start + 4096)
    return _alt(image[1]) if image else ""


def _link_of(name: str, attributes: str) -> str | None:
    if name in ("a", "area"):
        return attribute(attributes, "href")
    if name in ("frame", "iframe"):
        return attribute(attributes, "src") or None
    if name == "meta" and (attribute(attributes, "http-equiv") or "").lower() == "refresh":
        return refresh_target(attribute(attributes, "content") or "")
    return None


def _assets_of(tag: Tag, html: str) -> Iterator[tuple[str, str, bool]]:
    """Each href with its role, and whether it is lazy."""
    name, attributes, start, end = tag
    if name == "style":
        yield from ((href, role, False) for href, role in style_urls(html[start:end]))
    if not attributes:
        return
    if "(" in attributes and (style := attribute(attributes, "style")):
        yield from ((href, role, False) for href, role in style_urls(style))
    for source, role in _SOURCES.get(name, ()):
        if href := attribute(attributes, source):
            yield href, role, False
    if name in ("img", "source"):
        yield from ((href, "image", False) for href in _candidates(attributes, "srcset"))
        yield from ((href, "image", True) for href in _candidates(attributes, "data-srcset"))
        if href := attribute(attributes, "data-src"):
            yield href, "image", True
    elif name == "input" and (attribute(attributes, "type") or "").lower() == "image":
        yield attribute(attributes, "src") or "", "image", False
    elif name == "link" and (kind := _role_of_link(attributes)):
        yield attribute(attributes, "href") or "", kind, False
        yield from ((href, "image", False) for href in _candidates(attributes, "imagesrcset"))


def _role_of_link(attributes: str) -> str | None:
    words = relations(attributes)
    if "preload" in words:
        role = (attribute(attributes, "as") or "").lower()
        return role if role in (STYLE, "script", "font", "image") else None
    return next((role for word, role in _RELATIONS.items() if word in words), None)


def _candidates(attributes: str, name: str) -> list[str]:
    return [href for href in _CANDIDATE.findall(attribute(attributes, name) or "") if href]


def _alt(attributes: str) -> str:
    text = attribute(attributes, "alt") or attribute(attributes, "aria-label") or ""
    return " ".join(text.split())[:MAX_LINK_TEXT]
