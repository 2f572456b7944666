"""A crawler's side of the frontier: leases, and the reports that end them."""

import itertools
import math
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from crawlfleet.frontier import calls
from crawlfleet.frontier.call_types import GrantedLease, Slots
from crawlfleet.frontier.options import escape
from crawlfleet.frontier.reports import ErrorInfo, Report
from crawlfleet.frontier.requests import RENDER_QUEUE, QueuedRequest
from crawlfleet.frontier.rules import default_policy
from crawlfleet.frontier.store import Store
from crawlfleet.utils import jsonio
from crawlfleet.utils.settings import Settings

# The domains that became due last get this many leases for each that the longest due get. In a long
# list of hosts a page so follows its robots.txt while the connection is still open.
NEWEST_TO_OLDEST = 2
EGRESS_LAPSE_SECONDS = 600


class Mode(StrEnum):
    """What a crawler is to do with a lease. The values are stored in Redis."""

    PAGE = "page"
    ROBOTS = "robots"
    """Fetch the origin's robots.txt, and give the request back."""
    FAIL = "doomed"
    """Fetch nothing, and report the lease's `error`."""


@dataclass(slots=True, weakref_slot=True, eq=False)
class Permit:
    """The right to send one request, until `deadline` on this process's monotonic clock."""

    id: str
    partition: int
    deadline: float
    counted: bool = True
    """A limit needs a report of when the request was really sent."""
    hit: bool = False
    """The site may have seen a connection."""
    run: str = ""
    domain: str = ""
    speed: str = "new"
    """What was known of the domain when the permit was granted: `quick`, `slow` or `new`."""
    renders: bool = False
    """Its request is from a queue for browsers."""


class OriginState(NamedTuple):
    """What the frontier knew of a request's origin when it gave the lease."""

    fails: int = 0
    """Failures in a row."""
    good_url: str = ""
    """While it fails, a URL of it that has worked before."""
    outage: int = 0
    """When its latest outage began, if that was not long ago."""
    down: bool = False


_WELL = OriginState()


class Lease(NamedTuple):
    """A request that is lent to one crawler until it is settled or reclaimed."""

    permit: Permit
    request: QueuedRequest
    priority: int
    mode: Mode
    capped: bool
    """The crawl has `max_pages`."""
    suspect: bool
    """Crawlers have died while they had this request."""
    robots_version: int | None
    """The version of the origin's robots.txt; None if it has no rules."""
    error: ErrorInfo | None
    jar_version: int
    """The version of the run's cookies for the request's domain; 0 if it has none."""
    origin: OriginState = _WELL


@dataclass(frozen=True, slots=True)
class Exchanged:
    """What one exchange with the frontier has brought."""

    leases: list[Lease]
    wait: float
    """Seconds until more may be due."""
    held_back: bool
    """More is due, but only once the crawler has freed a slot."""
    idle: Collection[str]
    """Those of the crawler's quick domains that need no slot."""


class Refusal(NamedTuple):
    """Why a permit cannot be borrowed now, and when to ask again."""

    seconds: float
    banned: bool


class LeaseClient:
    """Gets and renews the leases of one crawler, and sends its reports on them.

    With `renders`, it leases the spider's requests for a browser, and no others.
    """

    def __init__(
        self, store: Store, settings: Settings, spiderid: str, *, renders: bool = False
    ) -> None:
        self.renders = renders
        self._store = store
        self._seconds = settings.lease_seconds
        self._lease_ms = int(self._seconds * 1000)
        self._owner = secrets.token_urlsafe(6)
        self._calls = itertools.count()
        # In each partition, how many leases are owed to the domains that became due last.
        self._owed_to_newest = [0 for _ in store.partitions]
        self.spider = escape(spiderid) + RENDER_QUEUE * renders
        self.egress_label = escape(settings.egress_label) or None
        self.policy = default_policy(settings, spiderid)

    async def exchange(
        self,
        partition: int,
        reports: list[Report],
        renew: list[Permit],
        want: int,
        suspect: bool,
        slots: Slots | None = None,
    ) -> Exchanged:
        """Lease up to `want` requests. A permit that was lost gets a deadline in the past."""
        deadline = time.monotonic() + self._seconds
        newest_first = self._owed_to_newest[partition] > 0
        reply = await calls.exchange(
            self._store,
            partition,
            call=self._new_id(),
            reports=reports,
            renew=[permit.id for permit in renew],
            want=want,
            suspect=suspect,
            slots=slots,
            newest_first=newest_first,
            egress_label=self.egress_label,
            spider=self.spider,
            policy=self.policy,
            lease_ms=self._lease_ms,
        )
        # A call that got nothing counts too, so that the next looks at the other end.
        spent = max(len(reply["leases"]), want > 0)
        self._owed_to_newest[partition] += -spent if newest_first else NEWEST_TO_OLDEST * spent
        lost = set(reply["lost"])
        for permit in renew:
            permit.deadline = 0 if permit.id in lost else deadline
        leases = [_as_lease(f, partition, deadline, self.renders) for f in reply["leases"]]
        return Exchanged(leases, reply["wait"] / 1000, reply["held_back"], reply["idle"])

    async def borrow(
        self, domain: str, *, slot: str = "", run: str = "", urgent: bool = False
    ) -> Permit | Refusal:
        """A permit for a request that is in no queue."""
        partition = self._store.partition_of(domain)
        permit = Permit(self._new_id(), partition, time.monotonic() + self._seconds)
        reply = await calls.borrow(
            self._store,
            partition,
            id=permit.id,
            domain=domain,
            slot=slot,
            run=run or None,
            spider=self.spider,
            policy=self.policy,
            lease_ms=self._lease_ms,
            urgent=urgent,
        )
        return Refusal(reply["wait"] / 1000, "banned" in reply) if "wait" in reply else permit

    async def keep_egress_label(self) -> None:
        """Call now and then, so that the due set of this crawler's egress label does not lapse."""
        if not self.egress_label:
            return
        for partition in self._store.partitions:
            cursor = None
            while cursor != "0":
                reply = await calls.keep_egress_label(
                    self._store,
                    partition,
                    spider=self.spider,
                    egress_label=self.egress_label,
                    lapse_ms=EGRESS_LAPSE_SECONDS * 1000,
                    cursor=cursor,
                )
                cursor = reply["cursor"]

    def _new_id(self) -> str:
        return f"{self._owner}{next(self._calls)}."


def _as_lease(fields: GrantedLease, partition: int, deadline: float, renders: bool) -> Lease:
    view, request = fields["view"], QueuedRequest.decode(fields["member"])
    return Lease(
        permit=Permit(
            fields["id"],
            partition,
            deadline,
            view.get("counted", False),
            run=request.run,
            domain=fields["domain"],
            speed=view.get("speed", "new"),
            renders=renders,
        ),
        request=request,
        priority=math.floor(-fields["score"]),
        mode=Mode(view["mode"]),
        capped=view["capped"],
        suspect=view.get("suspect", False),
        robots_version=view.get("rules"),
        error=jsonio.decode(view["error"]) if "error" in view else None,
        jar_version=view.get("jar", 0),
        origin=OriginState(**view["origin"]) if "origin" in view else _WELL,
    )
