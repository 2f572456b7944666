"""Turns a redirect into a new request in the frontier, so that every hop keeps every limit."""

from dataclasses import replace

from crawlfleet.crawler.cookies import with_cookies
from crawlfleet.crawler.fetcher import header_values
from crawlfleet.crawler.job import Continued, Failed, Job, Outcome, Skipped
from crawlfleet.crawler.plans import referer_for
from crawlfleet.frontier.admission import Admission, AdmissionOptions, Verdict
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.net.client import Reply
from crawlfleet.web.domains import site_at
from crawlfleet.web.urls import host_of, resolve_location

MAX_REDIRECTS = 20


def redirect_target(reply: Reply, url: str) -> str | None:
    """None if the reply is no redirect, or leads to no http(s) URL and so is itself the page."""
    if reply.status not in (301, 302, 303, 307, 308):
        return None
    locations = header_values(reply, b"location")
    return resolve_location(locations[0], url) if locations and locations[0].strip() else None


def is_loop(via: list[str], url: str, *, has_cookies: bool) -> bool:
    """A gate may open on a second visit, or, if it sets cookies, only on the third."""
    return len(via) > MAX_REDIRECTS or via.count(url) > (2 if has_cookies else 1)


async def follow_redirect(job: Job, reply: Reply, url: str, admission: Admission) -> Outcome:
    hop = _hop(job, reply, url)
    via = hop.via or []
    if is_loop(via, url, has_cookies=bool(hop.cookies)):
        return Failed("redirect_loop", f"no page after {len(via)} redirects")
    if url not in via and (refused := out_of_scope(job, url)):
        return refused
    return await admit_hop(
        job, hop, admission, bypass=job.request.kind is Kind.SEED or job.request.visit > 0
    )


def out_of_scope(job: Job, url: str) -> Failed | None:
    if option := _refusal(job, url):
        return Failed("out_of_scope", f"a redirect leads to a URL that {option} rules out", url)
    return None


def hop_to(job: Job, url: str) -> QueuedRequest:
    """The job's request, one step further along its chain."""
    request = job.request
    return replace(
        request,
        url=url,
        sequence="",
        attempts=0,
        chain=request.id,
        via=[*(request.via or ()), request.url],
        ip=request.ip if host_of(url) == host_of(request.url) else "",
        home=job.plan.home_after(request, url),
    )


async def admit_hop(job: Job, hop: QueuedRequest, admission: Admission, *, bypass: bool) -> Outcome:
    """A target that has been seen is a skip, unless with `bypass` or it is in its own chain."""
    request, url, via = job.request, hop.url, hop.via or []
    moved = admission.domain_of(url) not in map(admission.domain_of, via)
    in_chain = admission.fingerprint(url) in map(admission.fingerprint, via)
    terms = AdmissionOptions(
        request.run,
        job.lease.priority,
        domain_cap=job.plan.options.domain_max_pages if moved else 0,
        bypass=in_chain or bypass,
        hop=True,
        token=f"{request.id}/{len(via)}",
    )
    [verdict] = await admission.admit(terms, [admission.item(hop)])
    if verdict == Verdict.SEEN:
        return Skipped("redirect_to_seen")
    return Continued(carried=verdict == Verdict.ADMITTED)


def _hop(job: Job, reply: Reply, url: str) -> QueuedRequest:
    request, method = job.request, job.plan.options.method.upper()
    becomes_get = (
        method == "POST" if reply.status < 303 else reply.status == 303 and method != "HEAD"
    )
    # A body may hold credentials, so it does not leave the seed's site either.
    leaves = job.plan.options.body is not None and site_at(url) != site_at(request.url)
    return replace(
        hop_to(job, url),
        referer=request.referer and referer_for(request.referer, url),
        cookies=with_cookies(request.cookies, request.url, header_values(reply, b"set-cookie")),
        as_get=request.as_get or (method != "GET" and becomes_get) or leaves,
    )


def _refusal(job: Job, url: str) -> str | None:
    request, scope = job.request, job.plan.scope
    if request.kind in (Kind.LINK, Kind.LISTED):
        return job.plan.refusal(url, site_at(request.url))
    # A seed is fetched even from outside allowed_domains, and so may move within its own host.
    option = scope.seed_refusal(url)
    return None if option == "allowed_domains" and host_of(url) == host_of(request.url) else option
