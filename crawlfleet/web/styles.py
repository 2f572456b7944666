"""The URLs that a style sheet names, read in one pass and with no tree."""

import re
from collections.abc import Iterator

_STRING = r"""(?:"(?:[^"\\\n]|\\.|(?!))*+"?+|'(?:[^'\\\n]|\\.|(?!))*+'?+)"""
_TOKEN = re.compile(
    rf"/\*.*?(?:\*/|\Z)|(?P<string>{_STRING})|\\."
    rf"|url\(\s*+(?:(?P<quoted>{_STRING})|(?P<bare>(?:[^)\\]|\\.|(?!))*+))\s*+\)?"
    r"|(?P<mark>@import|@font-face|@namespace|@supports|image-set\(|[(){};])",
    re.I | re.S | re.A,
)
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|\n|(.))", re.S)
_MAY_NAME_URL = re.compile(r"url\(|@import|image-set\(", re.I)


def style_urls(css: str) -> Iterator[tuple[str, str]]:
    """Each href, with what it is: `style`, `font` or `image`."""
    if not _MAY_NAME_URL.search(css):
        return
    # `brackets` counts the open ones since `image-set(`, within which a string is a URL.
    rule, brackets = "", 0
    for token in _TOKEN.finditer(css):
        mark = (token["mark"] or "").lower()
        if mark.startswith("@"):
            rule = mark
        elif mark == "image-set(":
            brackets = 1
        elif mark in ("(", ")"):
            brackets += brackets and (1 if mark == "(" else -1)
        elif mark:
            brackets = 0
            rule = rule if rule == "@font-face" and mark != "}" else ""
        elif token.lastgroup and rule not in ("@namespace", "@supports"):
            if token["string"] and rule != "@import" and brackets != 1:
                continue
            source = token[token.lastgroup]
            source = source.strip() if token["bare"] else source[1:].removesuffix(source[:1])
            role = {"@import": "style", "@font-face": "font"}.get(rule, "image")
            yield _ESCAPE.sub(_unescape, source), role
            # What follows the URL of an import are conditions, which name nothing to fetch.
            rule = "@supports" if rule == "@import" else rule


def _unescape(escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[2] or ""
    code = int(escape[1], 16)
    return chr(code) if 0 < code <= 0x10FFFF else "\ufffd"
