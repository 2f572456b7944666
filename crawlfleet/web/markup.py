"""Reads HTML tags as the standard's tokenizer does, in linear time.

No tree is built, because the standard's tree construction is quadratic: a few kilobytes of
misnested tags cost a conforming parser seconds and a million nodes. Every expression here either
matches to the end of its token or to the end of the text, so none is ever tried twice.

A call of `re` keeps every other thread waiting, so a scan takes `WINDOW` characters at a time.
"""

import re
from collections.abc import Iterator
from functools import cache
from html import unescape
from html.entities import html5

WINDOW = 32 * 1024
# Of a tag longer than that, so many different attributes are read, each up to `WINDOW` characters.
MAX_ATTRIBUTES = 1000

_S = r"\t\n\f\r "
_NAME_END = rf"(?=[{_S}/>])"
_VALUE = rf"""[{_S}]*+=[{_S}]*+(?:"[^"]*+"?+|'[^']*+'?+|[^{_S}>]*+)"""
_ATTRIBUTE = rf"[^{_S}/>][^{_S}/>=]*+(?:{_VALUE}|)"
# The first branch is a short cut for the usual spelling.
_ATTRIBUTES = rf"""(?: [a-z-]++="[^"]*+"|[{_S}/]++|{_ATTRIBUTE}|(?!))*+"""
_TAG_REST = rf"[a-zA-Z][^{_S}/>]*+(?:>|{_ATTRIBUTES}>?+)"
_COMMENT_REST = r"!--(?:-?>|(?s:.*?)(?:--!?>|\Z))|[!?/][^>]*+>?+"

_RAW_TEXT = ("script", "style", "title", "textarea", "iframe", "noembed", "noframes", "xmp")
_REPORTED = ("a", "area", "base", "body", "frame", "link", "meta", *_RAW_TEXT)
_STOPS = "|".join((*_REPORTED, "plaintext", "svg", "/svg", "template", "/template"))
# Passing over the commonest tags by their first letters halves the time of a scan.
_SURELY_NO_STOP = (
    r'span class="[^"]*+">(?:[^<]*+</span>|)|/(?:[a-ru-z][a-z0-9]*+|span|t[dhr])>|p>|li>|t[dhr]>'
    rf'|[cdeghuo][a-z0-9]*+(?:>| class="[^"]*+">|{_NAME_END}{_ATTRIBUTES}>?+)'
    rf"|(?:span|strong|pre|p|li|t[dhr]|br|img){_NAME_END}{_ATTRIBUTES}>?+"
)
# An `<a>` with quoted values, no `rel` that may be `nofollow`, and an href with nothing to decode.
_OTHER_ATTRIBUTES = r"""(?: (?!href=|rel=(?!"alternate"))[a-z-]++=(?:"[^"]*+"|'[^']*+')|(?!))*+"""
_PLAIN_HREF = r""" href=(?P<quote>["'])([^"'#&\0]*+(?:#|(?=(?P=quote))))[^"']*+(?P=quote)"""
_PLAIN_LINK = rf"a({_OTHER_ATTRIBUTES}{_PLAIN_HREF}{_OTHER_ATTRIBUTES})>"
_NO_STOP = rf"(?!a |(?i:{_STOPS}){_NAME_END})(?:/?+{_TAG_REST}|{_COMMENT_REST}|)"
_NEXT_TAG = re.compile(
    rf"[^<]*+(?:<(?:{_SURELY_NO_STOP}|{_NO_STOP})[^<]*+|(?!))*+"
    rf"<(?:{_PLAIN_LINK}|(/?+[a-zA-Z]++)({_ATTRIBUTES})>)",
    re.A,
)
# These are for windows with no tag to stop at. They are compiled when one is first met.
_UP_TO_STOP = rf"(?a)[^<]*+(?:(<)(?>{_NO_STOP})[^<]*+)*"
_TOKEN_START = rf"(?a)<(?:(/?+[a-zA-Z][^{_S}/>]*+)|(!--)(?!-?>)|[!?/][^>]*+>?+|)"
_ANY_TOKEN = rf"<(?:(/?+[a-zA-Z][^{_S}/>]*+)({_ATTRIBUTES})(>?+)|{_COMMENT_REST})"
_NEXT_ATTRIBUTE = rf"(?a)[{_S}/]*+(?:([^{_S}/>][^{_S}/>=]*+)({_VALUE}|)|>|\Z)"
_END_TAG = {name: re.compile(f"</{name}{_NAME_END}", re.I | re.A) for name in _RAW_TEXT}
_SCRIPT_MARK = re.compile(rf"<(?:!(?=--)|/?script{_NAME_END})|-->", re.I | re.A)

