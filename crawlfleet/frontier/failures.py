"""Puts a crawl's failed requests and 5xx pages back into the frontier. A redelivery adds nothing.

Each partition lists the requests that failed in it (lua/include/failures.lua). A slice of that list
is first admitted again and only then removed, so that a crash between the two loses nothing.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from crawlfleet.frontier import calls
from crawlfleet.frontier.admission import Admission, AdmissionOptions, Item
from crawlfleet.frontier.call_types import OpenedRetry, RunPart
from crawlfleet.frontier.crawls import (
    BATCH_LAPSE_SECONDS,
    Position,
    describe_crawl,
    describe_position,
)
from crawlfleet.frontier.options import Crawl
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.frontier.runs import copy_flags, current_run
from crawlfleet.frontier.store import Store
from crawlfleet.utils import jsonio
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.urls import origin_of


class NotRetryable(Exception):
    """The crawl cannot be retried. `reason` is a refusal of lua/open_retry.lua."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass(frozen=True, slots=True)
class Retried:
    """How many requests a retry queues, and how many failures it cannot, being unlisted."""

    queued: int
    not_kept: int
    paused: bool


async def retry_failures(
    store: Store,
    admission: Admission,
    crawl: Crawl,
    position: Position,
    job_for: Callable[[Retried], Record] | None = None,
) -> Retried | None:
    """Raises NotRetryable. Returns None if the record at `position` was applied before.

    The job that `job_for` makes reaches the Redis monitor before the crawl can finish again.
    """
    described, record = describe_crawl(store, crawl), describe_position(position)
    home, lapse_ms = described["home"], BATCH_LAPSE_SECONDS * 1000
    before = await current_run(store, crawl)
    parts = await calls.everywhere(calls.read_run, store, run=before.id) if before else []
    any_listed = any("failures_added" in part["fields"] for part in parts)
    reply = await calls.open_retry(
        store, home, crawl=described, record=record, lapse_ms=lapse_ms, any_listed=any_listed
    )
    if "refusal" in reply:
        raise NotRetryable(reply["refusal"])
    if not (opened := reply.get("opened")):
        return None
    run = opened["run"]
    await copy_flags(store, run)
    # All are marked first, since a retried request may be redirected into a later partition.
    marks = await calls.everywhere(calls.mark_failures, store, run=run, retry=position.id)
    queued = sum(mark["stop"] - mark["first"] for mark in marks)
    retried = Retried(queued, _count_not_kept(parts), opened["paused"])
    if job_for:
        job = jsonio.encode(job_for(retried)).decode()
        await calls.answer_retry(store, home, run=run, retry=position.id, job=job)
    for partition, mark in enumerate(marks):
        await _admit_again(store, admission, opened, partition, mark["stop"])
    await calls.close_record(
        store, home, crawl=described, record=record, run=run, batch=None, lapse_ms=lapse_ms
    )
    return retried


async def _admit_again(
    store: Store, admission: Admission, opened: OpenedRetry, partition: int, stop: int
) -> None:
    run = opened["run"]
    while True:
        taken = await calls.take_failures(store, partition, run=run, stop=stop)
        if not taken["failures"]:
            return
        levels: defaultdict[int, list[Item]] = defaultdict(list)
        for failure in taken["failures"]:
            request = _once_more(QueuedRequest.decode(failure["member"]))
            levels[failure["priority"]].append(admission.item(request))
        for priority, items in levels.items():
            # Like a redirect, each keeps the place under `max_pages` that its failure had.
            token = f"retry/{partition}/{taken['first']}/{priority}"
            options = AdmissionOptions(
                run, priority, bypass=True, hop=opened["capped"], token=token
            )
            await admission.admit(options, items)
        await calls.remove_failures(store, partition, run=run, first=taken["first"])


def _once_more(failed: QueuedRequest) -> QueuedRequest:
    """The request with all its attempts, and a new id, since consumers drop a repeated one."""
    request = replace(
        failed,
        sequence="",
        attempts=0,
        logins=0,
        chain=hashlib.blake2b(f"{failed.id} retry".encode(), digest_size=12).hexdigest(),
        retry_of=failed.retry_of or failed.id,
    )
    if request.payload and isinstance(meta := request.payload.get("meta"), dict):
        meta.pop("retry_times", None)
    return _before_redirects(request)


def _before_redirects(request: QueuedRequest) -> QueuedRequest:
    """Go back to where the request reached its origin, which may have sent it to an error page.

    That cannot be done once a redirect may have changed the method, or if the first URL has a
    record of its own.
    """
    if not request.via or request.kind is Kind.SPIDER or request.as_get or request.first_has_record:
        return request
    chain, start = [*request.via, request.url], len(request.via)
    while start and origin_of(chain[start - 1]) == origin_of(request.url):
        start -= 1
    own = {*(request.own_urls or ()), *chain[start + 1 :]} - {*(request.seen_urls or ())}
    return replace(
        request,
        url=chain[start],
        via=chain[:start] or None,
        cookies=request.cookies if start else None,
        own_urls=sorted(own),
    )


def _count_not_kept(parts: list[RunPart]) -> int:
    """Those that found the list full, or that an earlier release counted without listing them."""

    def total(field: str) -> int:
        return sum(int(part["fields"].get(field, 0)) for part in parts)

    def noted(*prefixes: str) -> int:
        notes = (note for part in parts for note in part["notes"].items())
        return sum(int(n) for name, n in notes if name.startswith(prefixes))

    if total("lists_failures"):
        return noted("failures_not_kept")
    listed = total("failures_added") - total("failures_removed")
    return max(0, total("failed") + noted("status/5") - listed)
