"""One try of a request, and giving back those that it made while its site was down."""

import time
from dataclasses import dataclass, field, replace

from crawlfleet.crawler.fetch.transport import FetchRequest
from crawlfleet.crawler.job import Job
from crawlfleet.crawler.outages.evidence import Evidence, Route
from crawlfleet.crawler.outages.sites import Site


@dataclass(slots=True)
class Attempt:
    """A request, with what this crawler knows of its site and of the way there."""

    job: Job
    request: FetchRequest
    site: Site
    evidence: Evidence
    """Of the site, through this request's proxy."""
    route: Route | None
    """None if the spider chose the proxy or the transport, whose faults are then its business."""
    is_last: bool
    """A failure would not be tried again."""
    sent_at: float = field(default_factory=time.monotonic)


def with_attempts_given_back(job: Job) -> Job:
    """The job with all its attempts, if its site has had an outage since it last failed."""
    request, outage = job.request, job.lease.origin.outage
    if outage <= request.outage:
        return job
    payload = request.payload
    if payload and "retry_times" in payload.get("meta", ()):
        meta = {name: value for name, value in payload["meta"].items() if name != "retry_times"}
        payload = payload | {"meta": meta}
    return job.with_request(replace(request, attempts=0, outage=outage, payload=payload))
