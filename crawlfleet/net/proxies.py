"""Reads a proxy's URL."""

import functools
from typing import NamedTuple

from crawlfleet.net.errors import FetchError
from crawlfleet.net.request import basic_auth, split_url


class Proxy(NamedTuple):
    """`name` is safe to show; `lines` are the header lines that log in."""

    host: str
    port: int
    name: str
    lines: bytes

    def error(self, what: str) -> FetchError:
        # The next attempt may go through another proxy.
        return FetchError("proxy", f"the proxy {self.name} {what}", retry=True)

    def refusal(self, status: int) -> FetchError:
        if status == 407:
            return self.error("wants another user name or password (407); check PROXIES")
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
