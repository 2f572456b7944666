"""What the Redis monitor does to the frontier. Long work goes in slices, so Redis stays free."""

from crawlfleet.frontier.runs import Run, read_totals
from crawlfleet.frontier.store import Store
from crawlfleet.utils import jsonio
from crawlfleet.utils.jsonio import Record


async def reclaim(
    store: Store, partition: int, lease_seconds: float, *, everything: bool = False
) -> int:
    """Hand out again what dead crawlers held; `everything` if none is alive. Call every second."""
    reclaimed, more, lease_ms = 0, True, int(lease_seconds * 1000)
    while more:
        reply = await store.run("tick", partition, lease_ms=lease_ms, everything=everything)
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
    await store.run("finish_run", store.home_of(run.id), run=run.id, opens=run.opens, job=encoded)


async def expire(store: Store, run: Run, job: Record) -> None:
    await store.run(
        "expire_run", store.home_of(run.id), run=run.id, job=jsonio.encode(job).decode()
    )


async def release_held(store: Store, run: str) -> None:
    for partition in store.partitions:
        await _in_slices(store, "release_held", partition, run)


async def sweep(store: Store, run: str) -> None:
    """Drop from the queues and the parked set what the run's flags rule out."""
    for partition in store.partitions:
        await _in_slices(store, "sweep_parked", partition, run)
        cursor = None
        while cursor != "0":
            page = await store.run("read_backlog", partition, run=run, cursor=cursor or "0")
            cursor, domains, within = page["cursor"], list(page["backlog"]), "0"
            while domains:
                reply = await store.run(
                    "sweep_queues", partition, run=run, domains=domains, cursor=within
                )
                domains, within = domains[reply["done"] :], reply["cursor"]


async def delete(store: Store, run: str, retention_seconds: float) -> bool:
    """Delete the run if its retention has passed, its home last so that a crash leaves a trace."""
    home = store.home_of(run)
    reply = await store.run("retire_run", home, run=run, retention_ms=retention_seconds * 1000)
    if reply["retired"]:
        for partition in sorted(store.partitions, key=lambda p: p == home):
            await store.run("delete_run", partition, run=run)
    return bool(reply["retired"])


async def _in_slices(store: Store, script: str, partition: int, run: str) -> None:
    cursor = None
    while cursor != "0":
        cursor = (await store.run(script, partition, run=run, cursor=cursor or "0"))["cursor"]
