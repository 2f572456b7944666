"""What an archive or a link check needs to know of a request that ends with no page."""

import hashlib
from http.client import responses

from crawlfleet.crawler.job import Failed, Job, Skipped
from crawlfleet.crawler.link.admitter import NewLink
from crawlfleet.crawler.records import identity, provenance, redirect_statuses, timestamp
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.utils.jsonio import Record

# These say nothing of whether the link is dead.
_NOT_CHECKED = ("out_of_scope", "file", "likely_file", "trap_pattern", "trap_template")


async def account_for(runtime: Runtime, job: Job, outcome: Failed | Skipped) -> None:
    """Publish a redirect to a page that has another record, or ask again as for an asset."""
    options, request = job.options, job.request
    if isinstance(outcome, Skipped) and outcome.hop:
        wanted = options.assets or options.check_links or runtime.settings.redirect_records
        if wanted and (record := _redirect_record(job, outcome.hop)):
            await runtime.sink.page(record)
        return
    if not options.check_links or request.kind not in (Kind.LINK, Kind.LISTED):
        return
    if (outcome.kind if isinstance(outcome, Failed) else outcome.reason) in _NOT_CHECKED:
        asset = job.asset(request.first_url, "link", 0)
        asset.referer = request.referer
        await runtime.links.admit_assets(job, [NewLink(asset)])


def _redirect_record(job: Job, hop: QueuedRequest) -> Record | None:
    """The last redirect before `hop`, with the fields that every page has."""
    if not hop.via or not (statuses := redirect_statuses(hop)):
        return None
    *via, url = hop.via
    status = statuses.pop()
    # A page that redirects by a refresh has a record, and so does a URL that a chain came back to.
    if not 300 <= status < 400 or hop.url in hop.via:
        return None
    name = hashlib.blake2b(f"{job.request.id} redirect".encode(), digest_size=12).hexdigest()
    return {
        **identity(job),
        "result_id": name,
        "url": url,
        "response_url": url,
        "requested_url": hop.first_url,
        "redirect_urls": via,
        **({"redirect_statuses": statuses} if via else {}),
        **provenance(job),
        "status_code": status,
        "status_msg": responses.get(status, ""),
        "redirects_to": hop.url,
        "title": None,
        "depth": hop.depth,
        "ip": None,
        "timestamp": timestamp(),
        "content_hash": hashlib.sha256().hexdigest(),
        "truncated": False,
        "encoding": "utf-8",
        "request_headers": {},
        "response_headers": {"Location": [hop.url]},
        "links": [],
        "body_encoding": "text",
        "body": "",
        **({"asset": hop.role} if hop.role else {}),
    }
