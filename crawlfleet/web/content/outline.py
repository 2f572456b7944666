"""Measures a DOM once, so that the rules for its main content need not walk it again."""

from selectolax.lexbor import LexborNode

from crawlfleet.web.content.names import Part, part_of
from crawlfleet.web.content.tags import INLINE, MAX_DEPTH, NEVER_TEXT

# Text that stands alone counts as prose from the first of these sizes, and wholly from the second.
SHORT_TEXT, LONG_TEXT = 30, 100
# Boilerplate with less text than this is not looked into, which saves most of a page's elements.
SMALL_BOILERPLATE = 1000
_LANDMARKS = "h1, main, [role=main]"
_CODE = ("pre", "code", "math")
# Every element needs these, and an enum is slow to give its members.
_CONTENT, _BOILERPLATE = Part.CONTENT, Part.BOILERPLATE


class Box:
    """A block element, or an inline one whose names mark it out. Sizes are in bytes of text."""

    __slots__ = (
        "children", "classes", "code", "dropped", "is_landmark", "is_main", "links", "node", "own",
        "own_links", "own_prose", "part", "pieces", "prose", "size", "tables", "tag",
    )  # fmt: skip

    def __init__(self, node: LexborNode, tag: str, part: Part, classes: str | None) -> None:
        self.node = node
        self.tag = tag
        self.part = part
        self.classes = classes
        self.children: list[Box] = []
        self.pieces: list[str] = []
        """The text that is in no box within this one."""
        self.own = self.own_links = 0
        self.own_prose = 0.0
        """The size of that text, of the part of it in links, and of the part that is prose."""
        self.size = self.links = 0
        self.prose = 0.0
        """The same, with those of the boxes within it that are not dropped."""
        self.code = self.tables = 0
        """How many code blocks and tables it holds."""
        self.is_main = False
        """It is the page's main element."""
        self.is_landmark = False
        """It is or holds the page's main element, or a heading of the first level."""
        self.dropped = False

    def measure(self) -> None:
        """Add up the sizes again, after boxes were dropped."""
        size, links, prose = self.own, self.own_links, self.own_prose
        code, tables = int(self.tag == "pre"), int(self.tag == "table")
        for child in self.children:
            if not child.dropped:
                child.measure()
                size += child.size
                links += child.links
                prose += child.prose
                code += child.code
                tables += child.tables
        self.size, self.links, self.prose = size, links, prose
        self.code, self.tables = code, tables

    def drop(self, boxes: list["Box"]) -> None:
        """Drop these boxes, which lie within this one, and bring the sizes up to date."""
        for box in boxes:
            box.dropped = True
        if boxes:
            self.measure()

    def landmarks(self) -> list["Box"]:
        """Those of `kept()` that are landmarks."""
        inner = (box for box in self.children if box.is_landmark and not box.dropped)
        return [self, *(landmark for box in inner for landmark in box.landmarks())]

    def kept(self) -> list["Box"]:
        """This box and those within it that are not dropped, in the order of the document."""
        boxes, stack = [], [self]
        while stack:
            box = stack.pop()
            if not box.dropped:
                boxes.append(box)
                if box.children:
                    stack += reversed(box.children)
        return boxes


def outline(body: LexborNode) -> Box:
    root = Box(body, "body", Part.UNKNOWN, None)
    _Reader(body).fill(root, in_link=False, depth=0)
    root.measure()
    return root


class _Reader:
    """Makes the boxes of one page."""

    def __init__(self, body: LexborNode) -> None:
        self._landmarks: set[int] = set()
        for landmark in body.css(_LANDMARKS):
            node: LexborNode | None = landmark
            while node is not None and node.mem_id not in self._landmarks:
                self._landmarks.add(node.mem_id)
                node = node.parent

    def fill(self, box: Box, in_link: bool, depth: int) -> None:
        self._read(box.node, box, in_link, depth)
        plain = box.own - box.own_links
        if box.tag == "pre":
            box.own_prose = box.own
        elif plain:
            least = 0.5 if box.tag in ("td", "th") else 0.05
            share = (plain - SHORT_TEXT) / (LONG_TEXT - SHORT_TEXT)
            box.own_prose = plain * (1 if share > 1 else share if share > least else least)

    def _read(self, parent: LexborNode, box: Box, in_link: bool, depth: int) -> None:
        for node in parent.iter(include_text=True, skip_empty=True):
            tag = node.tag
            if tag == "-text":
                _add_text(box, node.text_content or "", in_link)
            elif tag is None or tag in NEVER_TEXT or tag == "img" or tag == "br":
                continue
            elif depth > MAX_DEPTH:
                _add_text(box, node.text(), in_link)
            else:
                attributes = node.attributes
                part = part_of(tag, attributes)
                is_link = in_link or (tag == "a" and "href" in attributes)
                if tag in _CODE and tag != "pre":
                    _add_text(box, node.text(), is_link)
                elif tag in INLINE and part <= _CONTENT:
                    self._read(node, box, is_link, depth + 1)
                else:
                    child = Box(node, tag, part, attributes.get("class"))
                    box.children.append(child)
                    if node.mem_id in self._landmarks:
                        child.is_landmark = True
                        child.is_main = tag == "main" or attributes.get("role") == "main"
                    if tag == "pre":
                        _add_text(child, node.text(), False)
                        child.own_prose = child.own
                    elif part >= _BOILERPLATE and self._is_plainly_boilerplate(child):
                        child.dropped = True
                    else:
                        self.fill(child, is_link, depth + 1)

    def _is_plainly_boilerplate(self, box: Box) -> bool:
        if box.is_landmark:
            return False
        return box.part == Part.FRAME or len(box.node.text(strip=True)) < SMALL_BOILERPLATE


def _add_text(box: Box, text: str, in_link: bool) -> None:
    text = text.strip()
    box.pieces.append(text)
    size = len(text) if text.isascii() else len(text.encode())
    box.own += size
    if in_link:
        box.own_links += size
