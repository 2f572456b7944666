"""The crawl request's fields in `meta`, where spiders written for Scrapy Cluster read them.

They are added each time that a request is leased, so that no queue holds a copy for each request.
"""

from copy import deepcopy

from scrapy import Request

from crawlfleet.crawler.job import Job
from crawlfleet.frontier.requests import Kind
from crawlfleet.utils.jsonio import Record

_OPTIONS = (
    *("allowed_domains", "allow_regex", "deny_regex", "deny_extensions"),
    *("domain_max_pages", "maxdepth", "useragent", "cookie"),
)
# A spider may change these, and they pass from a request to those that its callback makes.
_INHERITED = ("curdepth", "expires")


def add_crawl_meta(job: Job, meta: Record, *, seed: bool) -> None:
    if seed:
        meta.setdefault("curdepth", job.request.depth)
    for name, value in _fields(job, meta).items():
        # The spider may change a list or a dict, which the crawl's other requests share.
        meta.setdefault(name, deepcopy(value) if isinstance(value, list | dict) else value)
    if "curdepth" in meta:
        meta.setdefault("priority", job.lease.priority)


def inherit_crawl_meta(parent: Request, child: Request) -> None:
    if "curdepth" in parent.meta:
        for name in _INHERITED:
            child.meta.setdefault(name, parent.meta.get(name))


def without_crawl_meta(job: Job, payload: Record) -> Record:
    """The payload of a request that `job` led to, less what the next lease will add again."""
    meta = payload.get("meta", {})
    fields = _fields(job, meta)
    own = {name: v for name, v in meta.items() if name not in fields or fields[name] != v}
    return {name: value for name, value in (payload | {"meta": own}).items() if value}


def _fields(job: Job, meta: Record) -> Record:
    """What descends from a fed URL, and so has `curdepth`, gets every field.

    What descends from `start()` gets only the ids and `attrs`: a spider that was written for plain
    Scrapy may use a name such as `url` or `cookie` for something else.
    """
    options, ids = job.options, job.config.crawl.ids
    fields = ids | {"attrs": job.attrs, "url": job.request.url, "expires": 0, "retry_times": 0}
    if job.request.kind is not Kind.SPIDER:
        # The link spider's depth and priority are the frontier's alone.
        fields |= {"curdepth": job.request.depth, "priority": job.lease.priority}
    elif "curdepth" not in meta:
        return ids | ({"attrs": job.attrs} if job.attrs else {})
    if options.implied:
        # Scrapy Cluster's defaults are those of the link spider.
        options = options.for_link_spider()
    return fields | {name: getattr(options, name) for name in _OPTIONS}
