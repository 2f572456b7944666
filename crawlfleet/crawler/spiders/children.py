"""Admits the requests that a user's spider, or one of its middlewares, has made."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import replace

from scrapy import Request, Spider

from crawlfleet.crawler.following import LEVEL_STEP
from crawlfleet.crawler.job import Again, Failed, Outcome, child_of
from crawlfleet.crawler.redirects import admit_hop, hop_to, out_of_scope
from crawlfleet.crawler.spiders.payloads import to_payload
from crawlfleet.crawler.spiders.values import NotStorable
from crawlfleet.crawler.spiders.visit import Visit
from crawlfleet.frontier.admission import AdmissionOptions, Item
from crawlfleet.frontier.crawls import Position, Seeding, add_seeds
from crawlfleet.frontier.options import LINK_SPIDER
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.domains import site_at
from crawlfleet.web.urls import MAX_URL_LENGTH, resolve

_PRIORITY_RANGE = 10**9


async def admit_children(visit: Visit, spider: Spider) -> Counter[str]:
    """Empties `visit.children`, and returns the skips."""
    job, admission = visit.job, visit.runtime.admission
    children, visit.children = visit.children, []
    visit.admissions = batch = visit.admissions + 1
    groups: defaultdict[tuple[int, bool], list[Item]] = defaultdict(list)
    skips: Counter[str] = Counter()
    for index, child in enumerate(children):
        url = resolve(child.url)
        if url is None or len(url) > MAX_URL_LENGTH:
            skips["unsupported_url"] += 1
            continue
        if option := _refusal(visit, url):
            skips[option] += 1
            continue
        try:
            payload = to_payload(child, spider)
        except NotStorable as error:
            visit.problems.append(f"the request for {url}: {error}")
            continue
        queued, priority = _placed(visit, child, url, payload)
        if (target := str(child.meta.get("spiderid") or spider.name)) != spider.name:
            if visit.runtime.alone:
                visit.problems.append(f"meta['spiderid'] is {target}, and `crawl` runs one spider")
                continue
            await _hand_over(
                visit,
                target,
                queued,
                Position(f"{job.request.id}/{batch}", index, 0, job.request.id),
            )
        else:
            groups[priority, child.dont_filter].append(admission.item(queued))
    for (priority, bypass), items in groups.items():
        # A page that is fetched again after a crash may have changed, and so may its requests.
        content = repr((batch, priority, [item[2] for item in items])).encode()
        token = job.request.id + hashlib.blake2b(content, digest_size=6).hexdigest()
        terms = AdmissionOptions(
            job.request.run,
            priority,
            job.plan.options.domain_max_pages,
            bypass,
            follows=visit.request is not None,
            token=token if bypass else None,
        )
        await admission.admit(terms, items)
    return skips


async def admit_successor(visit: Visit, spider: Spider, successor: Request) -> Outcome:
    """A downloader middleware has put `successor` in the request's place: a retry or a redirect."""
    job, admission, request = visit.job, visit.runtime.admission, visit.job.request
    url, payload = resolve(successor.url), to_payload(successor, spider)
    if url is None:
        return Failed("out_of_scope", "a redirect leads to a URL that is not http or https")
    assert visit.request is not None
    if url == request.url and successor.meta.get("retry_times") != visit.request.meta.get(
        "retry_times"
    ):
        changed = replace(request, payload=payload, attempts=request.attempts + 1)
        return Again(job.retry_delay(visit.runtime.settings), changed)
    if refused := out_of_scope(job, url):
        return refused
    hop = replace(hop_to(job, url), payload=payload)
    return await admit_hop(job, hop, admission, bypass=successor.dont_filter)


def _refusal(visit: Visit, url: str) -> str | None:
    job = visit.job
    if visit.request is None:
        return None
    if not job.plan.follows_from(job.request):
        return "maxdepth"
    return job.plan.refusal(url, site_at(job.request.url))


def _placed(visit: Visit, child: Request, url: str, payload: Record) -> tuple[QueuedRequest, int]:
    """The queued request and its priority. Start requests are level with seeds."""
    job = visit.job
    queued = replace(child_of(job, Kind.SPIDER, url, job.request.depth + 1), payload=payload)
    priority = job.lease.priority + child.priority
    if visit.request is None:
        queued = replace(queued, depth=0, home="")
    else:
        priority -= visit.request.priority + LEVEL_STEP
    return queued, max(-_PRIORITY_RANGE, min(priority, _PRIORITY_RANGE))


async def _hand_over(
    visit: Visit, spiderid: str, queued: QueuedRequest, position: Position
) -> None:
    """The request becomes a seed of the other spider's crawl of the same appid and crawlid."""
    plan, runtime = visit.job.plan, visit.runtime
    options = replace(plan.options, method="GET", body=None)
    if queued.home:
        options = replace(options, cookie=None, headers=None)
    seeding = Seeding(
        replace(plan.crawl, spiderid=spiderid),
        options,
        [(queued.url, queued.ip)],
        depth=queued.depth,
    )
    if spiderid == LINK_SPIDER:
        seeding = replace(seeding, options=replace(options, maxdepth=0))
    else:
        seeding = replace(seeding, kind=Kind.SPIDER, payload=queued.payload)
    await add_seeds(runtime.store, runtime.admission, seeding, position)
