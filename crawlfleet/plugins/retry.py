"""The action `retry`: its reply, and what is said of a crawl that cannot be retried."""

from collections.abc import Callable

from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.crawls import Position
from crawlfleet.frontier.failures import NotRetryable, Retried, retry_failures
from crawlfleet.frontier.options import Crawl
from crawlfleet.frontier.store import Store
from crawlfleet.utils.errors import InvalidRequest
from crawlfleet.utils.jsonio import Record

FEED_THE_RECORDS = "give its failure records as the seed file of a new crawl"
_REFUSALS = {
    "unknown": "no such crawl is known; check the ids. If it ended more than "
    f"RETENTION_SECONDS ago it has been deleted, so {FEED_THE_RECORDS}",
    "stopped": f"the crawl was stopped, and cannot go on; {FEED_THE_RECORDS}",
    "expired": f"the crawl has expired, and cannot go on; {FEED_THE_RECORDS}",
    "no_list": "an earlier release of crawlfleet began the crawl, and kept no list of its "
    f"failures; {FEED_THE_RECORDS}",
}


async def retry(
    store: Store,
    admission: Admission,
    crawl: Crawl,
    position: Position,
    job_for: Callable[[Record], Record] | None = None,
) -> Record | None:
    """The reply's own fields, of which `job_for` makes a job. Raises InvalidRequest."""
    job = (lambda retried: job_for(_as_fields(retried))) if job_for else None
    try:
        retried = await retry_failures(store, admission, crawl, position, job)
    except NotRetryable as refusal:
        raise InvalidRequest("crawlid", _REFUSALS[refusal.reason]) from None
    return _as_fields(retried) if retried else None


def _as_fields(retried: Retried) -> Record:
    counts: Record = {"total_retried": retried.queued, "total_not_kept": retried.not_kept}
    return counts | ({"state": "paused"} if retried.paused else {})
