"""What an element's tag, role, classes and id say of its part in the page."""

import re
from enum import IntEnum
from functools import lru_cache

from crawlfleet.web.content.tags import HEADINGS


class Part(IntEnum):
    """Where an element's names disagree, the higher of these counts."""

    UNKNOWN = 0
    CONTENT = 1
    DOUBTFUL = 2
    """It is boilerplate unless it is mostly prose."""
    HIDDEN = 3
    COMMENTS = 4
    BOILERPLATE = 5
    """It is boilerplate unless it is much of the page."""
    FRAME = 6
    """It is boilerplate however large it is."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FRAME_WORDS = _words("footer cookiebanner consent gdpr onetrust cookiebot cmplz")
BOILERPLATE_WORDS = _words(
    """nav navbar navigation menu megamenu submenu sidebar breadcrumb breadcrumbs cookie
    cookies modal popup drawer newsletter subscribe signup share sharing sharedaddy
    social related recommended recommendations advert advertisement ads ad promo pagination pager
    toolbar skip toc minicart login signature masthead topbar offcanvas facets facet filters
    tooltip dropdown announcement copyright upsell headerlink editsection navheader navfooter
    sphinxsidebar disclaimer sponsored postprofile extras"""
)
DOUBTFUL_WORDS = _words(
    """banner widget cta tags author byline bio search cart button btn filter form notice notices
    print contact controls actions rating sort overlay aside popular trending latest recent"""
)
COMMENT_WORDS = _words("comments comment commentlist disqus respond reviews")
_ALL_WORDS = FRAME_WORDS | BOILERPLATE_WORDS | DOUBTFUL_WORDS | COMMENT_WORDS
_OF_CONTENT = re.compile("content|body|text|prose")
_CONTENT = re.compile(
    r"(?:entry|post|article|story|blog|main|page|markdown)[-_ ]*(?:content|body|text)\b|\bprose\b"
)
# A class such as `has-sidebar` or `tag-social` tells of something other than the element's part.
_STATE = re.compile(
    r"(?:^|[-_])(?:has|with|no|is|without|not)[-_]|^(?:tag|category|author)-.*-|^(?:tag|category)-|[:\[]"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# A generated name such as `x7ad9f` holds words only by chance.
_GENERATED = re.compile(r"[A-Za-z0-9]*\d[A-Za-z][A-Za-z0-9]*")
_UNSEEN_CLASSES = _words(
    "sr-only visually-hidden visuallyhidden screen-reader-text screen-reader-only show-for-sr"
)
_BY_TAG = {
    **dict.fromkeys(("nav", "footer", "dialog"), Part.FRAME),
    **dict.fromkeys(("aside", "menu", "form"), Part.BOILERPLATE),
    **dict.fromkeys(("header", "button", "label", "fieldset", "noscript"), Part.DOUBTFUL),
    **dict.fromkeys(("main", "article"), Part.CONTENT),
}
_BY_ROLE = {
    **dict.fromkeys(("navigation", "contentinfo", "dialog", "alertdialog"), Part.FRAME),
    **dict.fromkeys(("banner", "complementary", "search", "menu", "menubar"), Part.BOILERPLATE),
    **dict.fromkeys(("toolbar", "tooltip"), Part.BOILERPLATE),
    **dict.fromkeys(("main", "article"), Part.CONTENT),
}
_TEXT_TAGS = HEADINGS | {"table", "thead", "tbody", "tr", "th", "td", "dl", "dt", "dd", "pre"}
# Every element needs this, and an enum is slow to give its members.
_UNKNOWN = Part.UNKNOWN
_NOT_SHOWN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")


def part_of(tag: str, attributes: dict[str, str | None]) -> Part:
    part = _BY_TAG.get(tag, _UNKNOWN)
    if not attributes and not part:
        return part
    if (classes := attributes.get("class")) and (found := _part_by_names(classes)) > part:
        part = found
    if (name := attributes.get("id")) and not _id_is_title(tag, attributes):
        part = max(part, _part_by_names(name))
    if role := attributes.get("role"):
        part = max(part, _BY_ROLE.get(role, _UNKNOWN))
    if "hidden" in attributes or ((style := attributes.get("style")) and _NOT_SHOWN.search(style)):
        part = max(part, Part.HIDDEN)
    return _UNKNOWN if part and tag in _TEXT_TAGS and part == Part.DOUBTFUL else part


def _id_is_title(tag: str, attributes: dict[str, str | None]) -> bool:
    """Manuals make the id of a section or a term from its title, which may be "Cookies"."""
    classes = attributes.get("class") or ""
    if tag == "section" or tag == "div":
        return classes.startswith(("sect", "refsect")) or (tag == "section" and not classes)
    return tag in _TEXT_TAGS or tag in ("a", "span")


@lru_cache(maxsize=20_000)
def _part_by_names(names: str) -> Part:
    return max(map(_part_by_name, names[:500].split()), default=_UNKNOWN)


@lru_cache(maxsize=20_000)
def _part_by_name(name: str) -> Part:
    if name in _UNSEEN_CLASSES:
        return Part.FRAME
    # Most names tell nothing, which this finds more quickly than the rules below would.
    is_telling = _OF_CONTENT.search(name.lower()) or not _ALL_WORDS.isdisjoint(_words_in(name))
    if not is_telling or _STATE.search(name):
        return _UNKNOWN
    words = _words_in(_GENERATED.sub("", name))
    if not FRAME_WORDS.isdisjoint(words):
        return Part.FRAME
    if not BOILERPLATE_WORDS.isdisjoint(words):
        return Part.BOILERPLATE
    if not COMMENT_WORDS.isdisjoint(words):
        return Part.COMMENTS
    if not DOUBTFUL_WORDS.isdisjoint(words):
        return Part.DOUBTFUL
    return Part.CONTENT if _CONTENT.search(" ".join(words)) else Part.UNKNOWN


def _words_in(name: str) -> list[str]:
    words = _WORD.findall(name)
    return words if name.islower() else [word.lower() for word in words]
