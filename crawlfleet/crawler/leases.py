"""Takes leases from the frontier and reports on them, in one call at a time per partition."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NoReturn, cast

from crawlfleet.crawler.slots import SlotUse
from crawlfleet.frontier import wakeups
from crawlfleet.frontier.leases import EGRESS_LAPSE_SECONDS, Lease, LeaseClient, Permit
from crawlfleet.frontier.reports import FetchReport, OriginNews, Report, Settlement, Step
from crawlfleet.frontier.store import Store
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import first_of, wait_for_event

# Bounds the time for which one call keeps Redis busy.
MOST_PER_CALL = 128
# A partition whose call takes this long loses its turn to those that wait behind it.
STALLED_SECONDS = 0.5
# A crawler that is nearly full, with at least this many leases, leaves this long between its calls.
# One call for many leases costs it and Redis far less than many calls for a few.
BUSY_LEASES, GATHER_SECONDS = 32, 0.01


@dataclass(slots=True, eq=False)
class _Partition:
    """This crawler's permits in one partition, and its reports that are not yet sent there.

    A crawler with a browser has a second for each partition, whose client leases pages to render.
    """

    number: int
    client: LeaseClient
    reports: list[Report] = field(default_factory=list)
    permits: set[Permit] = field(default_factory=set)
    due_at: float = 0
    renew_at: float = 0
    called_at: float | None = None
    """When the call that is under way began."""
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class LeaseManager:
    """Leases no more than the crawler can start at once, and renews its leases until they end.

    Whatever is reported during one call goes in the next, so a busy crawler makes few calls.
    `renders` of its leases at once may be requests for a browser.
    """

    def __init__(self, store: Store, settings: Settings, spiderid: str, renders: int = 0) -> None:
        self.client = LeaseClient(store, settings, spiderid)
        self._clients = [self.client]
        if renders:
            self._clients.append(LeaseClient(store, settings, spiderid, renders=True))
        self._render_room = renders
        self._store = store
        self._capacity = settings.concurrency
        self._renew_seconds = settings.lease_seconds / 3
        self._partitions = [_Partition(n, c) for c in self._clients for n in store.partitions]
        # Partitions with work take turns at the free capacity, so that none is starved.
        self._waiting: dict[_Partition, None] = {}
        self._leasing = True
        self._taken = 0
        self._slots = SlotUse()
        # Partitions whose due domains wait for a slot to be freed, longest first.
        self._held_back: dict[int, None] = {}
        self._allowance = math.inf
        # A crawler takes one request at a time that is suspected of killing crawlers. This is
        # that request's permit, or the partition whose call may bring one.
        self._suspect: Permit | _Partition | None = None

    async def run(self, start: Callable[[Lease], None]) -> None:
        """Call `start` with each lease, which must then be settled. Runs until cancelled."""
        await first_of(
            *(self._serve(partition, start) for partition in self._partitions),
            *(self._listen(client) for client in self._clients),
            *([self._keep_egress_label()] if self.client.egress_label else []),
        )

    def set_capacity(self, capacity: int) -> None:
        """How many leases the crawler may have at once from now on."""
        self._capacity = capacity if self._leasing else 0
        self._offer_room()

    def allow(self, count: float) -> None:
        """How many further leases the crawler may take until the next call; `inf` for any."""
        self._allowance = count
        self._offer_room()

    def stop_leasing(self) -> None:
        self._leasing, self._capacity = False, 0

    @property
    def in_flight(self) -> int:
        return sum(len(partition.permits) for partition in self._partitions)

    def report_sent(self, permit: Permit) -> None:
        """The request has left, so the rate limits can count it at its true time."""
        self._report(permit, "sent", {})

    def report_fetched(self, permit: Permit, news: FetchReport) -> None:
        """The fetch is over, so another request can have its share of the domain's concurrency."""
        self._report(permit, "fetched", news)

    def report_checked(self, permit: Permit, news: OriginNews) -> None:
        """A check after the fetch has shown whether the request's origin is down."""
        self._report(permit, "checked", news)

    def settle(self, permit: Permit, settlement: Settlement) -> None:
        self._report(permit, "settle", settlement)
        self._partition_of(permit).permits.discard(permit)
        self._render_room += permit.renders
        permit.deadline = 0
        self._taken -= 1
        self._slots.end(permit, has_page=settlement.get("counter") == "crawled")
        if self._held_back:
            self._wake(next(iter(self._held_back)))
        if self._suspect is permit:
            self._suspect = None
        self._offer_room()

    async def borrow(
        self,
        domain: str,
        seconds: float,
        *,
        slot: str = "",
        run: str = "",
        urgent: bool = False,
        outwait_ban: bool = True,
    ) -> Permit | None:
        """A permit for a request that is in no queue; None if none came in time. Settle it too."""
        deadline = time.monotonic() + seconds
        while not isinstance(
            permit := await self.client.borrow(domain, slot=slot, run=run, urgent=urgent), Permit
        ):
            if time.monotonic() + permit.seconds > deadline or (permit.banned and not outwait_ban):
                return None
            await asyncio.sleep(permit.seconds)
        self._add(permit)
        return permit

    async def flush(self) -> None:
        """Return once Redis has every report so far."""
        while any(partition.reports or partition.called_at for partition in self._partitions):
            await asyncio.sleep(0.005)

    def _report(self, permit: Permit, step: Step, fields: Mapping[str, object]) -> None:
        report = cast(Report, {"id": permit.id, "step": step, "hit": permit.hit, **fields})
        partition = self._partition_of(permit)
        partition.reports.append(report)
        partition.woken.set()

    def _partition_of(self, permit: Permit) -> _Partition:
        return self._partitions[permit.partition + permit.renders * len(self._store.partitions)]

    async def _listen(self, client: LeaseClient) -> NoReturn:
        first = client.renders * len(self._store.partitions)
        channel = wakeups.spider_channel(client.spider)
        await wakeups.listen(self._store, channel, lambda number: self._wake(first + number))

    async def _serve(self, partition: _Partition, start: Callable[[Lease], None]) -> NoReturn:
        while True:
            now = time.monotonic()
            if partition.reports or now >= partition.due_at:
                self._waiting.setdefault(partition)
            want = self._take_turn(partition)
            renew = list(partition.permits) if now >= partition.renew_at else []
            if want or partition.reports or renew:
                for lease in await self._call(partition, want, renew):
                    start(lease)
                if self._taken >= max(BUSY_LEASES, self._capacity * 3 / 4):
                    await asyncio.sleep(now + GATHER_SECONDS - time.monotonic())
            else:
                due_at = math.inf if partition in self._waiting else partition.due_at
                renew_at = partition.renew_at if partition.permits else math.inf
                seconds = min(due_at, renew_at, now + 1) - now
                await wait_for_event(partition.woken, math.ceil(seconds * 1000) / 1000)

    def _take_turn(self, partition: _Partition) -> int:
        """How many leases to ask the partition for."""
        room = int(min(self._capacity - self._taken, self._allowance))
        if room <= 0 or self._next_in_turn() is not partition:
            return 0
        del self._waiting[partition]
        if partition.client.renders:
            room = min(room, self._render_room)
        # A Redis node that hangs must not take all the capacity with it.
        want = min(room if len(self._store.partitions) == 1 else math.ceil(room / 2), MOST_PER_CALL)
        self._taken += want
        self._render_room -= want * partition.client.renders
        self._offer_room()
        return want

    async def _call(self, partition: _Partition, want: int, renew: list[Permit]) -> list[Lease]:
        # A lease has up to three reports.
        reports = partition.reports[: MOST_PER_CALL * 3]
        del partition.reports[: len(reports)]
        if renew or not partition.permits:
            partition.renew_at = time.monotonic() + self._renew_seconds
        if takes_suspect := want > 0 and self._suspect is None:
            self._suspect = partition
        partition.called_at, partition.due_at = time.monotonic(), math.inf
        number, client, slots = partition.number, partition.client, None
        if want and not client.renders:
            free = self._capacity - self._taken + want
            slots = self._slots.describe(number, self._capacity, free, self.in_flight)
        result = await client.exchange(number, reports, renew, want, takes_suspect, slots)
        self._slots.forget(result.idle)
        if result.held_back:
            self._held_back[number] = None
        partition.called_at = None
        for permit in renew:
            if permit not in partition.permits:
                # It was settled during the call, so its renewal gives no right to send.
                permit.deadline = 0
        partition.due_at = min(partition.due_at, time.monotonic() + min(result.wait, 1))
        self._taken -= want
        self._render_room += (want - len(result.leases)) * client.renders
        self._allowance -= len(result.leases)
        if takes_suspect:
            self._suspect = next((lease.permit for lease in result.leases if lease.suspect), None)
        for lease in result.leases:
            self._add(lease.permit)
        self._offer_room()
        return result.leases

    def _add(self, permit: Permit) -> None:
        self._partition_of(permit).permits.add(permit)
        self._taken += 1
        self._slots.begin(permit)

    def _offer_room(self) -> None:
        if self._taken < self._capacity and (partition := self._next_in_turn()):
            partition.woken.set()

    def _next_in_turn(self) -> _Partition | None:
        stalled = time.monotonic() - STALLED_SECONDS
        for partition in self._waiting:
            has_room = self._render_room > 0 or not partition.client.renders
            if has_room and (not partition.called_at or partition.called_at > stalled):
                return partition
        return None

    def _wake(self, number: int) -> None:
        self._held_back.pop(number, None)
        self._partitions[number].due_at = 0
        self._partitions[number].woken.set()

    async def _keep_egress_label(self) -> NoReturn:
        while True:
            for client in self._clients:
                await client.keep_egress_label()
            for number in range(len(self._partitions)):
                self._wake(number)
            await asyncio.sleep(EGRESS_LAPSE_SECONDS / 10)
