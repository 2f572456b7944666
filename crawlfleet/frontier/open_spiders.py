"""The spiders that crawlers have open for a run, which must close before it finishes.

When a run has no work left, each of them is sent `spider_idle`. Once all have let it end, they are
told to close, and the run finishes when the last has closed or lapsed.
"""

from crawlfleet.frontier import calls
from crawlfleet.frontier.call_types import SpiderReview
from crawlfleet.frontier.options import escape
from crawlfleet.frontier.requests import START_URL, Kind, QueuedRequest
from crawlfleet.frontier.runs import Run, Totals, copy_flags
from crawlfleet.frontier.store import Store
from crawlfleet.utils import jsonio
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.urls import host_of

# Marks a start request that only makes a crawler open the spider.
OPEN_ONLY = "open_only"


def channel(spiderid: str) -> str:
    """Where a spider's crawlers hear that one of their open spiders has something to do."""
    return f"open_spiders/{escape(spiderid)}"


def idle_mark(run: Run, totals: Totals) -> str:
    """Names one moment at which a run had no work left. Any further work changes it."""
    return f"{run.opens}/{totals.admitted}"


async def review_open(store: Store, run: str, *, restart: bool = False) -> SpiderReview:
    """With `restart`, no crawler is alive, and the run is to go on with new spiders."""
    return await calls.review_spiders(store, store.home_of(run), run=run, restart=restart)


async def review_idle(store: Store, run: Run, totals: Totals) -> SpiderReview:
    """For a run with no work left. It may finish unless there is `open_until` or `idle_options`."""
    if totals.admitted != totals.settled:
        # Work has come since, and its end will ask for another review.
        return await review_open(store, run.id)
    mark, reason = idle_mark(run, totals), "max_pages" if "max_pages" in totals.skipped else None
    home = store.home_of(run.id)
    review = await calls.review_spiders(store, home, run=run.id, idle=mark, reason=reason)
    if "idle_options" in review:
        await _ask_for_spider(store, run, review["idle_options"], mark)
    return review


async def close_all(store: Store, run: str, reason: str, job: Record | None) -> None:
    """With a `job` the run is stopped, and the job is posted once its spiders have closed."""
    encoded = jsonio.encode(job).decode() if job else None
    await calls.close_spiders(store, store.home_of(run), run=run, reason=reason, job=encoded)
    await copy_flags(store, run)


async def _ask_for_spider(store: Store, run: Run, options: int, mark: str) -> None:
    """The spider's crawlers have left, and its `spider_idle` handler may have more to add."""
    request = QueuedRequest(Kind.START, run.id, options, START_URL, False, payload={OPEN_ONLY: 1})
    domain = host_of(START_URL)
    # Like a redirect, this one request needs no room in the frontier.
    await calls.admit(
        store,
        store.partition_of(domain),
        when_full=True,
        run=run.id,
        score=-1,
        domain_cap=0,
        max_queued=1,
        items=[[domain, OPEN_ONLY, request.encode()]],
        bypass=True,
        hop=True,
        ranked=False,
        spilled=False,
        follows=False,
        token=f"{OPEN_ONLY}/{mark}",
        size=1,
        positions=[0],
    )
