"""Recognises a page whose content is a list of things: products, articles, jobs or links."""

from collections import defaultdict

from crawlfleet.web.content.outline import Box

# Cards are at least this many boxes of one kind, side by side, that are this large and have links.
LEAST_CARDS = 4
LEAST_CARD_SIZE = 20
MOST_CARD_SIZE = 1400
LEAST_CARD_LINKS = 0.2
# The page is a listing if its cards have this many times as much text as the rest has prose.
CARDS_TO_PROSE = 1.5
_NO_CARDS = ("p", "td", "th", "section")


def listed_cards(scope: Box) -> list[Box]:
    """The cards of a listing. Beside an article there are none, since there they only lead away."""
    cards: list[Box] = []
    stack = [scope]
    while stack:
        children = [child for child in stack.pop().children if child.size and not child.dropped]
        found = _cards_among(children) if len(children) >= LEAST_CARDS else []
        cards += found
        stack += set(children).difference(found) if found else children
    other_prose = scope.prose - sum(card.prose for card in cards)
    return cards if sum(card.size for card in cards) > CARDS_TO_PROSE * other_prose else []


def _cards_among(boxes: list[Box]) -> list[Box]:
    kinds: defaultdict[tuple[str, ...], list[Box]] = defaultdict(list)
    for box in boxes:
        if box.tag not in _NO_CARDS:
            kinds[box.tag, *(box.classes or "").split(maxsplit=1)[:1]].append(box)
    cards = []
    for alike in kinds.values():
        linked = [box for box in alike if box.links > LEAST_CARD_LINKS * box.size]
        if len(linked) >= max(LEAST_CARDS, 0.7 * len(alike)):
            sizes = sorted(box.size for box in linked)
            if LEAST_CARD_SIZE <= sizes[len(sizes) // 2] <= MOST_CARD_SIZE:
                cards += alike
    return cards
