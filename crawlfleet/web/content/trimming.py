"""Drops what is left to drop within the element that holds the main content."""

from crawlfleet.web.content.outline import Box
from crawlfleet.web.content.tags import HEADINGS, INLINE

# A block of links has at least and at most these shares of link text and of prose.
LINK_SHARE = 0.7
LINK_PROSE = 0.2
# Links are the content if one block has this share of it, or all are this many times its prose.
LINKS_AS_CONTENT = 0.5
LINKS_TO_PROSE = 3
# Shorter text may well stand twice.
REPEAT_SIZE = 25
_PARTS_OF_TEXT = HEADINGS | INLINE | {"p", "td", "th", "tr", "tbody", "thead", "li", "dt", "dd"}


def trim(root: Box, cards: set[Box], is_thread: bool) -> None:
    blocks = _link_blocks(root, cards)
    if sum(box.size for box in blocks) <= LINKS_TO_PROSE * root.prose:
        for box in blocks:
            box.dropped = True
    for box in root.kept()[1:]:
        if (box.tag == "figcaption" and not root.code) or (is_thread and _is_quoted_post(box)):
            box.dropped = True
    if not cards and not root.code:
        _drop_repeats(root)


def _is_quoted_post(box: Box) -> bool:
    return box.tag == "blockquote" and "quote" in (box.classes or "").lower()


def _link_blocks(root: Box, cards: set[Box]) -> list[Box]:
    blocks, stack = [], [root]
    while stack:
        parent = stack.pop()
        has_paragraphs = any(child.prose for child in parent.children if child.tag == "p")
        for box in parent.children:
            if box.dropped or box in cards or box.tag in ("table", "li", "dt"):
                continue
            if box.tag in ("ul", "ol", "dl") and has_paragraphs:
                continue
            if (
                box.links > LINK_SHARE * box.size
                and box.prose < LINK_PROSE * box.size
                and box.tag not in _PARTS_OF_TEXT
                and not (box.code or box.tables or box.is_landmark)
                and box.size < LINKS_AS_CONTENT * root.size
            ):
                blocks.append(box)
            else:
                stack.append(box)
    return blocks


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