_UNSEEN = "|".join(
    rf"(?i:{name}){_NAME_END}{_ATTRIBUTES}(?:(?<=/)>|(?s:.*?)(?:(?=</(?i:{name}){_NAME_END})|\Z))"
    for name in ("script", "style", "template", "title", "iframe", "noembed", "noframes")
)
_MARKUP = re.compile(rf"<(?:{_UNSEEN}|/?+{_TAG_REST}|{_COMMENT_REST})", re.A)
_REFERENCE = re.compile(r"&(?:#([xX])0*([0-9a-fA-F]+);?|#0*([0-9]+);?|([a-zA-Z0-9]+;?))")

Tag = tuple[str, str, int, int]
"""The name, the source of the attributes, and where the tag ends and its raw text, if any, ends."""
PLAIN_LINK = "plain link"
"""The name of a `Tag` for an `<a>` that is not `nofollow`. It has its href, cut after any `#`, in
place of its attributes. Most tags are of this kind, and reading them in one step saves time."""


def start_tags(
    html: str, *, xml: bool = False, raw_text: bool = True, plain_links: bool = False
) -> Iterator[Tag]:
    """The start tags that bear on links, title and encoding, outside comments and templates.

    With `xml`, as in SVG, `<script/>` is empty. Without `raw_text`, tags inside a script count,
    as they do in the standard's search for an encoding. With `plain_links`, an `<a>` that can be a
    `PLAIN_LINK` is given as one, and only the first time that its href occurs.
    """
    position = svgs = inert = 0
    plain_hrefs = set()
    while True:
        if match := _NEXT_TAG.match(html, position, position + WINDOW):
            start = position = match.end()
            href = match[3]
            if href is None:
                name, attributes = match[4].lower(), match[5]
            elif not plain_links:
                name, attributes = "a", match[1]
            else:
                if href not in plain_hrefs and not inert:
                    plain_hrefs.add(href)
                    yield PLAIN_LINK, href, start, start
                continue
        elif position + WINDOW < len(html) and (far := _far_tag(html, position)):
            name, attributes, position = far
            start = position
        else:
            return
        if name in _END_TAG:
            if raw_text and not ((xml or svgs) and attributes.endswith("/")):
                position = _end_of_raw_text(html, name, start)
            if svgs and name == "title":
                continue
        elif name not in _REPORTED:
            if name == "plaintext":
                return
            if name == "svg":
                svgs += not attributes.endswith("/")
            elif name == "/svg":
                svgs = max(svgs - 1, 0)
            elif name == "/template":
                inert = max(inert - 1, 0)
            elif inert or attribute(attributes, "shadowrootmode") is None:
                inert += 1
            continue
        if not inert:
            yield name, attributes, start, position


def every_start_tag(html: str, *, xml: bool = False) -> Iterator[Tag]:
    """All start tags outside comments and templates, which takes longer than `start_tags`."""
    tokens = re.compile(_ANY_TOKEN, re.A)
    position = svgs = inert = 0
    while token := tokens.search(html, position):
        start = position = token.end()
        if not token[1] or not token[3]:
            continue
        name, attributes = token[1].lower(), token[2]
        if name == "plaintext":
            return
        if name in _END_TAG and not ((xml or svgs) and attributes.endswith("/")):
            position = _end_of_raw_text(html, name, start)
        elif name == "svg":
            svgs += not attributes.endswith("/")
        elif name == "/svg":
            svgs = max(svgs - 1, 0)
        elif name == "/template":
            inert = max(inert - 1, 0)
        if not inert and name[0] != "/":
            yield name, attributes, start, position
        if name == "template" and (inert or attribute(attributes, "shadowrootmode") is None):
            inert += 1


def attribute(attributes: str, name: str) -> str | None:
    """The value of the first attribute called `name` in a tag's source, or None."""
    match = _attribute_pattern(name).match(attributes)
    if match is None:
        return None
    value = match[match.lastindex or 0]
    if "&" in value:
        value = _REFERENCE.sub(_decode_in_attribute, value)
    return value.replace("\0", "\ufffd")


def text_of(html: str, tag_becomes: str = "") -> str:
    """The text that a reader sees in a piece of HTML, with whitespace collapsed."""
    return plain_text(_MARKUP.sub(tag_becomes, html) if "<" in html else html)


