"""Sorts pages into groups that their scripts are likely to treat alike, and compares two DOMs."""

import re
from itertools import islice

from crawlfleet.web.document import Document
from crawlfleet.web.markup import attribute, start_tags, text_pieces
from crawlfleet.web.shapes import fold
from crawlfleet.web.shells import is_program
from crawlfleet.web.urls import host_of, path_of

# So much of an inline script is read, and so many new pieces of text are looked for in a page.
SCRIPT_CHARACTERS = 2000
MAX_ADDITIONS = 100
MAX_COMPARED = 2000

_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|`[^`]*+`?""", re.S)
_NAME = re.compile(r"[A-Za-z_$][\w$]*+")
_LITERALS = frozenset(("true", "false", "null"))
# An element that is empty, and has a name by which a script can find it and fill it.
_PLACEHOLDER = re.compile(
    r"""<(div|section|main|article|ul|ol|tbody|table|p)\s(?=[^<>]{0,300}+>\s*+</\1>)"""
    r"""[^<>]*?(?<![\w-])id=["']?([\w-]++)"""
)
_WORD = re.compile(r"\w")


def group_of(document: Document) -> str | None:
    """The page's host, first folder, scripts and placeholders. None if it has no scripts."""
    html, parts = document.html, set[str]()
    for name, attributes, start, end in start_tags(html):
        if name == "script" and is_program(attributes):
            if source := attribute(attributes, "src"):
                parts.add(fold(source.partition("?")[0].rpartition("/")[2][:200]))
            else:
                code = _QUOTED.sub("", html[start : min(end, start + SCRIPT_CHARACTERS)])
                parts.update(map(fold, set(_NAME.findall(code)) - _LITERALS), ["<script>"])
        elif name == "body" and attribute(attributes, "onload"):
            parts.add("onload")
    if not parts:
        return None
    parts.update("#" + fold(found[2]) for found in _PLACEHOLDER.finditer(html))
    folders = path_of(document.url).split("/")[1:-1]
    return " ".join([host_of(document.url), fold("".join(folders[:1])), *sorted(parts)])


def added_texts(plain: Document, built: Document) -> list[str]:
    """The pieces of text that only the built page has, up to `MAX_ADDITIONS` of them.

    Scripts that colour code or mark words cut the text anew, and so add nothing.
    """
    before = list(text_pieces(plain.html))
    known, whole = set(before), "".join("".join(before).split())
    new = (p for p in dict.fromkeys(text_pieces(built.html)) if p not in known and _WORD.search(p))
    added = (p for p in islice(new, MAX_COMPARED) if "".join(p.split()) not in whole)
    return list(islice(added, MAX_ADDITIONS))
