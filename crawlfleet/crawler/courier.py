"""Carries reports to the frontier and leases back, in one call at a time per partition."""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn

from crawlfleet.frontier import wakeups
from crawlfleet.frontier.leases import EGRESS_LAPSE_SECONDS, Lease, LeaseClient, Permit
from crawlfleet.frontier.store import Store
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import first_of, wait_for_event

# Bounds the time that one call holds Redis.
MOST_PER_CALL = 128
# A partition that takes this long over a call is passed by those behind it in the line.
STALLED_SECONDS = 0.5


@dataclass(slots=True, eq=False)
class _Route:
    partition: int
    reports: list[Record] = field(default_factory=list)
    permits: set[Permit] = field(default_factory=set)
    due_at: float = 0
    renew_at: float = 0
    called_at: float | None = None
    """When the call that is under way began."""
    news: asyncio.Event = field(default_factory=asyncio.Event)


class Courier:
    """Leases no more than the crawler can start at once, and renews what it holds.

    Whatever is reported during one call goes in the next, so a busy crawler makes few calls.
    """

    def __init__(self, store: Store, settings: Settings, spiderid: str) -> None:
        self.client = LeaseClient(store, settings, spiderid)
        self._store = store
        self._capacity = settings.concurrency
        self._renew_seconds = settings.lease_seconds / 3
        self._routes = [_Route(partition) for partition in store.partitions]
        # Partitions with work take turns at the free capacity, so that none is starved.
        self._line: dict[_Route, None] = {}
        self._leasing = True
        self._taken = 0
        self._suspect: object = None

    async def run(self, start: Callable[[Lease], None]) -> None:
        """Call `start` with each lease, which must then be settled. Runs until cancelled."""
        channel = wakeups.spider_channel(self.client.spider)
        await first_of(
            *(self._drive(route, start) for route in self._routes),
            wakeups.listen(self._store, channel, self._wake),
            *([self._keep_lane()] if self.client.egress_label else []),
        )

    def set_capacity(self, capacity: int) -> None:
        """How many leases may be held at once from now on."""
        self._capacity = capacity if self._leasing else 0
        self._offer_room()

    def stop_leasing(self) -> None:
        self._leasing, self._capacity = False, 0

    @property
    def held(self) -> int:
        return sum(len(route.permits) for route in self._routes)

    def report(self, permit: Permit, step: str, **fields: Any) -> None:
        route = self._routes[permit.partition]
        route.reports.append({"id": permit.id, "step": step, "hit": permit.hit, **fields})
        route.news.set()

    def settle(self, permit: Permit, **ending: Any) -> None:
        self.report(permit, "settle", **ending)
        self._routes[permit.partition].permits.discard(permit)
        permit.deadline = 0
        self._taken -= 1
        if self._suspect is permit:
            self._suspect = None
        self._offer_room()

    async def borrow(self, domain: str, seconds: float) -> Permit | None:
        """A permit on a domain, to be settled like a lease; None if none came in time."""
        deadline = time.monotonic() + seconds
        while not isinstance(permit := await self.client.borrow(domain), Permit):
            if time.monotonic() + permit > deadline:
                return None
            await asyncio.sleep(permit)
        self._hold(permit)
        return permit

    async def flush(self) -> None:
        """Return once Redis has every report so far."""
        while any(route.reports or route.called_at for route in self._routes):
            await asyncio.sleep(0.005)

    async def _drive(self, route: _Route, start: Callable[[Lease], None]) -> NoReturn:
        while True:
            now = time.monotonic()
            if route.reports or now >= route.due_at:
                self._line.setdefault(route)
            want = self._take_turn(route)
            renew = list(route.permits) if now >= route.renew_at else []
            if want or route.reports or renew:
                for lease in await self._call(route, want, renew):
                    start(lease)
            else:
                due_at = math.inf if route in self._line else route.due_at
                wake_at = min(due_at, route.renew_at if route.permits else math.inf, now + 1)
                await wait_for_event(route.news, math.ceil((wake_at - now) * 1000) / 1000)

    def _take_turn(self, route: _Route) -> int:
        room = self._capacity - self._taken
        if room <= 0 or self._next_in_line() is not route:
            return 0
        del self._line[route]
        # A node that hangs must not take all the capacity with it.
        want = min(room if len(self._routes) == 1 else math.ceil(room / 2), MOST_PER_CALL)
        self._taken += want
        self._offer_room()
        return want

    async def _call(self, route: _Route, want: int, renew: list[Permit]) -> list[Lease]:
        reports, route.reports = (
            route.reports[: MOST_PER_CALL * 3],
            route.reports[MOST_PER_CALL * 3 :],
        )
        if renew or not route.permits:
            route.renew_at = time.monotonic() + self._renew_seconds
        if may_take_suspect := want > 0 and self._suspect is None:
            self._suspect = route
        route.called_at, route.due_at = time.monotonic(), math.inf
        result = await self.client.exchange(route.partition, reports, renew, want, may_take_suspect)
        route.called_at = None
        for permit in renew:
            if permit not in route.permits:
                # Settled during the call, so its renewal gives no right to send.
                permit.deadline = 0
        route.due_at = min(route.due_at, time.monotonic() + min(result.wait, 1))
        self._taken -= want
        if may_take_suspect:
            self._suspect = next((lease.permit for lease in result.leases if lease.suspect), None)
        for lease in result.leases:
            self._hold(lease.permit)
        self._offer_room()
        return result.leases

    def _hold(self, permit: Permit) -> None:
        self._routes[permit.partition].permits.add(permit)
        self._taken += 1

    def _offer_room(self) -> None:
        if self._taken < self._capacity and (route := self._next_in_line()):
            route.news.set()

    def _next_in_line(self) -> _Route | None:
        stalled = time.monotonic() - STALLED_SECONDS
        return next((r for r in self._line if not r.called_at or r.called_at > stalled), None)

    def _wake(self, partition: int) -> None:
        self._routes[partition].due_at = 0
        self._routes[partition].news.set()

    async def _keep_lane(self) -> NoReturn:
        while True:
            await self.client.keep_egress_label()
            for partition in self._store.partitions:
                self._wake(partition)
            await asyncio.sleep(EGRESS_LAPSE_SECONDS / 10)
