"""robots.txt by RFC 9309, with `Crawl-delay` and `Sitemap`.

Protego is not used because it departs from the RFC: a group for `crawl` binds `crawlfleet`,
`Crawl-delay` ends a group, and `Allow: /index.html` allows `/`.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from crawlfleet.web.encodings import bom_encoding, decode
from crawlfleet.web.urls import MAX_URL_LENGTH, resolve, target_of

MAX_ROBOTS_BYTES = 512 * 1024
MAX_CRAWL_DELAY = 3600.0
# Wildcard rules times the length of one URL. Real files stay far below it.
_MAX_SEARCHED_BYTES = 10_000_000

_LINE = re.compile(
    rb"\s*+(user[ -]?agent|allow|dis+al+ow|crawl[ -]?delay|site-?map)(?:\s*+:|\s)([^#]*)", re.I
)
_TOKEN = re.compile(r"[\w-]+|\*(?!\S)")
_SECONDS = re.compile(rb"\d+\.?\d*|\.\d+")
_ESCAPE = re.compile(rb"%[0-9A-Fa-f]{2}")
_BROWSER_TOKENS = frozenset(
    ("mozilla", "applewebkit", "chrome", "safari", "gecko", "firefox", "version", "mobile", "edg")
)


class _Rule(NamedTuple):
    """Sorts by precedence: the longest wins, and Allow wins a tie."""

    length: int
    allow: bool
    prefix: bytes
    after_wildcards: tuple[bytes, ...]
    anchored: bool

    def matches_rest(self, target: bytes) -> bool:
        """For a target with the prefix. The earliest place for each part is always the best."""
        position = len(self.prefix)
        for part in self.after_wildcards:
            position = target.find(part, position)
            if position < 0:
                return False
            position += len(part)
        if self.anchored and self.after_wildcards:
            return target.endswith(self.after_wildcards[-1])
        return not self.anchored or position == len(target)


@dataclass(slots=True)
class _Agent:
    """The rules and the Crawl-delay that a robots.txt has for one user agent."""

    groups: dict[int, list[_Rule]] = field(default_factory=dict)
    delay: float = 0
    merged: list[_Rule] | None = None


class Robots:
    """The robots.txt served at `url`. `user_agent` is always a whole User-Agent header."""

    def __init__(self, body: bytes, url: str) -> None:
        self._agents: dict[str, _Agent] = {}
        sitemaps: dict[str, None] = {}
        rules: list[_Rule] = []
        without_delay: list[_Agent] = []
        group_has_rules = False
        for line in filter(None, map(_LINE.match, _lines(body))):
            name, value = line[1].lower(), line[2].strip()
            if name.startswith(b"user"):
                if group_has_rules:
                    rules, without_delay, group_has_rules = [], [], False
                if token := _TOKEN.match(value.decode("utf-8", "replace").lower()):
                    agent = self._agents.setdefault(token[0], _Agent())
                    agent.groups[id(rules)] = rules
                    without_delay.append(agent)
            elif name.startswith(b"site"):
                sitemap = resolve(value.decode("utf-8", "replace"), url) if value else None
                if sitemap and len(sitemap) <= MAX_URL_LENGTH:
                    sitemaps[sitemap] = None
            elif name.startswith(b"crawl"):
                if _SECONDS.fullmatch(value):
                    while without_delay:
                        without_delay.pop().delay = min(float(value), MAX_CRAWL_DELAY)
            else:
                group_has_rules = True
                if value:
                    rules.append(_rule(value, allow=name == b"allow"))
        self.sitemaps = list(sitemaps)

    def allows(self, url: str, user_agent: str) -> bool:
        """False also for a URL that would take too long to judge."""
        agent = self._agent(user_agent)
        if agent is None:
            return True
        if agent.merged is None:
            agent.merged = sorted({r for g in agent.groups.values() for r in g}, reverse=True)
        target = _octets(target_of(url).encode())
        if target == b"/robots.txt":
            return True
        for tried, rule in enumerate(r for r in agent.merged if target.startswith(r.prefix)):
            if tried * len(target) > _MAX_SEARCHED_BYTES:
                return False
            if rule.matches_rest(target):
                return rule.allow
        return True

    def crawl_delay(self, user_agent: str) -> float:
        """Seconds to leave between requests; 0 if none is asked for."""
        agent = self._agent(user_agent)
        return agent.delay if agent else 0.0

    def _agent(self, user_agent: str) -> _Agent | None:
        get = self._agents.get
        return get(_product_token(user_agent)) or get("crawlfleet") or get("*")


@lru_cache(maxsize=256)
def _product_token(user_agent: str) -> str:
    """The name after `compatible;`, or else the first product that is not a browser's."""
    header = user_agent[:1000].lower()
    if compatible := re.search(r"compatible;\s*(?!msie)([\w-]+)", header):
        return compatible[1]
    products: list[str] = re.findall(r"(?<!\S)[\w-]+", re.sub(r"\([^)]*\)?", " ", header))
    return next((name for name in products if name not in _BROWSER_TOKENS), "")


def _lines(body: bytes) -> list[bytes]:
    head = body[:MAX_ROBOTS_BYTES]
    if encoding := bom_encoding(head):
        head = decode(head, encoding)[0].encode()
    lines = head.splitlines()
    # Half a rule says something else than the whole one.
    is_cut = len(body) >= MAX_ROBOTS_BYTES and not head.endswith((b"\n", b"\r"))
    return lines[:-1] if is_cut else lines


def _rule(pattern: bytes, allow: bool) -> _Rule:
    anchored = pattern.endswith(b"$")
    parts = [_octets(part) for part in pattern.removesuffix(b"$").split(b"*")]
    length = sum(map(len, parts)) + len(parts) - 1 + anchored
    return _Rule(length, allow, parts[0], tuple(parts[1:]), anchored)


def _octets(text: bytes) -> bytes:
    """Undo escapes so that spellings compare equal, but not those that would become syntax."""
    return _ESCAPE.sub(_octet, text)


def _octet(escape: re.Match[bytes]) -> bytes:
    octet = bytes((int(escape[0][1:], 16),))
    return escape[0].upper() if octet in b"/?%" else octet
