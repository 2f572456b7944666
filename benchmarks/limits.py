"""Politeness with four crawler processes on real Kafka and Redis, judged from the site's own log.

Fixed and adaptive limits are watched side by side, each on a domain of its own. Then 50 healthy
domains are timed alone, beside a slow domain, and beside a dead one. `--quick` ends before the
adaptive rates have settled.
"""

import argparse
import gc
import math
import time

from benchmarks.stage import staged_fleet
from benchmarks.verdicts import Verdicts
from crawlfleet.utils.rates import parse_rate
from tests.support.access_log import hidden_limit, keeps_to, most_at_once
from tests.support.fleet import Fleet
from tests.support.processes import wait_for
from tests.support.servers import free_port
from tests.support.web_server import Request, Response, WebServer

CRAWLERS, CONCURRENCY, HEALTHY, HEALTHY_RATE = 4, 4, 50, 3
FIXED = {"one.test": "20/1", "layered.test": "20/1,150/10,400/40"}
CROWDED, CROWDED_SECONDS = "crowded.test", 0.5
SHORT, LONG = "20/1", "20/1,100/20"
HIDDEN = {
    "sliding-429.test": (SHORT, {}),
    "fixed-503-retry-after.test": (SHORT, {"status": 503, "fixed": True, "retry_after": True}),
    "long-sliding-429.test": (LONG, {}),
    "long-sliding-503.test": (LONG, {"status": 503}),
    "long-fixed-429.test": (LONG, {"fixed": True}),
    "long-sliding-retry-after.test": (LONG, {"retry_after": True}),
}
verdicts = Verdicts()


class Bench:
    def __init__(self, fleet: Fleet, site: WebServer) -> None:
        self.fleet, self.site = fleet, site
        self.handlers = {host: hidden_limit(rate, **kind) for host, (rate, kind) in HIDDEN.items()}
        self.handlers[CROWDED] = lambda _: Response("ok", delay=CROWDED_SECONDS)
        self.handlers["slow.test"] = lambda _: Response("ok", delay=20)
        site.handler = lambda request: self.handlers.get(request.host, lambda _: "ok")(request)

    def feed(self, crawlid: str, host: str, count: int, port: int = 0) -> None:
        urls = [f"http://{host}:{port or self.site.port}/{n}" for n in range(count)]
        for start in range(0, count, 5000):
            self.fleet.feed(urls[start : start + 5000], crawlid=crawlid)
            if count > 5000:
                # Keeps pace with the monitor, so that no one reply has to wait for all of it.
                self.fleet.ask("info", crawlid=crawlid)

    def log(self, host: str, start: float = 0, end: float = math.inf) -> list[Request]:
        """Between those seconds after the host's first hit."""
        log = [request for request in self.site.log if request.host == host]
        return [request for request in log if start <= request.time - log[0].time < end]

    def limits(self, seconds: int, settled: int, fourth_window: int) -> None:
        rules = {host: {"rate": rate} for host, rate in FIXED.items()}
        rules |= {host: {"rate": "100/1", "adaptive": True} for host in HIDDEN}
        rules[CROWDED] = {"rate": "none"}
        for host, rule in rules.items():
            self.fleet.ask("domain-update", domain=host, **rule)
            self.feed("limits", host, 25 * seconds)
        wait_for(lambda: all(self.log(host) for host in rules))
        time.sleep(seconds + 1)
        self.fleet.ask("stop", crawlid="limits")
        for host, rate in FIXED.items():
            used = len(self.log(host, 0, seconds)) / allowed(rate, seconds)
            kept = keeps_to(self.log(host), rate)
            verdicts.report(rate, f"exceeded {not kept}, {used:.1%} used", kept and used >= 0.9)
        most = most_at_once(self.log(CROWDED))
        used = len(self.log(CROWDED, 0, seconds)) * CROWDED_SECONDS / CONCURRENCY / seconds
        verdicts.report(
            f"concurrency {CONCURRENCY}",
            f"at most {most} at once, {used:.1%} used",
            most <= CONCURRENCY and used >= 0.9,
        )
        for host, (rate, _) in HIDDEN.items():
            start = settled if rate == SHORT else fourth_window
            log = self.log(host, start, seconds)
            pace = len(log) / (seconds - start)
            refused = sum(request.status in (429, 503) for request in log) / max(1, len(log))
            verdicts.report(
                host,
                f"hidden {rate}, from {start} s: {pace:.1f}/s, {refused:.1%} refused",
                refused < 0.05 and (14 <= pace <= 20 if rate == SHORT else pace > 0),
            )

    def neighbours(self, seconds: int, queued: int) -> None:
        for n in range(HEALTHY):
            self.feed("healthy", f"healthy{n}.test", HEALTHY_RATE * (3 * seconds + 120))
        wait_for(lambda: self.log(f"healthy{HEALTHY - 1}.test", 2))
        alone = self.healthy_rate(seconds)
        for name, port in (("slow", 0), ("dead", free_port())):
            # Held until all of it is queued, so that none has failed before the timing starts.
            self.fleet.ask("blacklist-update", domain=f"{name}.test")
            self.feed(name, f"{name}.test", queued, port)
            assert self.fleet.ask("info", crawlid=name)["total_pending"] == queued
            self.fleet.ask("blacklist-remove", domain=f"{name}.test")
            beside = self.healthy_rate(seconds)
            self.fleet.ask("stop", crawlid=name)
            verdicts.report(
                f"{HEALTHY} healthy domains and a {name} one",
                f"{alone:.0f}/s alone, {beside:.0f}/s beside its {queued:,} queued "
                f"({beside / alone - 1:+.1%})",
                beside > 0.9 * alone,
            )

    def healthy_rate(self, seconds: int) -> float:
        first = len(self.site.log)
        time.sleep(seconds)
        return sum(r.host.startswith("healthy") for r in self.site.log[first:]) / seconds


def allowed(rate: str, seconds: int) -> int:
    """The hits of a client that is evenly spaced and never late."""
    windows, times = parse_rate(rate), [0.0]
    while times[-1] < seconds - 1e-6:
        opens = [times[-hits] + span for hits, span in windows if len(times) >= hits]
        times.append(max([times[-1] + windows[0].seconds / windows[0].hits, *opens]))
    return len(times) - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", choices=["limits", "neighbours"])
    args = parser.parse_args()
    quick = args.quick
    # The site logs in this process, where a collection would stamp hits late by over the jitter.
    gc.disable()
    settings = {
        "rate": f"{HEALTHY_RATE}/1",
        "domain_concurrency": CONCURRENCY,
        "retry_seconds": 1,
        "outbound_results": "summary",
    }
    with WebServer() as site, staged_fleet(CRAWLERS, **settings) as fleet:
        bench = Bench(fleet, site)
        if args.only != "neighbours":
            bench.limits(*((20, 14, 14) if quick else (120, 20, 60)))
        if args.only != "limits":
            bench.neighbours(*((4, 5000) if quick else (20, 100_000)))
    verdicts.exit()


if __name__ == "__main__":
    main()
