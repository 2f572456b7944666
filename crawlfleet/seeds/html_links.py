"""Reads seeds from HTML: a browser's bookmarks export, or a piece of HTML within Markdown."""

import re
from collections.abc import Iterator

from crawlfleet.seeds.entries import BadLine, Seed, link_seed
from crawlfleet.web.markup import attribute, start_tags

_BOOKMARKS = re.compile(r"[\s\ufeff]*+<!DOCTYPE\s+NETSCAPE-Bookmark-file", re.I)


def is_bookmarks(head: str) -> bool:
    return _BOOKMARKS.match(head) is not None


def read_anchors(html: str, line: int = 1) -> Iterator[Seed | BadLine]:
    """The targets of the `<a>` tags in HTML that starts on this line of the file."""
    counted = 0
    for name, attributes, end, _ in start_tags(html):
        if name == "a" and (href := attribute(attributes, "href")) is not None:
            line += html.count("\n", counted, end)
            counted = end
            yield from link_seed(line, href)
