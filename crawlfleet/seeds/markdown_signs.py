"""Tells Markdown from a plain list or a table, without loading a Markdown parser."""

import re

from crawlfleet.seeds.entries import BARE_HOST, COMMENT_MARKS, HAS_SCHEME
from crawlfleet.seeds.table import has_named_columns

# The line below the header of a table, such as `|---|:-:|`.
TABLE_RULE = re.compile(r"^[ |]*+:?-++:? *+\|[ |:-]*+$", re.M)

_NAME = re.compile(r"\.(?:md|markdown)(?:\.gz)?$", re.I)
_TABLE_NAME = re.compile(r"\.[ct]sv(?:\.gz)?$", re.I)
_LINK = re.compile(r"\[[^][]*+\]\([^\s()]|<https?://[^\s<>]++>|^\[[^][]++\]: *+<?https?://", re.I)
_QUOTED_CELL = re.compile(r'(?:^|(?<=[\t;,|]))"[^"]*+"', re.M)


def is_markdown(source: str, head: str) -> bool:
    """By the file's name, or by link syntax that is not within a URL or a cell of a CSV."""
    if _NAME.search(source):
        # A list of bare host names has no links, and is read as the plain list that it is.
        return "://" in head or _LINK.search(head) is not None
    if _TABLE_NAME.search(source):
        return False
    if TABLE_RULE.search(head) and "://" in head:
        return True
    lines = (line.strip() for line in _QUOTED_CELL.sub("", head).split("\n"))
    has_link = any(
        _LINK.search(line)
        and not (line.startswith(COMMENT_MARKS) or HAS_SCHEME.match(line) or BARE_HOST.match(line))
        for line in lines
    )
    return has_link and not has_named_columns(head)
