"""A redirect is a new request in the frontier, so that every hop keeps every limit."""

from dataclasses import replace

from crawlfleet.crawler.job import Continued, Failed, Job, Outcome, Skipped
from crawlfleet.frontier.admission import Admission, AdmissionOptions, Verdict
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.web.domains import site_at
from crawlfleet.web.urls import host_of, resolve_location


def redirect_target(status: int, locations: list[bytes], url: str) -> str | None:
    """None if the reply is no redirect, or leads to no http(s) URL and so is itself the page."""
    if status not in (301, 302, 303, 307, 308) or not locations or not locations[0].strip():
        return None
    return resolve_location(locations[0], url)


def hop_to(job: Job, url: str) -> QueuedRequest:
    """The job's request, one step further along its chain of redirects."""
    request = job.request
    return replace(
        request,
        url=url,
        sequence="",
        attempts=0,
        chain=request.id,
        via=[*(request.via or ()), request.url],
        ip=request.ip if host_of(url) == host_of(request.url) else "",
        home=job.config.home_after(request, url),
    )


async def follow_redirect(
    job: Job, hop: QueuedRequest, admission: Admission, *, dont_filter: bool = False
) -> Outcome:
    """Admit a hop. One whose URL the crawl has seen is skipped, unless it is in its own chain."""
    request, url, via = job.request, hop.url, hop.via or []
    if url not in via and (option := _refusal(job, url)):
        return Failed("out_of_scope", f"a redirect leads to a URL that {option} rules out", url)
    moved = admission.domain_of(url) not in map(admission.domain_of, via)
    in_chain = admission.fingerprint(url) in map(admission.fingerprint, via)
    options = AdmissionOptions(
        request.run,
        job.lease.priority,
        domain_cap=job.options.domain_max_pages if moved else 0,
        bypass=dont_filter or in_chain or request.kind is Kind.SEED or request.visit > 0,
        hop=True,
        token=f"{request.id}/{len(via)}",
    )
    [verdict] = await admission.admit(options, [admission.item(hop)])
    if verdict == Verdict.SEEN:
        return Skipped("redirect_to_seen")
    return Continued(passed_on=verdict == Verdict.ADMITTED)


def _refusal(job: Job, url: str) -> str | None:
    request = job.request
    if request.kind in (Kind.LINK, Kind.LISTED):
        return job.config.refusal(url, site_at(request.url))
    # A seed is fetched even from outside allowed_domains, and so may move within its own host.
    option = job.config.scope.seed_refusal(url)
    return None if option == "allowed_domains" and host_of(url) == host_of(request.url) else option
