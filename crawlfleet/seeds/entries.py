"""What a seed file's lines turn out to be, and the rules that all its formats share."""

import ipaddress
import logging
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from crawlfleet.web.routes import parse_seed_with_route
from crawlfleet.web.urls import resolve, shown

logger = logging.getLogger(__name__)


class Seed(NamedTuple):
    """A URL to start from, and the line of the file that names it."""

    line: int
    url: str
    ip: str | None = None
    attrs: dict[str, Any] | None = None
    """The other columns of its row, or the `attrs` of an earlier crawl's record."""


class Request(NamedTuple):
    """A JSON object that is a whole request, not yet validated."""

    line: int
    fields: dict[str, Any]


class BadLine(NamedTuple):
    """A line that could not be read, and what is wrong with it."""

    line: int
    reason: str


Entry = Seed | Request | BadLine

# A list that was pasted from a chat may be enclosed in lines of three backticks.
COMMENT_MARKS = ("#", "// ", "```")
# What counts as a host without `http://`. A URL parser would also accept `Total` and `3.5`.
BARE_HOST = re.compile(
    r"""(?: (?:[\w-]+\.)+ (?:[^\W\d_]{2,}|xn--[\w-]+) \.?
          | \d{1,3}(?:\.\d{1,3}){3} | \[[\da-f:.]+\] | localhost | [^\W\d][\w-]*(?=:\d+(?:/|$)) )
        (?::\d+)? (?:[/?\#]|$)""",
    re.I | re.X,
)
HAS_SCHEME = re.compile(r"(?:https?:)?//", re.I)
_OTHER_SCHEME = re.compile(r"(?!https?:)[a-z][a-z0-9+.-]*+:(?!\d+(?:/|$))", re.I)
_IPV4 = re.compile(
    r"(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)", re.A
)
_NO_VALUE = frozenset(("", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"))
# Names of the seed's column or key, best first.
_SEED_NAMES = (
    *("url", "uri", "link", "href", "loc", "seed", "homepage", "website", "page", "origin"),
    *("host", "hostname", "fqdn", "domain", "domainname", "site", "address"),
)
_IP_NAME = re.compile(r"(?:host|server|resolved)?ip(?:v[46])?(?:addr(?:ess)?)?(?:e?s)?|addr")


def make_seed(line: int, text: str, ip: str = "") -> Seed | BadLine:
    """The seed for trimmed text and an optional address, or what is wrong with them."""
    if not HAS_SCHEME.match(text) and not BARE_HOST.match(text):
        if is_ip(text):
            text = f"[{text}]"
        elif not text:
            return BadLine(line, "the URL is missing")
        elif "://" not in text:
            return BadLine(line, f"{shown(text)} is not a URL or a host name such as example.com")
    try:
        url = parse_seed_with_route(text)
    except ValueError as error:
        return BadLine(line, str(error))
    if not ip or ip.lower() in _NO_VALUE:
        return Seed(line, url)
    if not is_ip(ip):
        return BadLine(line, f"{shown(ip)} is not one IP address; correct it or leave it empty")
    return Seed(line, url, ip)


def link_seed(line: int, href: str, base: str | None = None) -> Iterator[Seed | BadLine]:
    """The seed for a link in a document, or just a logged note if it is not to a web page."""
    href = href.strip()
    if scheme := _OTHER_SCHEME.match(href):
        logger.warning("line %d: a %s link is passed over", line, scheme[0][:30])
    elif href.startswith("#"):
        logger.warning("line %d: a link within the file is passed over", line)
    elif base or href.lower().startswith(("http:", "https:", "//")):
        yield make_seed(line, resolve(href, base) or href)
    else:
        yield BadLine(line, f"{shown(href)} is a relative link; write the whole URL")


def without_repeats(entries: Iterator[Entry]) -> Iterator[Entry]:
    """Each seed once. Documents repeat links, and a seed that is given twice is fetched twice."""
    # Hashes take less memory than URLs.
    seen: set[int] = set()
    for entry in entries:
        if isinstance(entry, Seed):
            key = hash((entry.url, entry.ip, repr(entry.attrs)))
            if key in seen:
                continue
            seen.add(key)
        yield entry


def is_ip(text: str) -> bool:
    if ":" not in text:
        return _IPV4.fullmatch(text) is not None
    try:
        ipaddress.IPv6Address(text)
    except ValueError:
        return False
    return True


def seed_name_rank(name: str, exactly: bool = False) -> int | None:
    """How surely a column or key of this name holds the seed, 0 being surest; None if not.

    One word of the name is enough, unless `exactly`.
    """
    if is_ip_name(name):
        return None
    whole = letters(name).removesuffix("s")
    words = [word.removesuffix("s") for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]
    for rank, known in enumerate(_SEED_NAMES):
        if whole == known.removesuffix("s"):
            return rank
    ranks = [_SEED_NAMES.index(word) for word in map(str.lower, words) if word in _SEED_NAMES]
    return len(_SEED_NAMES) + min(ranks) if ranks and not exactly else None


def is_ip_name(name: str) -> bool:
    return _IP_NAME.fullmatch(letters(name)) is not None


def letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
