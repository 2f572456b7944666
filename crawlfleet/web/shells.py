"""Recognises a shell: a page whose content is left for its scripts to build."""

import re
from itertools import islice

from crawlfleet.web.document import Document
from crawlfleet.web.links import SCRIPT_TYPE
from crawlfleet.web.markup import attribute, start_tags, text_of, text_pieces
from crawlfleet.web.page_redirects import page_redirect

# A page with more than any of these is taken to be built.
MAX_TEXT = 600
MAX_LINKS = 50
MAX_TAGS = 1000
MAX_CHARACTERS = 2 * 1024 * 1024
# Beside a notice that scripts are needed, there may be this much other text.
MAX_TEXT_BESIDE_NOTICE = 150

_NOSCRIPT = re.compile(r"<noscript\b.*?(?:</noscript>|\Z)", re.I | re.S)
_WAIT = r"(?:(?:loading|please wait)\b[^<]{0,30}+)?"
_NO_CONTENT = re.compile(rf"\W*+{_WAIT}", re.I)
_MEDIA = re.compile(r"<(?:img|video|audio|object|embed|i?frame|form|canvas|a)[\s>]", re.I)
# The element that frameworks build a page in, with nothing in it yet.
_EMPTY_ROOT = re.compile(
    r"""<(?:(?:div|main|section)\s[^<>]{0,300}?(?<![\w-])id=["']?"""
    r"""(?:app|root|__next|__nuxt|___gatsby|q-app|svelte|content|main)(?![\w-])"""
    rf"""|main(?=[\s>])|app-root|ng-view|router-view)[^<>]{{0,300}}+>\s*+{_WAIT}</""",
    re.I,
)


def is_shell(document: Document) -> bool:
    html = document.html
    if len(document.links) > MAX_LINKS or len(html) > MAX_CHARACTERS or not _has_little_text(html):
        return False
    if not has_scripts(html):
        return False
    shown = _NOSCRIPT.sub("", html)
    text = text_of(shown, " ")
    is_unbuilt = (
        (_NO_CONTENT.fullmatch(text) and not _MEDIA.search(shown))
        or _EMPTY_ROOT.search(shown)
        or (
            len(text) < MAX_TEXT_BESIDE_NOTICE
            and any("javascript" in text_of(n[10:]).lower() for n in _NOSCRIPT.findall(html))
        )
    )
    if not is_unbuilt:
        return False
    return not page_redirect(document.url, html.encode(errors="replace"), b"text/html", None)


def has_scripts(html: str) -> bool:
    return any(
        (name == "script" and is_program(attributes))
        or (name == "body" and attribute(attributes, "onload"))
        for name, attributes, _, _ in start_tags(html)
    )


def is_program(attributes: str) -> bool:
    """Whether browsers run a `<script>` with these attributes. Others hold data."""
    return bool(SCRIPT_TYPE.fullmatch((attribute(attributes, "type") or "").lower()))


def _has_little_text(html: str) -> bool:
    length = 0
    pieces = text_pieces(html)
    for piece in islice(pieces, MAX_TAGS):
        length += len(piece)
        if length > MAX_TEXT:
            return False
    return next(pieces, None) is None
