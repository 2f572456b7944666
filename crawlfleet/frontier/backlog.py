"""Reads what is waiting, from counters kept on write; only `queue_head` looks into a queue."""

import math
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from crawlfleet.frontier import calls
from crawlfleet.frontier.call_types import DescribedDomain, Policy
from crawlfleet.frontier.options import escape
from crawlfleet.frontier.requests import RENDER_QUEUE, QueuedRequest
from crawlfleet.frontier.rules import rate_text
from crawlfleet.frontier.run_sizes import (
    DOMAINS_PER_CALL,
    RunSize,
    in_slices,
    read_largest,
    read_sizes,
)
from crawlfleet.frontier.store import Store

LISTED_DOMAINS = 1000


@dataclass(frozen=True)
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


async def largest_domains(store: Store, sizes: Sequence[RunSize]) -> dict[str, int]:
    """The runs' waiting requests by domain, for the largest domains of any of them."""
    totals: Counter[str] = Counter()
    cut: dict[str, dict[str, int]] = {}
    by_id = {size.run.id: size for size in sizes}
    for some in in_slices({run: min(s.domains, LISTED_DOMAINS) for run, s in by_id.items()}):
        group = [by_id[run] for run in some]
        for run, backlog in (await read_largest(store, group, LISTED_DOMAINS)).items():
            totals.update(backlog)
            if len(backlog) == LISTED_DOMAINS:
                cut[run] = backlog
    largest = Counter(dict(totals.most_common(LISTED_DOMAINS)))
    # A listed domain may have been among the small ones of a run that has many.
    for run, backlog in cut.items():
        if others := list(largest.keys() - backlog.keys()):
            for part in await calls.everywhere(calls.read_backlog, store, run=run, domains=others):
                largest.update(part["backlog"])
    return dict(largest.most_common())


async def describe_domains(
    store: Store, run: str, policy: Policy, limit: int = LISTED_DOMAINS
) -> dict[str, DomainBacklog]:
    """A run's largest domains, largest first. `policy` is what its crawlers apply by default."""
    sizes = await read_sizes(store, [run])
    return (await describe_runs(store, sizes, policy, limit)).get(run, {})


async def describe_runs(
    store: Store, sizes: Sequence[RunSize], policy: Policy, limit: int
) -> dict[str, dict[str, DomainBacklog]]:
    """`describe_domains` for each of many runs."""
    totals = await read_largest(store, sizes, limit)
    shares: defaultdict[int, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for run, backlog in totals.items():
        for domain in backlog:
            shares[store.partition_of(domain)][run].append(domain)
    found: defaultdict[str, dict[str, DomainBacklog]] = defaultdict(dict)
    for partition, share in shares.items():
        for some in in_slices({run: len(domains) for run, domains in share.items()}):
            runs = {run: share[run] for run in some}
            reply = await calls.read_domains(store, partition, runs=runs, policy=policy)
            for run, domains in reply["domains"].items():
                found[run] |= {d: _as_backlog(totals[run][d], f) for d, f in domains.items()}
    return {
        run: {domain: found[run][domain] for domain in backlog if domain in found[run]}
        for run, backlog in totals.items()
    }


def _as_backlog(total: int, fields: DescribedDomain) -> DomainBacklog:
    rate = rate_text(fields["windows"])
    return DomainBacklog(total, fields["high"], fields["low"], rate, fields["reason"])


async def count_distinct_domains(store: Store, sizes: Sequence[RunSize]) -> int:
    """How many domains some runs wait on. The largest run is not walked."""
    if not sizes:
        return 0
    *others, largest = sorted(sizes, key=lambda size: size.domains)
    count = largest.domains
    for partition in store.partitions:
        counted: set[str] = set()
        async for domains in _walk_domains(store, partition, others):
            if new := domains - counted:
                shared = await calls.read_backlog(
                    store, partition, run=largest.run.id, domains=list(new)
                )
                count += len(new) - len(shared["backlog"])
                counted |= new
    return count


async def _walk_domains(
    store: Store, partition: int, sizes: Sequence[RunSize]
) -> AsyncIterator[set[str]]:
    """The runs' domains in one partition: those of many small runs at once, or part of one's."""
    counts = {size.run.id: size.domains_by_partition[partition] for size in sizes}
    for runs in in_slices({run: n for run, n in counts.items() if n <= DOMAINS_PER_CALL}):
        reply = await calls.read_backlogs(store, partition, runs=runs)
        yield set().union(*reply["backlogs"].values())
    for run in (run for run, n in counts.items() if n > DOMAINS_PER_CALL):
        cursor = None
        while cursor != "0":
            page = await calls.read_backlog(store, partition, run=run, cursor=cursor or "0")
            cursor = page["cursor"]
            yield set(page["backlog"])


async def queue_head(
    store: Store, spiderid: str, domain: str, count: int
) -> list[tuple[QueuedRequest, int]]:
    """The next requests of a domain's queue, each with its priority."""
    partition = store.partition_of(domain)
    replies = [
        await calls.read_queue(store, partition, spider=spider, domain=domain, count=count)
        for spider in (escape(spiderid), escape(spiderid) + RENDER_QUEUE)
    ]
    entries = [entry for reply in replies for entry in reply["entries"]]
    entries.sort(key=lambda entry: (entry["score"], entry["member"]))
    return [(QueuedRequest.decode(e["member"]), math.floor(-e["score"])) for e in entries[:count]]
