"""What a crawler tells the frontier about a lease. lua/exchange.lua reads these fields."""

from typing import Literal, NotRequired, TypedDict


class ErrorInfo(TypedDict):
    """The `error` of a failure record."""

    kind: str
    message: str
    cause: NotRequired[str]
    """Of an origin that is still waited for: the message, without its word on giving up."""


class StoredRobots(TypedDict):
    """An origin's robots.txt, with its Crawl-delay and how long to keep it, in milliseconds."""

    delay: int
    keep: int
    room: int
    """The partition's share of ROBOTS_MB, in bytes."""
    rules: NotRequired[str]


class OriginNews(TypedDict, total=False):
    """What a fetch has shown about its origin (scheme, host and port)."""

    answered: bool
    good_page: bool
    """The answer was a page, which any crawler can ask for again to see if the origin is up."""
    error: ErrorInfo
    """A failure that any request to the origin would have met."""
    give_up: float
    """For how many milliseconds the origin may keep failing before its queue ends in failures."""
    give_up_new: float
    """The same for an origin that has never answered."""
    good_url: str
    """The request has failed, though this URL of the origin has worked before."""
    outage: float
    """That URL has failed too: for how many milliseconds the origin may be waited for."""
    retry_after: int
    robots: StoredRobots


class FetchReport(OriginNews, total=False):
    """How a fetch went, which sets the domain's pace. Times are in milliseconds."""

    served: bool
    latency: int
    not_200: bool
    overloaded: bool
    """The site answered 429 or 503, or timed out."""
    errored: bool
    """The connection failed, or a gateway answered 502 or 504."""
    address_wait: float
    """Nothing was sent, because ADDRESS_RATE asks for this long a wait."""


class ListRoom(TypedDict):
    """How long and how large a run's list of failures may get in one partition."""

    most: int
    most_bytes: int


class Settlement(OriginNews, total=False):
    """How a lease ends. With both `counter` and `again`, the page is to be visited once more."""

    counter: Literal["crawled", "failed"]
    skip: str
    """The reason why the request itself was skipped."""
    skips: dict[str, int]
    """How many of its links were skipped, by reason."""
    notes: list[str]
    """What to count the request under for the crawl's summary, such as `status/404`."""
    items: int
    """How many items a user's spider made of it."""
    again: float
    """The request goes back to its queue after this many milliseconds."""
    member: str
    """The request in its stored form, if it goes back changed."""
    retry: ListRoom
    """The request is listed for the action `retry`, if the list has room."""


Step = Literal["sent", "fetched", "checked", "settle"]


class Report(FetchReport, Settlement):
    """One step of one lease. `hit` says that the site may have seen a connection."""

    id: str
    step: Step
    hit: bool
