"""Reads what is waiting, from counters kept on write; only `queue_head` looks into a queue."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from crawlfleet.frontier import calls
from crawlfleet.frontier.call_types import DescribedDomain, Policy
from crawlfleet.frontier.options import escape
from crawlfleet.frontier.requests import QueuedRequest
from crawlfleet.frontier.rules import rate_text
from crawlfleet.frontier.store import Store

LISTED_DOMAINS = 1000


@dataclass(frozen=True, slots=True)
class DomainBacklog:
    """What waits on one domain in one run, and the domain's pace."""

    total: int
    high_priority: int
    low_priority: int
    rate: str
    rate_reason: str


async def open_runs(store: Store, *ids: str) -> list[str]:
    """The runs with work, of all crawls or of those whose spiderid and appid are given."""
    prefix, runs = "".join(escape(name) + "/" for name in ids), []
    for partition in store.partitions:
        after = None
        while True:
            reply = await calls.read_active(store, partition, prefix=prefix, after=after)
            if not (entries := list(reply["entries"])):
                break
            runs += [entry.rpartition(" ")[2] for entry in entries]
            after = entries[-1]
    return runs


async def largest_domains(
    store: Store, runs: Sequence[str], limit: int = LISTED_DOMAINS
) -> dict[str, int]:
    """The runs' waiting requests by domain, for the largest domains of any of them."""
    candidates: Counter[str] = Counter()
    for run in runs:
        for part in await calls.everywhere(calls.read_backlog, store, run=run, largest=limit):
            candidates.update(part["backlog"])
    largest = dict(candidates.most_common(limit))
    if len(runs) == 1 or len(candidates) < limit:
        return largest
    # A listed domain may have been among the small ones of another run.
    exact: Counter[str] = Counter()
    for run in runs:
        for part in await calls.everywhere(
            calls.read_backlog, store, run=run, domains=list(largest)
        ):
            exact.update(part["backlog"])
    return dict(exact.most_common())


async def describe_domains(
    store: Store, run: str, policy: Policy, limit: int = LISTED_DOMAINS
) -> dict[str, DomainBacklog]:
    """A run's largest domains, largest first. `policy` is what its crawlers apply by default."""
    totals = await largest_domains(store, [run], limit)
    found: dict[str, DescribedDomain] = {}
    for partition in store.partitions:
        if domains := [domain for domain in totals if store.partition_of(domain) == partition]:
            reply = await calls.read_domains(
                store, partition, run=run, domains=domains, policy=policy
            )
            found |= reply["domains"]
    return {
        domain: DomainBacklog(
            total,
            fields["high"],
            fields["low"],
            rate_text(fields["windows"]),
            fields["reason"],
        )
        for domain, total in totals.items()
        if (fields := found.get(domain))
    }


async def count_distinct_domains(store: Store, sizes: dict[str, int]) -> int:
    """How many domains some runs wait on, given each one's count. The largest is not walked."""
    if not sizes:
        return 0
    *others, largest = sorted(sizes, key=sizes.__getitem__)
    count = sizes[largest]
    for partition in store.partitions:
        counted: set[str] = set()
        for run in others:
            cursor = None
            while cursor != "0":
                page = await calls.read_backlog(store, partition, run=run, cursor=cursor or "0")
                cursor, new = page["cursor"], page["backlog"].keys() - counted
                if new:
                    shared = await calls.read_backlog(
                        store, partition, run=largest, domains=list(new)
                    )
                    count += len(new) - len(shared["backlog"])
                    counted |= new
    return count


async def queue_head(
    store: Store, spiderid: str, domain: str, count: int
) -> list[tuple[QueuedRequest, int]]:
    """The next requests of a domain's queue, each with its priority."""
    partition, spider = store.partition_of(domain), escape(spiderid)
    reply = await calls.read_queue(store, partition, spider=spider, domain=domain, count=count)
    return [(QueuedRequest.decode(e["member"]), math.floor(-e["score"])) for e in reply["entries"]]
