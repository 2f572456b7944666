"""What a site's access log shows of a crawl's politeness, and a site with hidden limits."""

import bisect
import itertools
import math

from crawlfleet.utils.rates import parse_rate
from tests.support.web_server import Request, Response

JITTER = 0.05


def busiest(log: list[Request], seconds: float) -> int:
    """The most hits in any window of that length, less the jitter allowed."""
    times = sorted(request.time for request in log)
    return max(bisect.bisect_left(times, t + seconds - JITTER) - i for i, t in enumerate(times))


def keeps_to(log: list[Request], rate: str) -> bool:
    return all(busiest(log, seconds) <= hits for hits, seconds in parse_rate(rate))


def most_at_once(log: list[Request]) -> int:
    changes = [(r.time, 1) for r in log] + [(r.done, -1) for r in log if r.done]
    return max(itertools.accumulate(change for _, change in sorted(changes)))


def gaps(log: list[Request]) -> list[float]:
    return [b.time - a.time for a, b in itertools.pairwise(log)]


def hidden_limit(rate: str, status: int = 429, *, fixed: bool = False, retry_after: bool = False):
    """A handler that refuses whatever exceeds `rate`. Its windows slide, unless `fixed`."""
    windows, served = parse_rate(rate), []

    def handler(request: Request) -> Response:
        now, wait = request.time, 0.0
        for hits, seconds in windows:
            if len(served) >= hits:
                start = served[-hits] // seconds * seconds if fixed else served[-hits]
                wait = max(wait, start + seconds - now)
        if wait > 0:
            return Response("", status, {"Retry-After": math.ceil(wait)} if retry_after else {})
        served.append(now)
        return Response("ok", 404 if request.path == "/robots.txt" else 200)

    return handler
