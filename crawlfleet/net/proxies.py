"""Reads a proxy's URL, and takes the proxies in turn."""

import functools
import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from crawlfleet.net.errors import FetchError, OwnFault
from crawlfleet.net.request import basic_auth, split_url

# How long a proxy that is down is left out before it gets one more request.
REST_SECONDS = 5.0


class Proxy(NamedTuple):
    """`name` is safe to show; `lines` are the header lines that log in."""

    host: str
    port: int
    name: str
    lines: bytes

    def error(self, what: str, own_fault: OwnFault | None = None) -> FetchError:
        # The next attempt may go through another proxy.
        return FetchError("proxy", f"the proxy {self.name} {what}", retry=True, own_fault=own_fault)

    def refusal(self, status: int) -> FetchError:
        if status == 407:
            what = "wants another user name or password (407); check PROXIES"
            return self.error(what, OwnFault.PROXY_LOGIN)
        return self.error(f"did not open a tunnel to the site ({status})")


@functools.lru_cache(maxsize=4096)
def parse_proxy(url: str) -> Proxy:
    try:
        target = split_url(url if "://" in url else "http://" + url)
    except FetchError:
        target = None
    if target is None or target.tls or target.path != "/" or "#" in url:
        form = "http://[user:password@]host:port, with the password percent-encoded"
        raise FetchError("proxy", f"a proxy must be written as {form}", retry=False)
    login = target.userinfo
    lines = b"Proxy-Authorization: %b\r\n" % basic_auth(login) if login else b""
    return Proxy(target.host, target.port, target.authority, lines)


class ProxyPool:
    """Gives the proxies' URLs in turn. One that is down gets only a trial now and then."""

    def __init__(self, urls: Sequence[str]) -> None:
        self._urls = deque(urls)
        self._next_trials: dict[str, float] = {}

    def __contains__(self, url: str) -> bool:
        return url in self._urls

    def next(self) -> str:
        """Empty if there are no proxies."""
        if not self._urls:
            return ""
        now = time.monotonic()
        self._urls.rotate(-1)
        for _ in range(len(self._urls)):
            if self._next_trials.get(self._urls[-1], 0) <= now:
                break
            self._urls.rotate(-1)
        if (url := self._urls[-1]) in self._next_trials:
            self._next_trials[url] = now + REST_SECONDS
        return url

    def working_besides(self, url: str) -> str | None:
        return next((u for u in self._urls if u != url and u not in self._next_trials), None)

    def is_down(self, url: str) -> bool:
        return url in self._next_trials

    def mark_down(self, url: str) -> None:
        self._next_trials[url] = time.monotonic() + REST_SECONDS

    def mark_up(self, url: str) -> None:
        self._next_trials.pop(url, None)
