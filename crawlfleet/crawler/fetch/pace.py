"""What a reply or an error says about how fast its domain may be crawled."""

import time
from datetime import UTC
from email.utils import parsedate_to_datetime

from crawlfleet.crawler.fetch.transport import header_values
from crawlfleet.frontier.reports import FetchReport
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError

MAX_RETRY_AFTER = 3600


def pace_after(result: Reply | FetchError) -> FetchReport:
    if isinstance(result, Reply):
        return _pace_after_reply(result)
    return {"overloaded": result.kind == "timeout", "errored": result.kind == "connect"}


def rest_after(result: Reply | FetchError) -> FetchReport:
    """Only what the site has asked for by Retry-After."""
    rest = pace_after(result).get("retry_after")
    return {"retry_after": rest} if rest else {}


def _pace_after_reply(reply: Reply) -> FetchReport:
    if reply.status in (502, 504):
        return {"errored": True}
    if reply.status not in (429, 503):
        served: FetchReport = {"served": True, "latency": round(reply.seconds * 1000)}
        return served if reply.status == 200 else served | {"not_200": True}
    asked = header_values(reply, b"retry-after")
    if asked and (seconds := retry_after(asked[0], time.time())):
        return {"overloaded": True, "retry_after": round(seconds * 1000)}
    return {"overloaded": True}


def retry_after(value: bytes, now: float) -> float | None:
    """The seconds that a Retry-After header asks for, bounded; None if it is nonsense."""
    text = value.decode("latin-1").strip()
    try:
        seconds = float(text) if text[:1].isdigit() and " " not in text else _unix_time(text) - now
    except (ValueError, OverflowError):
        return None
    return min(seconds, MAX_RETRY_AFTER) if seconds > 0 else None


def _unix_time(date: str) -> float:
    moment = parsedate_to_datetime(date)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
