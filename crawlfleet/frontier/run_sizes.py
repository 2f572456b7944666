"""Reads how much waits in each of many runs, with one call for hundreds of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from crawlfleet.frontier import calls
from crawlfleet.frontier.runs import IN_FLIGHT, Run, run_from_fields
from crawlfleet.frontier.store import Store

RUNS_PER_CALL = 200
DOMAINS_PER_CALL = 1000


@dataclass(frozen=True, slots=True)
class RunSize:
    """A run, its waiting requests, and the number of their domains in each partition."""

    run: Run
    pending: int
    domains_by_partition: list[int]

    @property
    def domains(self) -> int:
        return sum(self.domains_by_partition)


async def read_sizes(store: Store, runs: Sequence[str]) -> list[RunSize]:
    """Runs that have been deleted are left out."""
    sizes = []
    for start in range(0, len(runs), RUNS_PER_CALL):
        some = list(runs[start : start + RUNS_PER_CALL])
        replies = await calls.everywhere(calls.read_sizes, store, runs=some)
        for name in some:
            parts, home = [reply["runs"].get(name) for reply in replies], store.home_of(name)
            own = parts[home]
            if own and (run := run_from_fields(name, own["fields"], replies[home]["now"])):
                pending = sum(_pending(part["fields"]) for part in parts if part)
                sizes.append(RunSize(run, pending, [p["domains"] if p else 0 for p in parts]))
    return sizes


async def read_largest(
    store: Store, sizes: Sequence[RunSize], limit: int
) -> dict[str, dict[str, int]]:
    """Each run's waiting requests by domain, for its `limit` largest domains, largest first."""
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for partition in store.partitions:
        wanted = {size.run.id: min(limit, size.domains_by_partition[partition]) for size in sizes}
        for runs in in_slices(wanted):
            reply = await calls.read_backlogs(store, partition, runs=runs)
            for run, backlog in reply["backlogs"].items():
                found[run] = Counter(dict((found[run] + Counter(backlog)).most_common(limit)))
    return {size.run.id: dict(found[size.run.id]) for size in sizes}


def in_slices(domains_by_run: Mapping[str, int]) -> Iterator[dict[str, int]]:
    """The runs that have any domains, in groups that are small enough for one call each."""
    group: dict[str, int] = {}
    total = 0
    for run, domains in domains_by_run.items():
        if group and (total + domains > DOMAINS_PER_CALL or len(group) == RUNS_PER_CALL):
            yield group
            group, total = {}, 0
        if domains:
            group[run], total = domains, total + domains
    if group:
        yield group


def _pending(fields: dict[str, str]) -> int:
    admitted, settled, in_flight = (
        int(fields.get(n, 0)) for n in ("admitted", "settled", IN_FLIGHT)
    )
    return admitted - settled - in_flight
