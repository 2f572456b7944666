"""What the record of a page or of a failure says of the links that lead to it."""

from enum import StrEnum
from typing import NamedTuple

from crawlfleet.net.dns_query import MISSING, NO_ADDRESS
from crawlfleet.utils.jsonio import Record

# Sites give other errors to robots that they would not give to a person, or only for a while.
_DEAD_STATUSES = (404, 410, 500)


class Result(StrEnum):
    """What a link has proved to be."""

    ALIVE = "alive"
    DEAD = "dead"
    UNKNOWN = "unknown"
    """It was asked for, and the answer does not tell."""
    UNCHECKED = "unchecked"
    """The crawl left it out, as at `max_pages`."""


class Verdict(NamedTuple):
    """A result, and its reason in a few words."""

    result: Result
    reason: str


def of_status(status: int) -> Verdict:
    if 200 <= status < 300:
        return Verdict(Result.ALIVE, str(status))
    return Verdict(Result.DEAD if status in _DEAD_STATUSES else Result.UNKNOWN, str(status))


def of_failure(error: Record, *, site_has_answered: bool) -> Verdict:
    """A site that has answered, and then refuses connections, is only down."""
    kind, message = error["kind"], error["message"]
    is_dead = (
        kind == "redirect_loop"
        or (kind == "dns" and (MISSING in message or NO_ADDRESS in message))
        or (kind == "connect" and "connection refused" in message and not site_has_answered)
    )
    return Verdict(Result.DEAD if is_dead else Result.UNKNOWN, f"{kind}: {message}")
