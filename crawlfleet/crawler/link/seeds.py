"""Completes a seed of the link spider when it is leased."""

import hashlib
from dataclasses import replace

from crawlfleet.crawler.job import Job
from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.requests import Kind
from crawlfleet.utils.jsonio import encode

# Under other values of these options, a seed leads to other links. Stored lineages are named
# after them in this order.
_SCOPE = (
    *("maxdepth", "allowed_domains", "same_site", "sitemaps"),
    *("allow_regex", "deny_regex", "deny_extensions"),
)


async def prepare_seed(job: Job, admission: Admission) -> Job:
    """Any job that is no seed is returned as it is."""
    request = job.request
    if request.kind is Kind.SPIDER and request.payload and request.payload.get("seed"):
        # The Kafka monitor cannot know that a spider with a name of its own is a link spider.
        job = job.with_request(request := replace(request, kind=Kind.SEED, payload=None))
        await admission.mark_seen(request.run, request.url)
    if job.options.incremental and request.kind is Kind.SEED and not request.lineage:
        scope = [getattr(job.options, name) for name in _SCOPE]
        scope += ["render"] * job.options.renders
        digest = hashlib.blake2b(
            encode([job.config.crawl.appid, request.url, *scope]), digest_size=8
        )
        job = job.with_request(replace(request, lineage=digest.hexdigest()))
    return job
