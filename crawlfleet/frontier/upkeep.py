"""What the Redis monitor does to the frontier. Long work goes in slices, so Redis stays free."""

from crawlfleet.frontier import calls
from crawlfleet.frontier.runs import Run, read_totals
from crawlfleet.frontier.store import Store
from crawlfleet.utils import jsonio
from crawlfleet.utils.jsonio import Record


async def reclaim(
    store: Store, partition: int, lease_seconds: float, *, everything: bool = False
) -> int:
    """Take back overdue leases, or all of them if no crawler is alive. Call every second."""
    reclaimed, more, lease_ms = 0, True, int(lease_seconds * 1000)
    while more:
        reply = await calls.tick(store, partition, lease_ms=lease_ms, everything=everything)
        reclaimed, more = reclaimed + reply["reclaimed"], reply["more"]
    return reclaimed


async def is_drained(store: Store, run: Run) -> bool:
    """Whether nothing waits or is in flight. Pass the same `run` to `finish`, which confirms it."""
    if run.held_until is not None or run.spilled:
        return False
    # Both only grow and settled never exceeds admitted, so if the settled of an earlier reading
    # equals the admitted of a later one, there was a moment at which all was settled.
    earlier = await read_totals(store, run.id)
    return earlier.settled == earlier.admitted == (await read_totals(store, run.id)).admitted


async def finish(store: Store, run: Run, job: Record) -> None:
    encoded = jsonio.encode(job).decode()
    await calls.finish_run(store, store.home_of(run.id), run=run.id, opens=run.opens, job=encoded)


async def expire(store: Store, run: Run, job: Record) -> None:
    await calls.expire_run(
        store, store.home_of(run.id), run=run.id, job=jsonio.encode(job).decode()
    )


async def restore_set_aside(store: Store, run: str) -> None:
    """Return to their queues the requests that the run's flags no longer stop."""
    for partition in store.partitions:
        cursor = None
        while cursor != "0":
            reply = await calls.restore_set_aside(store, partition, run=run, cursor=cursor or "0")
            cursor = reply["cursor"]


async def sweep(store: Store, run: str) -> None:
    """Drop from the queues and the parked set what the run's flags rule out."""
    for partition in store.partitions:
        cursor = None
        while cursor != "0":
            parked = await calls.sweep_parked(store, partition, run=run, cursor=cursor or "0")
            cursor = parked["cursor"]
        cursor = None
        while cursor != "0":
            page = await calls.read_backlog(store, partition, run=run, cursor=cursor or "0")
            cursor, domains, within = page["cursor"], list(page["backlog"]), "0"
            while domains:
                reply = await calls.sweep_queues(
                    store, partition, run=run, domains=domains, cursor=within
                )
                domains, within = domains[reply["done"] :], reply["cursor"]


async def delete(store: Store, run: str, retention_seconds: float) -> bool:
    """Delete the run if its retention has passed. Its home goes last, so a crash is retried."""
    home = store.home_of(run)
    reply = await calls.retire_run(store, home, run=run, retention_ms=retention_seconds * 1000)
    if reply["retired"]:
        for partition in sorted(store.partitions, key=lambda p: p == home):
            await calls.delete_run(store, partition, run=run)
    return reply["retired"]
