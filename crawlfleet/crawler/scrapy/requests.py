"""A queued request as a Scrapy request, and a Scrapy request's fields as a stored payload."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, cast

from scrapy import Request, Spider
from scrapy.spiders import SitemapSpider
from scrapy.utils.httpobj import urlparse_cached

from crawlfleet.crawler.config import referer_for
from crawlfleet.crawler.job import Job
from crawlfleet.crawler.scrapy.crawl_meta import add_crawl_meta, without_crawl_meta
from crawlfleet.crawler.scrapy.handler import BARE
from crawlfleet.crawler.scrapy.other_schemes import OWN_URL
from crawlfleet.crawler.scrapy.values import NotStorable, load_value, loaded_class, store_value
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


def to_request(job: Job, spider: Spider, marks: Sequence[str] = ()) -> Request:
    """Raises NotStorable if this spider lacks something that the payload names.

    `marks` are keys of the payload that are no part of the request.
    """
    queued = job.request
    fields = _load(queued.payload, spider) if queued.payload else {}
    for mark in marks:
        fields.pop(mark, None)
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
        linked = queued.kind in (Kind.LINK, Kind.ASSET) and queued.referer
        if referer := linked and referer_for(queued.referer, queued.url):
            fields.setdefault("headers", {})["Referer"] = referer
    if not spider.settings[BARE]:
        add_crawl_meta(job, fields.setdefault("meta", {}), seed=seed)
    url = fields.pop(OWN_URL, queued.url) + fields.pop("fragment", "")
    return _of_subclass(url, fields) if "class" in fields else Request(url, **fields)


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
    if (kind := type(request)) is not Request:
        fields["class"] = f"{kind.__module__}:{kind.__qualname__}"
        if loaded_class(fields["class"]) is not kind:
            raise NotStorable(f"the class {kind.__name__} must be at the top level of a module")
        fields["attributes"] = _own_attributes(request)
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


def _own_attributes(request: Request) -> Record:
    """Those that a subclass has added, in its `__dict__` or its slots."""
    in_dict, in_slots = cast(tuple[Record | None, Record], object.__getstate__(request))
    return (in_dict or {}) | {k: v for k, v in in_slots.items() if k not in Request.__slots__}


def _of_subclass(url: str, fields: Record) -> Request:
    """The subclass's constructor has done its work once, and may need arguments that are gone."""
    kind, attributes = loaded_class(name := fields.pop("class")), fields.pop("attributes", {})
    if not kind or not issubclass(kind, Request):
        raise NotStorable(f"the request class {name} is not loaded in this crawler")
    request = kind.__new__(kind)
    Request.__init__(request, url, **fields)
    for attribute, value in attributes.items():
        object.__setattr__(request, attribute, value)
    return request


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
