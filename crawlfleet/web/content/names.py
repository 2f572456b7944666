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
_NOT_DISPLAYED = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")


def part_of(tag: str, attributes: dict[str, str | None]) -> Part:
    part = _BY_TAG.get(tag, Part.UNKNOWN)
    for name, value in attributes.items():
        if name == "class" or (name == "id" and not _id_is_title(tag, attributes)):
            found = _part_by_names(value) if value else Part.UNKNOWN
        elif name == "role":
            found = _BY_ROLE.get(value or "", Part.UNKNOWN)
        elif name == "hidden" or (name == "style" and _NOT_DISPLAYED.search(value or "")):
            found = Part.HIDDEN
        else:
            continue
        if found > part:
            part = found
    return Part.UNKNOWN if part == Part.DOUBTFUL and tag in _TEXT_TAGS else part


def _id_is_title(tag: str, attributes: dict[str, str | None]) -> bool:
    """Manuals make the id of a section or a term from its title, which may be "Cookies"."""
    classes = attributes.get("class") or ""
    if tag == "section" or tag == "div":
        return classes.startswith(("sect", "refsect")) or (tag == "section" and not classes)
    return tag in _TEXT_TAGS or tag in ("a", "span")


@lru_cache(maxsize=20_000)
def _part_by_names(names: str) -> Part:
    return max(map(_part_by_name, names[:500].split()), default=Part.UNKNOWN)


@lru_cache(maxsize=20_000)
def _part_by_name(name: str) -> Part:
    if name in _UNSEEN_CLASSES:
        return Part.FRAME
    if _STATE.search(name):
        return Part.UNKNOWN
    words = [word.lower() for word in _WORD.findall(_GENERATED.sub("", name))]
    if not FRAME_WORDS.isdisjoint(words):
        return Part.FRAME
    if not BOILERPLATE_WORDS.isdisjoint(words):
        return Part.BOILERPLATE
    if not COMMENT_WORDS.isdisjoint(words):
        return Part.COMMENTS
    if not DOUBTFUL_WORDS.isdisjoint(words):
        return Part.DOUBTFUL
    return Part.CONTENT if _CONTENT.search(" ".join(words)) else Part.UNKNOWN
