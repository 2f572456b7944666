"""The outages of a chaos run: of the sites, the resolver and a proxy."""

import time

from tests.chaos.site import Site
from tests.support.dns_server import SERVFAIL, DnsServer
from tests.support.proxy_server import ProxyServer
from tests.support.web_server import WebServer

# As in FAULTS. Each outlasts a request's retries many times.
OUTAGES = [
    ("stop", "sites", 2, 5),
    ("gateway", "sites", 2, 5),
    ("fail", "resolver", 2, 5),
    ("stop", "proxy", 2, 5),
    ("hang up", "proxy", 2, 5),
]
TARGETS = {target for _, target, *_ in OUTAGES}
# A reply to a request that arrived this long before a server stopped may have been cut off.
CUT_OFF_SECONDS = 1


class Surroundings:
    """In even seeds one crawler uses the proxy, and so is broken alone. In odd seeds both do."""

    def __init__(self, seed: int, web: WebServer, dns: DnsServer, proxy: ProxyServer) -> None:
        self._web, self._dns, self._proxy = web, dns, proxy
        self._with_proxy = range(1 + seed % 2)
        # Otherwise no name would be asked for while the resolver fails.
        dns.ttl = 2

    def proxies_of(self, crawler: int) -> list[str]:
        return [self._proxy.url] if crawler in self._with_proxy else []

    def inflict(self, action: str, target: str, seconds: float) -> set[str]:
        """Returns once it is over, with the URLs whose replies it may have cut off."""
        site: Site = self._web.handler
        # Other faults may have halted the crawl, and an outage that nobody meets is no test.
        _await_growth(self._web.log)
        if action == "stop":
            began = time.time()
            with (self._web if target == "sites" else self._proxy).stopped():
                time.sleep(0.2)
                recent = [r for r in self._web.log if r.time > began - CUT_OFF_SECONDS]
                time.sleep(seconds)
            return {site.url(request.host, request.path) for request in recent}
        victim, switch, value, log = {
            "gateway": (site, "gateway_fails", True, self._web.log),
            "fail": (self._dns, "broken", SERVFAIL, self._dns.queries),
            "hang up": (self._proxy, "hangs_up", True, self._proxy.log),
        }[action]
        setattr(victim, switch, value)
        _await_growth(log)
        time.sleep(seconds)
        setattr(victim, switch, None)
        return set()


def _await_growth(log: list) -> None:
    """The wait is bounded, since the crawl may have ended."""
    size, deadline = len(log), time.monotonic() + 15
    while len(log) < size + 10 and time.monotonic() < deadline:
        time.sleep(0.02)
