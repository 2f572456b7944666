"""Finds a page's main content, by rules that name no site.

The sizes and shares here and in the modules that it uses were tuned with benchmarks/extraction.py.
"""

from selectolax.lexbor import LexborNode

from crawlfleet.web.content.asides import drop_asides
from crawlfleet.web.content.boilerplate import drop_boilerplate
from crawlfleet.web.content.listings import listed_cards
from crawlfleet.web.content.names import Part
from crawlfleet.web.content.outline import Box, outline
from crawlfleet.web.content.streamed import place_streamed_parts
from crawlfleet.web.content.trimming import trim

# `<main>` is believed if it has this share of the page's text; without a title it needs more.
MAIN_SHARE = 0.02
UNTITLED_MAIN_SHARE = 0.2
# The content is narrowed to a box with this share of its prose, or less if its name says content.
NARROW_SHARE = 0.9
NAMED_SHARE = 0.7
# A box with less prose than this also needs a share of all text, and more if it lacks the title.
SURE_PROSE = 1500
NARROW_SIZE = 0.3
TITLE_SHARE = 0.7
# Narrowing stops where this share of the prose is in paragraphs and lists beside the box.
RUNNING_SHARE = 0.03
# This share of the text of a listing's cards counts as prose.
CARD_PROSE = 0.7
_RUNNING_TEXT = frozenset(("p", "pre", "table", "ul", "ol", "dl", "blockquote"))


def find_main_content(body: LexborNode, html: bytes) -> list[LexborNode]:
    """The elements that hold it, with all else removed from them."""
    place_streamed_parts(body, html)
    roots = choose(outline(body), is_thread(html))
    kept = [box for root in roots for box in root.kept()]
    if not any(box.own for box in kept):
        return [body]
    for box in kept:
        for child in box.children:
            if child.dropped:
                child.node.decompose(recursive=False)
    return [root.node for root in roots]


def is_thread(html: bytes) -> bool:
    return b"DiscussionForumPosting" in html or b"QAPage" in html


def choose(page: Box, is_thread: bool) -> list[Box]:
    scope = _main_element(page)
    drop_boilerplate(scope, is_thread)
    drop_asides(scope)
    cards = listed_cards(scope)
    for card in cards:
        card.own_prose += max(0, CARD_PROSE * card.size - card.prose)
    if cards:
        scope.measure()
    root = scope
    while inner := _narrower(root, is_thread):
        root = inner
    trim(root, set(cards), is_thread)
    return [*_title_before(root, scope), root]


def _main_element(page: Box) -> Box:
    mains = [box for box in page.landmarks() if box.is_main]
    if not mains or sum(box.size for box in mains[1:]) > mains[0].size:
        return page
    share = MAIN_SHARE if _has_title(mains[0]) else UNTITLED_MAIN_SHARE
    return mains[0] if mains[0].size > share * page.size else page


def _narrower(box: Box, is_thread: bool) -> Box | None:
    children = [child for child in box.children if not child.dropped]
    best = max(children, key=lambda child: child.prose, default=None)
    if best is None or best.tag in _RUNNING_TEXT or not best.children:
        return None
    if best.prose <= (NAMED_SHARE if _is_named_content(best) else NARROW_SHARE) * box.prose:
        return None
    if best.code < box.code or (box.tables > best.tables and box.part == Part.CONTENT):
        return None
    if best.prose < SURE_PROSE and (
        best.size < NARROW_SIZE * box.size
        or (box.is_landmark and not best.is_landmark and best.size < TITLE_SHARE * box.size)
    ):
        return None
    direct = box.own_prose + sum(child.prose for child in children if child.tag in _RUNNING_TEXT)
    if direct > RUNNING_SHARE * box.prose:
        return None
    alike = [c for c in children if c.classes == best.classes and c.prose > 50]
    if best.classes and (is_thread or best.tag == "section") and len(alike) > 1:
        return None
    return best


def _is_named_content(box: Box) -> bool:
    """Whether it, or a box within it that has nearly all its prose, has a name that says so."""
    inner = box
    while inner.part != Part.CONTENT:
        children = [child for child in inner.children if not child.dropped]
        if not children:
            return False
        inner = max(children, key=lambda child: child.prose)
        if inner.prose < NARROW_SHARE * box.prose:
            return False
    return True


def _has_title(box: Box) -> bool:
    return any(inner.tag == "h1" for inner in box.landmarks())


def _title_before(root: Box, scope: Box) -> list[Box]:
    title = None
    if not _has_title(root):
        for box in scope.kept():
            if box is root:
                break
            if box.tag == "h1" and box.size > box.links:
                title = box
    return [title] if title else []
