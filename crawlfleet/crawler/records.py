"""The fields that every result has, and the record of a failure."""

from datetime import UTC, datetime

from crawlfleet.crawler.job import Failed, Job
from crawlfleet.utils.jsonio import Record


def identity(job: Job) -> Record:
    return {**job.config.crawl.ids, "attrs": job.options.attrs, "result_id": job.request.id}


def failure_record(job: Job, failure: Failed) -> Record:
    request = job.request
    via = [*(request.via or ()), *([request.url] if failure.url else ())]
    return {
        "action": "failed",
        **identity(job),
        "url": failure.url or request.url,
        "requested_url": via[0] if via else request.url,
        "redirect_urls": via,
        "attempts": request.attempts + 1,
        "error": {"kind": failure.kind, "message": failure.message},
    }


def timestamp() -> str:
    return datetime.now(UTC).replace(tzinfo=None).isoformat(timespec="microseconds")
