"""A redirect is a new request in the frontier, so that every hop keeps every limit.

Many sites send each visitor through a gate or a sign-on host, and back. So a link's redirect is
followed even to a URL that the crawl has seen, or to another site, to learn whether it leads on.
If it ends there, that page gets no record; `link/dead_ends.py` sees to that.
"""

import hashlib
import re
from dataclasses import replace

from crawlfleet.crawler.job import Continued, Failed, Job, Outcome, Skipped
from crawlfleet.crawler.records import redirect_statuses
from crawlfleet.frontier.admission import Admission, AdmissionOptions, Verdict
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.web.domains import site_at
from crawlfleet.web.file_names import often_names_a_page
from crawlfleet.web.urls import host_of, resolve_location

# As in browsers and in Scrapy.
MAX_REDIRECTS = 20

_SPELLING = re.compile(r"^https?://(?:www\.)?|/(?:index\.\w+)?(?=\?|$)")


def redirect_target(status: int, locations: list[bytes], url: str) -> str | None:
    """None if the reply is no redirect, or leads to no http(s) URL and so is itself the page."""
    if status not in (301, 302, 303, 307, 308) or not locations or not locations[0].strip():
        return None
    return resolve_location(locations[0], url)


def hop_to(job: Job, url: str, status: int = 0) -> QueuedRequest:
    """The job's request, one step further along its chain of redirects."""
    request = job.request
    return replace(
        request,
        url=url,
        sequence="",
        attempts=0,
        chain=request.id,
        via=[*(request.via or ()), request.url],
        statuses=[*redirect_statuses(request), status] if request.kind is not Kind.SPIDER else None,
        cookies=None,
        ip=request.ip if host_of(url) == host_of(request.url) else "",
        home=job.config.home_after(request, url),
    )


def as_page_of_its_own(hop: QueuedRequest) -> QueuedRequest:
    """For the target of a redirecting page that gets a record too, which needs another id."""
    name = hashlib.blake2b(f"{hop.chain} {hop.url}".encode(), digest_size=12).hexdigest()
    return replace(hop, chain=name, first_has_record=True, visit=0, interval=0, retry_of="")


def is_passing_through(job: Job, url: str) -> bool:
    """Whether `url` is on another site than `same_site` keeps the job's chain of redirects to."""
    request = job.request
    if not job.options.same_site or request.kind not in (Kind.LINK, Kind.LISTED):
        return False
    return site_at(url) != site_at(request.first_url)


def redirect_refusal(job: Job, url: str) -> str | None:
    """The option that forbids a redirect to `url`, if any does."""
    request, config = job.request, job.config
    if url == request.url or url in (request.via or ()):
        return None
    if request.kind is Kind.ASSET:
        return "deny_regex" if config.scope.denies_by_regex(url) else None
    if request.kind not in (Kind.LINK, Kind.LISTED):
        # A seed is fetched even from outside allowed_domains, and so may move within its own host.
        option = config.scope.seed_refusal(url)
        moves_within_host = host_of(url) == host_of(request.url)
        return None if option == "allowed_domains" and moves_within_host else option
    if is_passing_through(job, url):
        return "same_site" if config.scope.denies_extension(url) else config.scope.seed_refusal(url)
    site = site_at(url)
    if often_names_a_page(url) and config.may_be_page(url, site):
        return None
    return config.refusal(url, site)


async def follow_redirect(
    job: Job, hop: QueuedRequest, admission: Admission, *, dont_filter: bool = False
) -> Outcome:
    """Admit a hop, if the crawl's scope allows it."""
    request, url, via = job.request, hop.url, hop.via or []
    if option := redirect_refusal(job, url):
        return Failed("out_of_scope", f"a redirect leads to a URL that {option} rules out", url)
    is_found = request.kind in (Kind.LINK, Kind.LISTED, Kind.ASSET)
    if is_found and url not in via and job.is_unsafe(url):
        return Skipped("unsafe_link")
    in_chain = admission.fingerprint(url) in map(admission.fingerprint, via)
    always_fetched = hop.id == request.id and (request.kind is Kind.SEED or request.visit > 0)
    bypass = dont_filter or in_chain or always_fetched or url in (hop.own_urls or ())
    verdict = await _admit(job, hop, admission, bypass=bypass)
    if verdict == Verdict.SEEN:
        if request.kind not in (Kind.LINK, Kind.LISTED) or is_respelling(request.url, url):
            return Skipped("redirect_to_seen", hop=hop)
        hop = replace(hop, seen_urls=[*(hop.seen_urls or ()), url])
        verdict = await _admit(job, hop, admission, bypass=True)
    return Continued(passed_on=verdict != Verdict.REFUSED)


async def go_back_to_start(job: Job, admission: Admission) -> Outcome:
    """Ask once more for the URL that the job's chain of redirects began at."""
    assert job.request.via
    if len(job.request.via) >= MAX_REDIRECTS:
        return Failed("redirect_loop", f"no page after {MAX_REDIRECTS} redirects")
    return await follow_redirect(job, hop_to(job, job.request.via[0]), admission)


async def _admit(job: Job, hop: QueuedRequest, admission: Admission, *, bypass: bool) -> str:
    via, same_page = hop.via or [], hop.id == job.request.id
    moved = admission.domain_of(hop.url) not in map(admission.domain_of, via)
    counts = not same_page or (moved and not is_passing_through(job, hop.url))
    options = AdmissionOptions(
        hop.run,
        job.lease.priority,
        domain_cap=job.options.domain_max_pages if counts else 0,
        bypass=bypass,
        hop=same_page,
        token=f"{hop.id}/{len(via)}{'+' * len(hop.seen_urls or ())}",
    )
    [verdict] = await admission.admit(options, [admission.item(hop)])
    return verdict


def went_without_credentials(job: Job) -> bool:
    """Whether the job's page was asked for over http, and so as a stranger.

    That costs nothing if the site only redirected to the same page under https.
    """
    request = job.request
    if not request.home and not request.via:
        return False
    chain = [*(request.via or ()), request.url]
    return any(
        job.config.lacks_tls(request, url) and not (target and is_respelling(url, target))
        for url, target in zip(chain, [*chain[1:], ""], strict=True)
    )


def is_respelling(url: str, target: str) -> bool:
    """Such as `/docs` and `/docs/`. The target of such a redirect is no gate."""
    return _SPELLING.sub("", url.lower()) == _SPELLING.sub("", target.lower())
