"""Looks at a run after something happened to it, and does what its state calls for."""

from crawlfleet.frontier import open_spiders, upkeep
from crawlfleet.frontier.runs import Run, Totals, copy_flags, read_run, read_totals
from crawlfleet.frontier.store import Store
from crawlfleet.plugins.base import Context
from crawlfleet.plugins.crawl import CrawlPlugin
from crawlfleet.plugins.summary import summarise
from crawlfleet.utils.jsonio import Record

_EVENTS = CrawlPlugin()


async def review_run(context: Context, run_id: str) -> float | None:
    """Safe to repeat, and beside another review. Returns when the next is due, by Redis's clock."""
    store, retention = context.store, context.settings.retention_seconds
    await copy_flags(store, run_id)
    run = await read_run(store, run_id)
    if run is None:
        await upkeep.delete(store, run_id, retention)
        return None
    if not run.ended and run.expires and run.expires <= run.now:
        # This asks for another review, as does finishing.
        await upkeep.expire(store, run, _EVENTS.job({"action": "expired", **run.crawl.ids}))
        return None

    await upkeep.restore_set_aside(store, run_id)
    if run.ended or run.quota_spent:
        await upkeep.sweep(store, run_id)
    if run.closed is None:
        if await upkeep.is_drained(store, run) and (until := await _finish(store, run)):
            return min(until, _next_review(run, retention) or until)
    elif run.ended and (until := (await open_spiders.review_open(store, run_id)).get("open_until")):
        return until
    elif await upkeep.delete(store, run_id, retention):
        return None
    return _next_review(run, retention)


async def _finish(store: Store, run: Run) -> int | None:
    """Finish a run that has no work left, or return when its first open spider would lapse."""
    spiders = await open_spiders.review_idle(store, run, await read_totals(store, run.id))
    if "open_until" in spiders or "idle_options" in spiders:
        return spiders.get("open_until")
    # A spider may have added work or a warning just before it closed.
    totals = await read_totals(store, run.id)
    if totals.admitted == totals.settled:
        event = _finished(run, totals)
        if reason := spiders.get("close_reason") or spiders.get("closed_as"):
            event["reason"] = reason
        await upkeep.finish(store, run, _EVENTS.job(event))
    return None


def _next_review(run: Run, retention: float) -> float | None:
    times = [
        None if run.ended else run.expires,
        run.held_until if run.held_until != -1 else None,
        run.closed and run.closed + retention * 1000,
    ]
    return min(filter(None, times), default=None)


def _finished(run: Run, totals: Totals) -> Record:
    return {
        "action": "finished",
        **run.crawl.ids,
        "total_crawled": totals.crawled,
        "total_failed": totals.failed,
        **({"total_items": totals.items} if totals.items else {}),
        "skipped": totals.skipped,
        **summarise(totals).as_fields(),
        "seconds": (run.now - run.started) / 1000,
        "run": run.number,
    }
