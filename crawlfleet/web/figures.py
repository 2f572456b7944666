"""Finds the numbers that a page reports, as opposed to its dates and the numbers in its links."""

import re
from collections import Counter
from dataclasses import dataclass

from crawlfleet.web.document import Document
from crawlfleet.web.markup import text_of
from crawlfleet.web.shapes import CALENDAR_WORD, YEAR
from crawlfleet.web.urls import target_of

MAX_CHARACTERS = 200_000
MAX_FIGURES = 2000
_MAX_LABEL = 200

# These control characters are put in the text where a link starts and ends and a cell starts.
_LINK, _LINK_END, _CELL = "\x01\x02\x03"
_LINK_TAG = re.compile(r"<a(?=[\s>])")
_CELL_TAG = re.compile(r"<[td]d(?=[\s>])")
_DATE_OR_TIME = (
    rf"{YEAR}(?:[-/.]w?\d\d?){{1,2}}|\d\d?[-/.]\d\d?[-/.]\d{{2,4}}|\d\d?(?::\d\d)+(?:\.\d+)?"
    rf"|\d\d?(?:\.|st|nd|rd|th)?[ -][^\W\d]{{3,10}}\.?,?[ -]{YEAR}"
    rf"|\d\d?(?:st|nd|rd|th)?, {YEAR}|{YEAR}(?:[01]\d[0-3]\d(?:t\d+)?)?(?![.,]\d)"
)
_TOKEN = re.compile(
    # A count that follows a link or stands in brackets belongs to a menu: `Red (12)`.
    rf"{_LINK}(?P<link>[^{_LINK}{_LINK_END}{_CELL}]*+)(?:{_LINK_END}(?:[| ]*+\d++(?= ?\|))?)?"
    rf"|\(\d++\)|(?=\d)(?<![a-z\d])"
    rf"(?:(?:{_DATE_OR_TIME})(?!\d)|(?P<number>\d++(?:[.,]\d+)*)(?![a-z]*\d))"
)
_CELL_START = re.compile(rf"{_CELL}[| ]*+\W?$")
_CELL_END = re.compile(r"[^|]{0,8}(?:\||$)")
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True, slots=True)
class Figure:
    """A number on a page."""

    value: str
    place: tuple[str, str, int]
    """The text of the link before it, the words before it, and how often those have come."""
    fills_cell: bool
    """It is all that a table's cell holds, apart from a unit."""


def figures_of(document: Document) -> list[Figure]:
    """In the order of the page. On an HTML page, numbers that repeat its URL are left out."""
    text, in_url = (document.text or "")[:MAX_CHARACTERS].lower(), set()
    if document.html:
        marked = _CELL_TAG.sub(_CELL + "<td", _LINK_TAG.sub(_LINK + "<a", text))
        text = text_of(marked.replace("</a>", _LINK_END), "|")
        in_url = {digits.lstrip("0") for digits in _DIGITS.findall(target_of(document.url))}
    figures: list[Figure] = []
    counts: Counter[tuple[str, str]] = Counter()
    link, position = "", 0
    for token in _TOKEN.finditer(text):
        before = text[max(position, token.start() - _MAX_LABEL) : token.start()]
        position, value = token.end(), token["number"]
        if token["link"] is not None:
            link = token["link"][:_MAX_LABEL]
        elif value:
            label = (_words(link), _words(before))
            counts[label] += 1
            if value.lstrip("0") in in_url:
                continue
            fills_cell = bool(_CELL_START.search(before) and _CELL_END.match(text, position))
            figures.append(Figure(value, (*label, counts[label]), fills_cell))
            if len(figures) == MAX_FIGURES:
                break
    return figures


def _words(text: str) -> str:
    return CALENDAR_WORD.sub("", _DIGITS.sub("", text)).replace("-", "")
