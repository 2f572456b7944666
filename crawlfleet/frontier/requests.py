"""A request as it waits in a queue, and its form as a sorted-set member.

    <sequence: 10 hex><state><kind><run> <options> <depth> <url>[ <referer> <ip> <JSON>]

The sequence number keeps equal priorities first in, first out. The state is `-` until the request
is first leased, then how often it was reclaimed. The kind is in upper case if robots.txt is needed
first. The referer is `<characters shared with the URL>,<the rest>`.
"""

import hashlib
from dataclasses import dataclass
from enum import StrEnum
from operator import attrgetter
from os.path import commonprefix
from typing import Self

from crawlfleet.utils import jsonio
from crawlfleet.utils.jsonio import Record

START_URL = "http://start.invalid/"
# Requests for a browser wait under their spider's name with this ending.
RENDER_QUEUE = "+render"


class Kind(StrEnum):
    """Where a request came from. Its letter is stored in the member."""

    SEED = "s"
    LINK = "l"
    SITEMAP = "m"
    LISTED = "p"
    """A page that a sitemap names."""
    SPIDER = "u"
    """A request for a user's spider."""
    START = "b"
    """Stands for a user's spider's own start requests, and is never fetched."""
    ASSET = "a"
    """What a page needs to display, or a link that is only checked. Its links are not followed."""


@dataclass(slots=True)
class QueuedRequest:
    """One request in the frontier. `options` is the number of its options within the run."""

    kind: Kind
    run: str
    options: int
    url: str
    needs_robots: bool
    depth: int = 0
    referer: str = ""
    """The page or sitemap that the URL was found on."""
    ip: str = ""
    sequence: str = ""

    # Most requests have none of the rest, which is stored as JSON.
    attempts: int = 0
    """Fetches that have failed."""
    outage: int = 0
    """When its origin's latest outage began, as of those fetches."""
    chain: str = ""
    """After a redirect, the id of the request that began the chain."""
    via: list[str] | None = None
    """The URLs that redirected here, in order."""
    statuses: list[int] | None = None
    """The status of each of those, or 0 where it is not known."""
    role: str = ""
    """For an asset, what its page uses it as. Its `depth` counts the style sheets before it."""
    cookies: list[list[str]] | None = None
    """`[URL, Set-Cookie]` of each cookie that was set along the chain."""
    as_get: bool = False
    """A redirect has dropped the seed's method and body."""
    home: str = ""
    """The site of a seed with credentials, if this URL has another site or scheme.

    `https://` stands before it if that was the seed's scheme.
    """
    site: str = ""
    """For a sitemap, the site that named it."""
    stale_template: str = ""
    """For a link found on a page with nothing new, the score that it counts against."""
    view: str = ""
    """For a link to another view of its page, what it adds to that page's URL: `do=edit`."""
    nofollow: bool = False
    """The link was marked `rel=nofollow`."""
    lineage: str = ""
    """In an incremental crawl, names the seed and scope that the URL is remembered under."""
    visit: int = 0
    interval: float = 0
    """Under `recrawl`: the visits so far, and the seconds between the last two."""
    payload: Record | None = None
    """For a user's spider or middleware, the Scrapy request's other fields."""
    seen_urls: list[str] | None = None
    """The URLs of the chain that the crawl had seen before a redirect led to them."""
    first_cookies: int = 0
    first_cookie_names: int = 0
    """Marks of the cookies that the chain's first request had, and of their names alone."""
    first_has_record: bool = False
    """The chain began at a page that redirects by a refresh or a script, and was published."""
    logins: int = 0
    """How often it was turned away, and fetched again after a new login."""
    late_lapse: bool = False
    """It showed that the session had lapsed, after other pages had been taken on trust."""
    attrs: Record | None = None
    """Its seed's own `attrs`, which go over those of the options."""
    retry_of: str = ""
    """Once the action `retry` has queued it again, the id under which it first failed."""
    own_urls: list[str] | None = None
    """The URLs that the crawl has seen only because redirects led it there before that retry."""
    render: bool = False
    """Only a crawler with a browser may take it."""

    seen_as: str = ""
    """Its key in the seen set, if a Scrapy project has a say in that. It is not stored."""

    @property
    def id(self) -> str:
        """The same through retries, redirects and crashes; a link's, by any path to it."""
        if self.chain:
            return self.chain
        distinct = self.kind if self.kind in _ONCE_PER_RUN else self.sequence
        text = f"{self.run} {distinct}{self.asset_group} {self.visit} {self.url}"
        return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()

    @property
    def asset_group(self) -> str:
        """A style sheet is read for more assets, so it is fetched even if it was linked to too."""
        return "s" if self.role == "style" else ""

    @property
    def first_url(self) -> str:
        """The URL that its chain of redirects began at, or else its own."""
        return self.via[0] if self.via else self.url

    def encode(self) -> str:
        """The member; without its sequence number, if it has yet to be admitted."""
        state = "0" if self.sequence or self.chain else "-"
        kind = self.kind.upper() if self.needs_robots else self.kind
        referer = self.referer
        if referer:
            shared = len(commonprefix((self.url, referer)))  # noqa: RUF071
            referer = f"{shared},{referer[shared:]}"
        rare = _rare_values(self)
        rest = any(rare) and {
            name: value for name, value in zip(_STORED_NAMES, rare, strict=True) if value
        }
        return (
            f"{self.sequence}{state}{kind}{self.run} {self.options} {self.depth} {self.url} "
            f"{referer} {self.ip} {jsonio.encode(rest).decode() if rest else ''}"
        ).rstrip(" ")

    @classmethod
    def decode(cls, member: str) -> Self:
        head, options, depth, url, referer, ip, rest = [*member.split(" ", 6), "", "", ""][:7]
        if referer:
            shared, _, remainder = referer.partition(",")
            referer = url[: int(shared)] + remainder
        rare = {_FIELD_NAMES[name]: v for name, v in jsonio.decode(rest).items()} if rest else {}
        return cls(
            kind=Kind(head[11].lower()),
            run=head[12:],
            options=int(options),
            url=url,
            needs_robots=head[11].isupper(),
            depth=int(depth),
            referer=referer,
            ip=ip,
            sequence=head[:10],
            **rare,
        )


_ONCE_PER_RUN = (Kind.LINK, Kind.SITEMAP, Kind.LISTED, Kind.ASSET)
_RARE = (
    # lua/include/members.lua expects this one to come first.
    "render",
    "attempts",
    "outage",
    "chain",
    "via",
    "cookies",
    "as_get",
    "home",
    "site",
    "stale_template",
    "view",
    "nofollow",
    "lineage",
    "visit",
    "interval",
    "payload",
    "seen_urls",
    "first_cookies",
    "first_cookie_names",
    "first_has_record",
    "logins",
    "late_lapse",
    "attrs",
    "retry_of",
    "own_urls",
    "statuses",
    "role",
)
_rare_values = attrgetter(*_RARE)
# The names in a member's JSON, which are part of the stored format.
_STORED_NAMES = tuple({"stale_template": "doubt"}.get(name, name) for name in _RARE)
_FIELD_NAMES = dict(zip(_STORED_NAMES, _RARE, strict=True))
