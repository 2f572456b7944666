"""What generated pages have in common: the pattern of their URLs, and their template."""

import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache

from crawlfleet.web.document import HEAD_CHARACTERS, Document
from crawlfleet.web.urls import path_of

MAX_REPEATS = 4

MONTHS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_WEEKDAYS = "(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
CALENDAR_WORD = re.compile(f"(?<![a-z])(?:{MONTHS}|{_WEEKDAYS})(?![a-z])", re.I)
YEAR = r"(?:1[89]|2[01])\d\d"

_DIGITS = re.compile(r"\d+")
_SIGNED_NUMBER = re.compile(r"-?\d+")
_CAPITAL = re.compile(r"[A-Z]")
_LONG_RUN = re.compile(r"(?<!%)[A-Za-z0-9_+~-]{8,}=*")
_RANDOM = re.compile(
    r"""
      \d[A-Za-z]+\d+[A-Za-z]                  # letters and digits in turn
    | ^(?=.*[a-fA-F])(?=.*\d)[0-9a-fA-F-]+$   # hex
    | [A-Za-z0-9]{20}
    | (?i:[b-df-hj-np-tv-xz]{6})
    """,
    re.VERBOSE,
)
_PARAMETER_NAME = re.compile(r"(?:^|[&;])([^=&;]*)=")


def is_token(text: str) -> bool:
    """Whether it looks drawn at random, as a session id does."""
    if len(text) < 8:
        return False
    # Words, even in camel case, have few capitals or only capitals.
    mixed = 0.25 < len(_CAPITAL.findall(text)) / len(text) < 0.8 and text != text.upper()
    return mixed or _RANDOM.search(text[:200]) is not None


@lru_cache(maxsize=1000)
def patterns_of(url: str) -> tuple[str, ...]:
    """A normal URL with its numbers and tokens folded and without its query.

    With a query, it ends in `?`, and a narrower pattern that names the parameters comes first.
    """
    address, _, query = url.partition("://")[2].partition("?")
    host, _, path = address.partition("/")
    pattern = f"{fold(host.rpartition('@')[2])}/{fold(path)}"
    if not query:
        return (pattern,)
    names = sorted(set(_PARAMETER_NAME.findall(query)))
    return f"{pattern}?{fold('&'.join(names))}", pattern + "?"


def differ_by_numbers(url: str, other: str) -> bool:
    """Whether two URLs are the same but for their numbers and the names of months and days."""
    first, second = (_SIGNED_NUMBER.sub("#", CALENDAR_WORD.sub("0", u)) for u in (url, other))
    return first == second


def repeats_segments(url: str) -> bool:
    """Whether a name comes more than `MAX_REPEATS` times in the path. Numbers may."""
    if url.count("/") <= MAX_REPEATS + 2:
        return False
    names = Counter(name for name in path_of(url).split("/") if name and not name.isdigit())
    return max(names.values(), default=0) > MAX_REPEATS


def template_of(document: Document) -> str:
    """The page's style sheets, or nothing if it loads none.

    Only file names count, since the rest of a URL changes with a session or a growing path.
    """
    head = replace(document, text=document.html[:HEAD_CHARACTERS])
    names = {fold(path_of(url).rpartition("/")[2]) or "/" for url in head.stylesheets()}
    return " ".join(sorted(names))


def fold(text: str) -> str:
    """With `*` for each token, and `#` for each number and each name of a month or day."""
    text = CALENDAR_WORD.sub("#", text)
    return _DIGITS.sub("#", _LONG_RUN.sub(lambda run: "*" if is_token(run[0]) else run[0], text))
