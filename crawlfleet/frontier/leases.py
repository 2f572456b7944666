"""A crawler's side of the frontier: leases, and the reports that end them."""

import itertools
import math
import secrets
import time
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from crawlfleet.frontier.options import escape
from crawlfleet.frontier.reports import ErrorInfo, Report
from crawlfleet.frontier.requests import QueuedRequest
from crawlfleet.frontier.rules import default_policy
from crawlfleet.frontier.store import Store
from crawlfleet.utils import jsonio
from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.settings import Settings

EGRESS_LAPSE_SECONDS = 600


class Mode(StrEnum):
    PAGE = "page"
    ROBOTS = "robots"
    """Fetch the origin's robots.txt, and give the request back."""
    FAIL = "doomed"
    """Fetch nothing, and report the lease's `error`."""


@dataclass(slots=True, weakref_slot=True, eq=False)
class Permit:
    """The right to one hit on a domain, until `deadline` on this process's monotonic clock."""

    id: str
    partition: int
    deadline: float
    counted: bool = True
    """A limit waits to hear when the request was really sent."""
    hit: bool = False
    """The site may have seen a connection."""


@dataclass(frozen=True, slots=True)
class Lease:
    permit: Permit
    request: QueuedRequest
    priority: int
    mode: Mode
    capped: bool
    """The crawl has `max_pages`."""
    suspect: bool
    robots_version: int | None
    """The version of the origin's robots.txt; None if it has no rules."""
    error: ErrorInfo | None


@dataclass(frozen=True, slots=True)
class Exchanged:
    leases: list[Lease]
    wait: float
    """Seconds until more may be due."""


class LeaseClient:
    """One crawler's calls. Reports are as lua/exchange.lua takes them."""

    def __init__(self, store: Store, settings: Settings, spiderid: str) -> None:
        self._store = store
        self._seconds = settings.lease_seconds
        self._owner = secrets.token_urlsafe(6)
        self._calls = itertools.count()
        self._turns = [False for _ in store.partitions]
        self.spider = escape(spiderid)
        self.egress_label = escape(settings.egress_label) or None
        self.policy = default_policy(settings, spiderid)

    async def exchange(
        self, partition: int, reports: list[Report], renew: list[Permit], want: int, suspect: bool
    ) -> Exchanged:
        """Lease up to `want` requests. A permit that was lost gets a deadline in the past."""
        deadline = time.monotonic() + self._seconds
        self._turns[partition] ^= want > 0
        reply = await self._store.run(
            "exchange",
            partition,
            call=self._new_id(),
            reports=reports,
            renew=[permit.id for permit in renew],
            want=want,
            suspect=suspect,
            newest_first=self._turns[partition],
            lane=self.egress_label,
            **self._terms(),
        )
        lost = set(reply["lost"])
        for permit in renew:
            permit.deadline = 0 if permit.id in lost else deadline
        leases = [_as_lease(fields, partition, deadline) for fields in reply["leases"]]
        return Exchanged(leases, reply["wait"] / 1000)

    async def borrow(self, domain: str) -> Permit | float:
        """A permit for a request that is in no queue, or how many seconds to wait for one."""
        partition = self._store.partition_of(domain)
        permit = Permit(self._new_id(), partition, time.monotonic() + self._seconds)
        reply = await self._store.run(
            "borrow", partition, id=permit.id, domain=domain, **self._terms()
        )
        return permit if reply.get("granted") else float(reply["wait"] / 1000)

    async def keep_egress_label(self) -> None:
        """Call now and then, if this crawler has an egress label."""
        fields: Record = {"spider": self.spider, "lane": self.egress_label}
        fields["lapse_ms"] = EGRESS_LAPSE_SECONDS * 1000
        for partition in self._store.partitions:
            cursor = None
            while cursor != "0":
                cursor = (await self._store.run("keep_lane", partition, cursor=cursor, **fields))[
                    "cursor"
                ]

    def _new_id(self) -> str:
        return f"{self._owner}{next(self._calls)}."

    def _terms(self) -> dict[str, Any]:
        return {"spider": self.spider, "policy": self.policy, "lease_ms": int(self._seconds * 1000)}


def _as_lease(fields: Record, partition: int, deadline: float) -> Lease:
    view = fields["view"]
    return Lease(
        permit=Permit(fields["id"], partition, deadline, view.get("counted", False)),
        request=QueuedRequest.decode(fields["member"]),
        priority=math.floor(-fields["score"]),
        mode=Mode(view["mode"]),
        capped=view["capped"],
        suspect=view.get("suspect", False),
        robots_version=view.get("rules"),
        error=jsonio.decode(view["error"]) if "error" in view else None,
    )
