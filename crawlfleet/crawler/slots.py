"""What a crawler's slots are spent on. lua/include/slow_hosts.lua shares them out by it."""

import math
import time
from collections.abc import Iterable

from crawlfleet.frontier.call_types import Slots
from crawlfleet.frontier.leases import Permit

SLOW_SECONDS = 2
# How many quick domains are remembered, and for how long after their last page.
QUICK_DOMAINS = 16
QUICK_SECONDS = 15


class SlotUse:
    """Counts a crawler's quick and slow leases, and remembers the domains that were quick."""

    def __init__(self) -> None:
        # When each lease began, oldest first. It is dropped here once it has turned out slow.
        self._young: dict[str, dict[Permit, float]] = {"quick": {}, "new": {}}
        # Each domain's partition and the time of its last page, oldest first.
        self._quick_domains: dict[str, tuple[int, float]] = {}
        self._new_was_quick_at = -math.inf
        self._by_run: dict[str, int] = {}

    def begin(self, permit: Permit) -> None:
        self._by_run[permit.run] = self._by_run.get(permit.run, 0) + 1
        if permit.speed != "slow":
            self._young[permit.speed][permit] = time.monotonic()

    def end(self, permit: Permit, *, has_page: bool) -> None:
        if (left := self._by_run.pop(permit.run, 1) - 1) > 0:
            self._by_run[permit.run] = left
        if permit.speed == "slow":
            return
        began, now = self._young[permit.speed].pop(permit, None), time.monotonic()
        if has_page and began is not None and now - began < SLOW_SECONDS:
            if permit.speed == "new":
                self._new_was_quick_at = now
            domains = self._quick_domains
            domains.pop(permit.domain, None)
            domains[permit.domain] = permit.partition, now
            if len(domains) > QUICK_DOMAINS:
                del domains[next(iter(domains))]

    def forget(self, idle_domains: Iterable[str]) -> None:
        for domain in idle_domains:
            self._quick_domains.pop(domain, None)

    def describe(self, partition: int, capacity: int, free: int, in_flight: int) -> Slots:
        """The `slots` of a call to that partition."""
        now = time.monotonic()
        for leases in self._young.values():
            while leases and now - leases[oldest := next(iter(leases))] >= SLOW_SECONDS:
                del leases[oldest]
        recent = [
            (domain, place)
            for domain, (place, at) in self._quick_domains.items()
            if now - at < QUICK_SECONDS
        ]
        here = [domain for domain, place in recent if place == partition]
        quick, new = len(self._young["quick"]), len(self._young["new"])
        return {
            "capacity": capacity,
            "free": free,
            "quick": quick,
            "slow": in_flight - quick - new,
            "quick_domains": here,
            "quick_elsewhere": len(recent) - len(here),
            "large_runs": [run for run, count in self._by_run.items() if 8 * count >= capacity],
            "new_are_quick": now - self._new_was_quick_at < SLOW_SECONDS,
        }
