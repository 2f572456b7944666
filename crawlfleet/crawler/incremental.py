"""Incremental crawls: conditional requests, what changed, and the revisiting of known URLs.

A page that answers 304 shows no links, so each seed remembers all links found from it, and a later
pass admits those again. That memory is the seed's *lineage*.
"""

import hashlib
import time
from dataclasses import replace

from scrapy.http import Headers

from crawlfleet.crawler.following import Follower
from crawlfleet.crawler.job import Job
from crawlfleet.frontier.memory import KnownPage, Memory
from crawlfleet.frontier.requests import Kind
from crawlfleet.utils.jsonio import Record, encode

GONE = (404, 410)
# Under other values of these, a seed leads to other links.
_SCOPE = (
    *("maxdepth", "allowed_domains", "same_site", "sitemaps"),
    *("allow_regex", "deny_regex", "deny_extensions"),
)


def name_lineage(job: Job) -> None:
    """Call before a seed leads to any other request."""
    request, plan = job.request, job.plan
    if plan.options.incremental and request.kind is Kind.SEED and not request.lineage:
        named = [plan.crawl.appid, request.url, *(getattr(plan.options, name) for name in _SCOPE)]
        request.lineage = hashlib.blake2b(encode(named), digest_size=8).hexdigest()


class Revisits:
    def __init__(self, memory: Memory, follower: Follower) -> None:
        self._memory = memory
        self._follower = follower

    async def prepare(self, job: Job) -> dict[bytes, list[bytes]]:
        """Before a page's fetch. Returns the headers that make it conditional."""
        request, plan = job.request, job.plan
        job.known = known = await self._memory.recall_page(plan.crawl.appid, request.url)
        if not known or not known.exists or known.request == request.id:
            return {}
        if plan.follows_from(request) and not self._memory.has_links(known, request.lineage):
            return {}
        if plan.sends_body(request) and plan.options.method.upper() != "GET":
            return {}
        validators = {b"If-None-Match": known.etag, b"If-Modified-Since": known.last_modified}
        return {name: [value.encode("latin-1")] for name, value in validators.items() if value}

    def compare(self, job: Job, record: Record, headers: Headers) -> KnownPage | None:
        """Mark the record. Returns what to remember, unless the reply says nothing of the page."""
        known, status, request = job.known, record["status_code"], job.request
        record["change"] = None
        if status == 304 and known:
            page = replace(known, request=request.id, change="unchanged")
            if job.plan.follows_from(request):
                page = replace(page, followed_at=time.time())
            record["content_hash"] = known.content_hash
        elif 200 <= status < 300 or status in GONE:
            exists = status not in GONE
            change = _change(known, exists, record["content_hash"], request.id)
            # The validators of a cut body would keep the whole one from ever being fetched.
            valid = Headers() if record["truncated"] else headers
            page = KnownPage(
                exists=exists,
                content_hash=record["content_hash"],
                last_changed=known.last_changed
                if known and change == "unchanged"
                else record["timestamp"],
                etag=_text(valid.get(b"Etag")),
                last_modified=_text(valid.get(b"Last-Modified")),
                followed_under=request.lineage if job.plan.follows_from(request) else "",
                followed_at=time.time(),
                request=request.id,
                change=change,
            )
        else:
            return None
        job.change = page.change
        record.update(change=page.change, last_changed=page.last_changed)
        return page

    async def remember(self, job: Job, page: KnownPage, links: list[str]) -> None:
        """After the record is in the sink. The links go first, since the page vouches for them."""
        request = job.request
        await self._memory.remember_links(request.lineage, links, request.depth + 1)
        if request.kind is Kind.LISTED:
            await self._memory.remember_links(request.lineage, [request.url], 0)
        await self._memory.remember_page(job.plan.crawl.appid, request.url, page)

    async def revisit(self, job: Job) -> None:
        """Admit the remembered links, once a seed has become a page and its own URL is seen."""
        request, options = job.request, job.plan.options
        if (
            request.kind is Kind.SEED
            and not request.visit
            and (options.maxdepth or options.sitemaps)
        ):
            async for links in self._memory.recall_links(request.lineage):
                await self._follower.follow_remembered(job, links)


def _change(known: KnownPage | None, exists: bool, content_hash: str, request: str) -> str:
    if known is None:
        return "new"
    same = known.exists == exists and (not exists or known.content_hash == content_hash)
    if same:
        return known.change if known.request == request else "unchanged"
    if not exists:
        return "gone"
    return "changed" if known.exists else "new"


def _text(value: bytes | None) -> str | None:
    return value.decode("latin-1") if value and len(value) < 1000 else None
