"""Admits the requests that a user's spider, or one of its middlewares, has made."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import replace

from scrapy import Request, Spider

from crawlfleet.crawler.scrapy.crawl_meta import inherit_crawl_meta
from crawlfleet.crawler.scrapy.duplicates import DuplicateFilter
from crawlfleet.crawler.scrapy.job_state import JobState
from crawlfleet.crawler.scrapy.order import priority_of
from crawlfleet.crawler.scrapy.other_schemes import OWN_URL, stand_in_url
from crawlfleet.crawler.scrapy.payloads import Payloads
from crawlfleet.crawler.scrapy.proxies import forget_environment_proxy
from crawlfleet.crawler.scrapy.values import NotStorable
from crawlfleet.frontier.admission import AdmissionOptions, Item, Verdict
from crawlfleet.frontier.crawls import Position, Seeding, SeedUrl, add_seeds
from crawlfleet.frontier.options import LINK_SPIDER
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.domains import site_at
from crawlfleet.web.urls import MAX_URL_LENGTH, resolve


async def admit_children(state: JobState, spider: Spider) -> Counter[str]:
    """Empties `state.children`, and returns the skips."""
    job, admission = state.job, state.runtime.admission
    children, state.children = state.children, []
    state.batches_admitted = batch = state.batches_admitted + 1
    groups: defaultdict[tuple[int, bool], list[tuple[Request, Item]]] = defaultdict(list)
    skips: Counter[str] = Counter()
    for index, child in enumerate(children):
        web_url = resolve(child.url)
        url = web_url or stand_in_url(state, child, spider)
        if url is None or len(url) > MAX_URL_LENGTH:
            skips["unsupported_url"] += 1
            continue
        if option := _refusal(state, url):
            skips[option] += 1
            continue
        if state.request is not None:
            inherit_crawl_meta(state.request, child)
        forget_environment_proxy(child)
        try:
            payload = Payloads.of(spider).make(job, child)
        except NotStorable as error:
            state.problems.append(f"the request for {url}: {error}")
            continue
        queued, priority = _queued(state, child, url, payload), priority_of(state, child, spider)
        if not web_url:
            payload[OWN_URL], queued.needs_robots = child.url.partition("#")[0], False
        if (target := str(child.meta.get("spiderid") or spider.name)) != spider.name:
            if state.runtime.only_spider:
                state.problems.append(f"meta['spiderid'] is {target}, and `crawl` runs one spider")
                continue
            await _hand_over(
                state,
                target,
                queued,
                Position(f"{job.request.id}/{batch}", index, 0, job.request.id),
            )
        elif state.request is None and state.runtime.follows_links and _is_plain(payload):
            # A link spider's start URL is a seed, which no link to it makes a second page of.
            queued = replace(queued, kind=Kind.SEED, payload=None)
            groups[priority, child.dont_filter].append((child, admission.item(queued)))
        elif identity := DuplicateFilter.of(spider).identify(child, payload):
            queued.seen_as = identity.seen_as
            groups[priority, identity.bypass].append((child, admission.item(queued)))
        else:
            DuplicateFilter.of(spider).report(child)
    for (priority, bypass), group in groups.items():
        items = [item for _, item in group]
        # A page that is fetched again after a crash may have changed, and so may its requests.
        content = repr((batch, priority, [item[2] for item in items])).encode()
        token = job.request.id + hashlib.blake2b(content, digest_size=6).hexdigest()
        options = AdmissionOptions(
            job.request.run,
            priority,
            job.options.domain_max_pages,
            bypass,
            follows=state.request is not None,
            token=token if bypass else None,
        )
        for (child, _), verdict in zip(group, await admission.admit(options, items), strict=True):
            if verdict == Verdict.SEEN:
                DuplicateFilter.of(spider).report(child)
    return skips


def _is_plain(payload: Record) -> bool:
    own_meta = payload.get("meta", {}).keys() - {"is_start_request", "depth"}
    return payload.keys() <= {"dont_filter", "meta", "fragment"} and not own_meta


def _refusal(state: JobState, url: str) -> str | None:
    job = state.job
    if state.request is None:
        return None
    if not job.config.follows_from(job.request):
        return "maxdepth"
    return job.config.refusal(url, site_at(job.request.url))


def _queued(state: JobState, child: Request, url: str, payload: Record) -> QueuedRequest:
    """Start requests are level with seeds."""
    job = state.job
    queued = replace(job.child(Kind.SPIDER, url, job.request.depth + 1), payload=payload)
    if child.meta.get("dont_obey_robotstxt"):
        queued.needs_robots = False
    return replace(queued, depth=0, home="", referer="") if state.request is None else queued


async def _hand_over(
    state: JobState, spiderid: str, queued: QueuedRequest, position: Position
) -> None:
    """The request becomes a seed of the other spider's crawl of the same appid and crawlid."""
    config, runtime = state.job.config, state.runtime
    options = replace(config.options, method="GET", body=None, spider_args=None, own_spider=False)
    if not config.is_at_home(queued, queued.url):
        options = replace(options, cookie=None, headers=None)
    if config.lacks_tls(queued, queued.url):
        options = replace(options, cookies=None, login=None)
    seeding = Seeding(
        replace(config.crawl, spiderid=spiderid),
        options,
        [SeedUrl(queued.url, queued.ip, queued.attrs)],
        depth=queued.depth,
    )
    if spiderid == LINK_SPIDER:
        seeding = replace(seeding, options=replace(options, maxdepth=0))
    else:
        seeding = replace(seeding, kind=Kind.SPIDER, payload=queued.payload)
    await add_seeds(runtime.store, runtime.admission, seeding, position)
