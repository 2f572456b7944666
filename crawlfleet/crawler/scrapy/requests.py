"""A queued request as a Scrapy request, and a Scrapy request's fields as a stored payload."""

import inspect
from collections.abc import Callable
from typing import Any

from scrapy import Request, Spider
from scrapy.spiders import SitemapSpider
from scrapy.utils.httpobj import urlparse_cached

from crawlfleet.crawler.config import referer_for
from crawlfleet.crawler.job import Job
from crawlfleet.crawler.scrapy.crawl_meta import add_crawl_meta, without_crawl_meta
from crawlfleet.crawler.scrapy.handler import BARE
from crawlfleet.crawler.scrapy.values import NotStorable, load_value, store_value
from crawlfleet.frontier.requests import Kind
from crawlfleet.utils.jsonio import Record

_PLAIN = ("body", "cookies", "cb_kwargs", "flags", "priority", "dont_filter")
# What one download leaves in `meta`, and which spider a request is for.
_NOT_KEPT = ("download_slot", "download_latency", "spiderid")
# What a request of the link spider is given anew each time that it is leased.
_LINK_META = (
    *("verbatim_url", "retry_times", "download_timeout"),
    *("redirect_times", "redirect_ttl", "redirect_urls", "redirect_reasons"),
)
_LINK_HEADERS = (b"Referer", b"Cookie", b"If-None-Match", b"If-Modified-Since")


def to_request(job: Job, spider: Spider) -> Request:
    """Raises NotStorable if this spider lacks something that the payload names."""
    queued = job.request
    fields = _load(queued.payload, spider) if queued.payload else {}
    if (seed := fields.pop("seed", False)) or job.config.sends_body(queued):
        fields |= {"method": job.options.method, "body": job.options.body}
        if isinstance(spider, SitemapSpider):
            fields.setdefault("callback", spider._parse_sitemap)
    if queued.kind is not Kind.SPIDER:
        # The link spider keeps these in the queued request, which needs less room than a payload.
        meta = fields.setdefault("meta", {})
        meta["verbatim_url"] = True
        if queued.attempts:
            meta["retry_times"] = queued.attempts
        if queued.via:
            meta |= {"redirect_times": len(queued.via), "redirect_urls": queued.via}
        linked = queued.kind is Kind.LINK and queued.referer
        if referer := linked and referer_for(queued.referer, queued.url):
            fields.setdefault("headers", {})["Referer"] = referer
    if not spider.settings[BARE]:
        add_crawl_meta(job, fields.setdefault("meta", {}), seed=seed)
    return Request(queued.url + fields.pop("fragment", ""), **fields)


def to_payload(request: Request, spider: Spider) -> Record:
    """Raises NotStorable. Only what differs from a plain GET is kept."""
    fields = {name: getattr(request, name) for name in _PLAIN}
    fields["meta"] = {key: value for key, value in request.meta.items() if key not in _NOT_KEPT}
    slot = request.meta.get("download_slot")
    if slot is not None and slot != urlparse_cached(request).hostname:
        fields["meta"]["download_slot"] = slot
    # A browser in a project's handler needs it, and the queue's URL has none.
    fields["fragment"] = "".join(request.url.partition("#")[1:])
    fields["method"] = request.method != "GET" and request.method
    fields["encoding"] = request.encoding != "utf-8" and request.encoding
    fields["headers"] = _as_text(dict(dict.items(request.headers)))
    for role in ("callback", "errback"):
        fields[role] = (method := getattr(request, role)) and _name_of(method, role, spider)
    return _stored(fields)


def to_link_payload(job: Job, request: Request) -> Record | None:
    """The `meta` and headers that a project's middlewares have added to a link's request."""
    meta = {k: v for k, v in request.meta.items() if k not in _NOT_KEPT and k not in _LINK_META}
    headers = {
        name: values
        for name, values in dict.items(request.headers)
        if name not in _LINK_HEADERS and values != job.config.default_headers.get(name)
    }
    return without_crawl_meta(job, _stored({"meta": meta, "headers": _as_text(headers)})) or None


def _stored(fields: Record) -> Record:
    return {name: store_value(value, name) for name, value in fields.items() if value}


def _as_text(headers: dict[bytes, list[bytes]]) -> dict[str, list[str]]:
    return {
        name.decode("latin-1"): [value.decode("latin-1") for value in values]
        for name, values in headers.items()
    }


def _load(payload: Record, spider: Spider) -> Record:
    fields: Record = load_value(payload)
    fields["headers"] = {
        name: [value.encode("latin-1") for value in values]
        for name, values in fields.get("headers", {}).items()
    }
    for role in fields.keys() & {"callback", "errback"}:
        name = fields[role]
        fields[role] = getattr(spider, name, None)
        if not callable(fields[role]):
            raise NotStorable(f"{role}: the spider {spider.name} has no method {name}")
    return fields


def _name_of(method: Callable[..., Any], role: str, spider: Spider) -> str:
    name = getattr(method, "__name__", "")
    if getattr(spider, name, None) == method:
        return name
    if inspect.ismethod(method):
        # A decorator may hide the name that the spider knows the method by.
        for name in dir(type(spider)):
            if inspect.getattr_static(spider, name, None) is method.__func__:
                return name
    raise NotStorable(f"{role} must be a method of the spider, not a lambda or another function")
