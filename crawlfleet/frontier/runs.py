"""Reads a run's state, and keeps its flags the same in every partition."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from crawlfleet.frontier import calls
from crawlfleet.frontier.call_types import RunPart
from crawlfleet.frontier.options import Crawl, Options
from crawlfleet.frontier.store import Store
from crawlfleet.utils import jsonio

# The stored name of the counter; see lua/include/keys.lua.
IN_FLIGHT = "flying"
_FLAGS = (
    "spider",
    "ended",
    "finished",
    "paused",
    "quota",
    "unfollowed",
    "expires",
    "max_pages",
    "rate",
)


@dataclass(frozen=True, slots=True)
class Run:
    """One start of a crawl, as its home partition has it. Times are Redis's, in milliseconds."""

    id: str
    crawl: Crawl
    number: int
    now: int
    started: int
    closed: int | None
    expires: int | None
    ended: str | None
    """`stopped` or `expired`."""
    unfollowed: str | None
    """How the run before it ended, if that keeps this one from following links."""
    finished: bool
    paused: bool
    quota_spent: bool
    opens: int
    spilled: int
    held_until: int | None
    """When the last record or file stops holding it open: -1 while one is being admitted."""

    @property
    def state(self) -> str:
        if self.ended:
            return self.ended
        # A crawl can finish while it is paused, with what was in flight.
        if self.paused and not (self.opens and self.finished):
            return "paused"
        if not self.opens:
            return "unknown"
        return (self.unfollowed or "finished") if self.finished else "running"


@dataclass(frozen=True, slots=True)
class Totals:
    """A run's counters, summed over the partitions."""

    admitted: int
    settled: int
    in_flight: int
    crawled: int
    failed: int
    purged: int
    domains: int
    skipped: dict[str, int]
    samples: dict[str, list[str]]
    notes: dict[str, int]
    examples: dict[str, str]
    """The first URL of each note."""
    too_deep_full: bool
    """The note `maxdepth` is only a lower bound."""
    run: str | None
    items: int = 0
    """Those of a user's spider."""

    @property
    def pending(self) -> int:
        return self.admitted - self.settled - self.in_flight


@dataclass(frozen=True, slots=True)
class StoredConfig:
    """One set of a run's options, and what else a crawler needs to know of the run."""

    crawl: Crawl
    options: Options
    run_number: int
    has_old_jars: bool
    """The first release stored cookies for the run, which may or may not have been moved yet."""


async def read_run(store: Store, run: str) -> Run | None:
    return _as_run(await calls.read_run(store, store.home_of(run), run=run))


async def current_run(store: Store, crawl: Crawl) -> Run | None:
    return _as_run(await calls.read_run(store, store.partition_of(crawl.key), crawl=crawl.key))


async def read_totals(store: Store, run: str | None) -> Totals:
    """All zero for no run."""
    parts = await calls.everywhere(calls.read_run, store, run=run) if run else []
    skipped: Counter[str] = Counter()
    samples: dict[str, list[str]] = {}
    for part in parts:
        skipped.update({reason: int(n) for reason, n in part["skips"].items()})
        for reason, urls in part["samples"].items():
            samples[reason] = [*samples.get(reason, []), *urls.split()][:5]
    notes: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for part in parts:
        notes.update({name: int(n) for name, n in part["notes"].items()})
        examples = part["examples"] | examples
        if part["too_deep"]:
            notes["maxdepth"] += part["too_deep"]
            examples.setdefault("maxdepth", part["too_deep_example"])
    counters = {
        name: sum(int(part["fields"].get(name, 0)) for part in parts)
        for name in ("admitted", "settled", "crawled", "failed", "purged", "items")
    }
    domains = sum(part["domains"] for part in parts)
    in_flight = sum(int(part["fields"].get(IN_FLIGHT, 0)) for part in parts)
    return Totals(
        **counters,
        in_flight=in_flight,
        domains=domains,
        skipped=dict(skipped),
        samples=samples,
        notes=dict(notes),
        examples=examples,
        too_deep_full=any("too_deep_full" in part["fields"] for part in parts),
        run=run,
    )


async def read_config(store: Store, run: str, number: int) -> StoredConfig | None:
    """None once the run has been deleted."""
    reply = await calls.read_options(store, store.home_of(run), run=run, number=number)
    if "ids" not in reply or "options" not in reply:
        return None
    crawl, options = Crawl(**jsonio.decode(reply["ids"])), Options.decode(reply["options"])
    return StoredConfig(crawl, options, reply["run_number"], reply["has_old_jars"])


async def read_options(store: Store, run: str, number: int) -> tuple[Crawl, Options] | None:
    stored = await read_config(store, run, number)
    return (stored.crawl, stored.options) if stored else None


async def copy_flags(store: Store, run: str) -> None:
    """Whoever changes a flag calls this; so does every review, in case a caller died."""
    if len(store.partitions) == 1:
        return
    home = store.home_of(run)
    fields = (await calls.read_run(store, home, run=run))["fields"]
    if fields.get("version") == fields.get("copied"):
        return
    version = int(fields["version"])
    flags: dict[str, str | Literal[False]] = {flag: fields.get(flag, False) for flag in _FLAGS}
    await asyncio.gather(
        *(
            calls.copy_flags(store, partition, run=run, version=version, flags=flags)
            for partition in store.partitions
            if partition != home
        )
    )
    await calls.copy_flags(store, home, run=run, version=version)


async def count_purged(store: Store, run: str) -> int:
    """How many requests were waiting when the run ended."""
    await copy_flags(store, run)
    return (await read_totals(store, run)).purged


def _as_run(reply: RunPart) -> Run | None:
    return run_from_fields(reply["run"], reply["fields"], reply["now"], reply.get("held_until"))


def run_from_fields(
    run: str, fields: dict[str, str], now: int, held_until: int | None = None
) -> Run | None:
    """`fields` is the run's hash in its home partition."""
    if "ids" not in fields:
        return None
    return Run(
        id=run,
        crawl=Crawl(**jsonio.decode(fields["ids"])),
        number=int(fields["number"]),
        now=now,
        started=int(fields["started"]),
        closed=int(fields["closed"]) if "closed" in fields else None,
        expires=int(fields["expires"]) if "expires" in fields else None,
        ended=fields.get("ended"),
        unfollowed=fields.get("unfollowed"),
        finished="finished" in fields,
        paused="paused" in fields,
        quota_spent=fields.get("quota") == "spent",
        opens=int(fields.get("opens", 0)),
        spilled=int(fields.get("spilled", 0)),
        held_until=held_until,
    )