def text_pieces(html: str) -> Iterator[str]:
    """The text before, between and after the tags, of which many pieces are empty."""
    start = 0
    for markup in _MARKUP.finditer(html):
        yield plain_text(html[start : markup.start()])
        start = markup.end()
    yield plain_text(html[start:])


def plain_text(source: str) -> str:
    """Text that holds no tags, with references decoded and whitespace collapsed."""
    if "&" in source:
        source = _REFERENCE.sub(_decode, source)
    return " ".join(source.split())


@cache
def _attribute_pattern(name: str) -> re.Pattern[str]:
    wanted = rf"(?i:{name})(?![^{_S}/=])"
    return re.compile(
        # The first branch is a short cut for the usual spelling.
        rf'(?: (?!{name}=)[a-z-]++="[^"]*+"|(?!))*+ {name}="([^"]*+)|'
        rf"[{_S}/]*+(?:(?!{wanted}){_ATTRIBUTE}[{_S}/]*+|(?!))*+{wanted}"
        rf"""(?:[{_S}]*+=[{_S}]*+(?:"([^"]*+)|'([^']*+)|([^{_S}]*+))|())""",
        re.A,
    )


def _far_tag(html: str, position: int) -> tuple[str, str, int] | None:
    """The name, attributes and end of the next tag to stop at, however far away or long it is."""
    while position < len(html):
        passed = re.compile(_UP_TO_STOP).match(html, position, position + WINDOW)
        assert passed is not None
        # The window may have cut its last token short, so that is read again without one.
        is_cut = passed.end() == position + WINDOW and passed[1]
        position = passed.start(1) if is_cut else passed.end()
        token = re.compile(_TOKEN_START).match(html, position)
        if token is None:
            continue
        position = token.end()
        if token[2]:
            position = _end_of_comment(html, position)
        elif token[1]:
            if (rest := _rest_of_tag(html, position)) is None:
                return None
            name, (attributes, position) = token[1].lower(), rest
            if token[1].isascii() and name in _STOPS.split("|"):
                return name, attributes, position
    return None


def _end_of_comment(html: str, start: int) -> int:
    for position in range(start, len(html), WINDOW):
        if end := re.compile("--!?>").search(html, position, position + WINDOW + 3):
            return end.end()
    return len(html)


def _rest_of_tag(html: str, start: int) -> tuple[str, int] | None:
    """The source of its attributes, shortened if need be, and its end; None if it has no end."""
    kept: dict[str, str] = {}
    for match in re.compile(_NEXT_ATTRIBUTE).finditer(html, start):
        if match[1] is None:
            break
        if len(kept) < MAX_ATTRIBUTES and (name := match[1][:100]) not in kept:
            value = match[2]
            if len(value) > WINDOW:
                value = value.lstrip("\t\n\f\r ")[1:].lstrip("\t\n\f\r ")[:WINDOW]
                quote = value[0] if value.startswith(("'", '"')) else ""
                value = f"={value.removesuffix(quote)}{quote}"
            kept[name] = value or '=""'
    if not match[0].endswith(">"):
        return None
    source = html[start : match.end() - 1]
    if len(source) > WINDOW:
        source = "".join(f" {name}{value}" for name, value in kept.items()) + (
            " /" if source.endswith("/") else ""
        )
    return source, match.end()


def _end_of_raw_text(html: str, name: str, start: int) -> int:
    match = _END_TAG[name].search(html, start)
    end = match.start() if match else len(html)
    if name != "script" or html.find("<!--", start, end) < 0:
        return end
    # After `<!--` a script may write another script, whose end tag is not its own.
    escaped = nested = False
    for mark in _SCRIPT_MARK.finditer(html, start):
        if mark[0] == "<!":
            escaped = True
        elif mark[0] == "-->":
            escaped = nested = False
        elif mark[0][1] != "/":
            nested = escaped
        elif nested:
            nested = False
        else:
            return mark.start()
    return len(html)


def _decode(reference: re.Match[str]) -> str:
    if reference[4]:
        return unescape(reference[0])
    # Eight digits are past the last code point, and `int` refuses thousands of them.
    digits = (reference[2] or reference[3])[:8]
    return unescape(f"&#{reference[1] or ''}{digits};") or chr(
        int(digits, 16 if reference[1] else 10)
    )


def _decode_in_attribute(reference: re.Match[str]) -> str:
    """`?a=1&copy=2` and `&region` stay as they are in an attribute, unlike in text."""
    name = reference[4]
    if name is None:
        return _decode(reference)
    if not name.endswith(";") and reference.string.startswith("=", reference.end()):
        return reference[0]
    return html5.get(name, reference[0])
