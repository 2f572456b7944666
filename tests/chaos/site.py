"""The sites of a chaos run, and what a faultless crawl of them gives."""

import re
from collections import Counter
from dataclasses import dataclass, field

from tests.support.sites import prose
from tests.support.web_server import Request, Response

HOSTS = 40
FANOUT = 10
RETRIES = 2
SLOW_HOST = "slow.test"
# One page in this many is of each odd kind, and has the kind as its folder.
ODD_EVERY = 50
_ODD = {3: "moved", 7: "flaky", 11: "broken", 17: "private", 23: "loop", 29: "home"}
_FETCHES = {"private": 0, "flaky": 2, "loop": 21, "broken": RETRIES + 1}


def is_check(request: Request) -> bool:
    """Whether a crawler only wants to know if the site is up."""
    return request.headers.get("cache-control") == "no-cache"


@dataclass
class Expected:
    """By URL: the status of a page or the kind of a failure, and how often the site is asked."""

    results: dict[str, int | str] = field(default_factory=dict)
    fetches: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)

    @property
    def counters(self) -> dict:
        pages = sum(isinstance(result, int) for result in self.results.values())
        failed = len(self.results) - pages
        return {"total_crawled": pages, "total_failed": failed, "skipped": dict(self.skipped)}


class Site:
    """A handler for WebServer: a tree on each host, with at least `pages` pages in all.

    Every page's title is the serial number of its fetch, so a record shows which fetch it is of.
    """

    def __init__(self, pages: int, port: int) -> None:
        self._port = port
        self._size = pages // HOSTS
        while self.expected(range(1)).counters["total_crawled"] * HOSTS < pages:
            self._size += 1
        self.fetches = 0
        """Of all but robots.txt and the slow host."""
        self.gateway_fails = False
        """Each host that has served a page answers 502 meanwhile, except for robots.txt."""
        self._serving: set[str] = set()
        self._serial = 0
        self._failed_once: set[tuple[str, str]] = set()

    def url(self, host: str, path: str) -> str:
        return f"http://{host}:{self._port}{path}"

    def seeds(self, hosts: range) -> list[str]:
        return [self.url(f"h{host}.test", "/p/0") for host in hosts]

    def expected(self, hosts: range) -> Expected:
        expected = Expected()
        for host in (f"h{number}.test" for number in hosts):
            for n in range(self._size):
                kind, url = self._kind(n), self.url(host, f"/{self._kind(n)}/{n}")
                expected.fetches[url] += _FETCHES.get(kind, 1)
                if kind == "moved":
                    url = self.url(host, f"/p/{n}")
                    expected.fetches[url] = 1
                if kind == "home":
                    # The seen page is asked for, in case it is a gate that leads on.
                    expected.fetches[self.url(host, "/p/0")] += 1
                    expected.skipped["redirect_to_seen"] += 1
                else:
                    endings = {"broken": 500, "private": "robots", "loop": "redirect_loop"}
                    expected.results[url] = endings.get(kind, 200)
        return expected

    def __call__(self, request: Request) -> Response:
        if request.path == "/robots.txt":
            return Response("User-agent: *\nDisallow: /private/\n")
        if self.gateway_fails and request.host in self._serving:
            return Response(status=502)
        if is_check(request):
            return Response()
        self._serving.add(request.host)
        self.fetches += request.host != SLOW_HOST
        kind, number = re.fullmatch(r"/(\w+)/(\d+)", request.path).groups()
        if target := {"moved": f"/p/{number}", "loop": request.path, "home": "/p/0"}.get(kind):
            return Response(status=302, headers={"Location": target})
        place, first = (request.host, request.path), int(number) * FANOUT + 1
        fails = kind == "broken" or (kind == "flaky" and place not in self._failed_once)
        if fails:
            self._failed_once.add(place)
        children = range(first, min(first + FANOUT, self._size))
        links = "".join(f'<a href="/{self._kind(n)}/{n}">{n}</a>' for n in [0, *children])
        self._serial += 1
        return Response(
            f"<title>{self._serial}</title><p>{prose(place, 20)}</p>{links}",
            status=500 if fails else 200,
            delay=0.4 if request.host == SLOW_HOST else 0,
        )

    def _kind(self, n: int) -> str:
        """Only leaves are odd, so that every page can be reached."""
        return _ODD.get(n % ODD_EVERY, "p") if n * FANOUT >= self._size else "p"
