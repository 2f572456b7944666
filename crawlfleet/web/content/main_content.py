"""Finds a page's main content, by rules that name no site.

The sizes and shares here and in the modules that it uses were tuned with benchmarks/extraction.py.
"""

from selectolax.lexbor import LexborNode

from crawlfleet.web.content.boilerplate import drop_boilerplate, drop_comments
from crawlfleet.web.content.listings import listed_cards
from crawlfleet.web.content.names import Part
from crawlfleet.web.content.outline import Box, outline
from crawlfleet.web.content.tags import HEADINGS, INLINE

MAIN_SHARE = 0.02
# The content is narrowed to a box with this share of its prose, or less if its name says content.
NARROW_SHARE = 0.9
NAMED_SHARE = 0.7
TITLE_SHARE = 0.7
NARROW_SIZE = 0.3
SURE_PROSE = 1500
DIRECT = 0.03
LINK_SHARE = 0.7
LINK_PROSE = 0.2
LINK_MAX = 0.5
LINK_FLOW = 0
REPEAT_SIZE = 25
CARD_PROSE = 0.7
_RUNNING_TEXT = frozenset(("p", "pre", "table", "ul", "ol", "dl", "blockquote"))
_PARTS_OF_TEXT = HEADINGS | INLINE | {"p", "td", "th", "tr", "tbody", "thead", "li", "dt", "dd"}


def find_main_content(body: LexborNode, html: bytes) -> list[LexborNode]:
    """The elements that hold it, with all else removed from them."""
    roots = choose(outline(body), is_thread(html))
    if not any(root.size for root in roots):
        return [body]
    for root in roots:
        for box in root.kept():
            for child in box.children:
                if child.dropped:
                    child.node.decompose(recursive=False)
    return [root.node for root in roots]


def is_thread(html: bytes) -> bool:
    return b"DiscussionForumPosting" in html or b"QAPage" in html


def choose(page: Box, is_thread: bool) -> list[Box]:
    scope = _main_element(page)
    drop_boilerplate(scope)
    if not is_thread:
        drop_comments(scope)
    cards = listed_cards(scope)
    for card in cards:
        card.own_prose += max(0, CARD_PROSE * card.size - card.prose)
    if cards:
        scope.measure()
    root = scope
    while inner := _narrower(root, is_thread):
        root = inner
    _drop_link_lists(root, set(cards))
    if not cards and not root.code:
        _drop_repeats(root)
    root.measure()
    return [*_title_before(root, scope), root]


def _main_element(page: Box) -> Box:
    mains = [box for box in page.kept() if box.is_main]
    if len(mains) > 1 and sum(b.size for b in mains[1:]) > mains[0].size:
        mains = []
    return mains[0] if mains and mains[0].size > MAIN_SHARE * page.size else page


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
    if direct > DIRECT * box.prose:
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


def _drop_link_lists(root: Box, cards: set[Box]) -> None:
    stack = [root]
    while stack:
        parent = stack.pop()
        flow = sum(c.prose for c in parent.children if c.tag == "p")
        for box in parent.children:
            if box.dropped or box in cards or box.tag in ("table", "li", "dt"):
                continue
            if box.tag in ("ul", "ol", "dl") and flow > LINK_FLOW:
                continue
            if (
                box.links > LINK_SHARE * box.size
                and box.prose < LINK_PROSE * box.size
                and box.tag not in _PARTS_OF_TEXT
                and not (box.code or box.tables or box.is_landmark)
                and box.size < LINK_MAX * root.size
            ):
                box.dropped = True
            else:
                stack.append(box)


def _drop_repeats(root: Box) -> None:
    seen: dict[tuple[str, ...], Box] = {}
    stack = [(root, root)]
    while stack:
        box, parent = stack.pop()
        if box.dropped or box.tag == "table":
            continue
        if box.own > REPEAT_SIZE and not box.children:
            box.dropped = seen.setdefault(tuple(box.pieces), parent) is not parent
        stack += [(child, box) for child in reversed(box.children)]


TITLE = 1


def _title_before(root: Box, scope: Box) -> list[Box]:
    title = None
    if TITLE and not any(box.tag == "h1" for box in root.kept()):
        for box in scope.kept():
            if box is root:
                break
            if box.tag == "h1" and box.size > box.links:
                title = box
    return [title] if title else []
