"""A Scrapy request's fields as the payload of a queued request, and back."""

import inspect
from collections.abc import Callable
from typing import Any

from scrapy import Request, Spider
from scrapy.spiders import SitemapSpider

from crawlfleet.crawler.spiders.values import NotStorable, load_value, store_value
from crawlfleet.frontier.options import Options
from crawlfleet.frontier.requests import QueuedRequest
from crawlfleet.utils.jsonio import Record

_PLAIN = ("body", "cookies", "cb_kwargs", "flags", "priority", "dont_filter")
# What one download leaves in `meta`, and where a request is to go.
_NOT_KEPT = ("download_slot", "download_latency", "spiderid")


def to_payload(request: Request, spider: Spider) -> Record:
    """Raises NotStorable. Only what differs from a plain GET is kept."""
    fields = {name: getattr(request, name) for name in _PLAIN}
    fields["meta"] = {key: value for key, value in request.meta.items() if key not in _NOT_KEPT}
    fields["method"] = request.method != "GET" and request.method
    fields["encoding"] = request.encoding != "utf-8" and request.encoding
    fields["headers"] = {
        name.decode("latin-1"): [value.decode("latin-1") for value in values]
        for name, values in dict.items(request.headers)
    }
    for role in ("callback", "errback"):
        fields[role] = (method := getattr(request, role)) and _name_of(method, role, spider)
    return {name: store_value(value, name) for name, value in fields.items() if value}


def to_request(queued: QueuedRequest, options: Options, spider: Spider) -> Request:
    """Raises NotStorable if this spider lacks something that the payload names."""
    fields = load_value(queued.payload or {})
    fields["headers"] = {
        name: [value.encode("latin-1") for value in values]
        for name, values in fields.get("headers", {}).items()
    }
    if fields.pop("seed", False):
        fields |= {"method": options.method, "body": options.body}
        if isinstance(spider, SitemapSpider):
            fields.setdefault("callback", "_parse_sitemap")
    for role in fields.keys() & {"callback", "errback"}:
        name = fields[role]
        fields[role] = getattr(spider, name, None)
        if not callable(fields[role]):
            raise NotStorable(f"{role}: the spider {spider.name} has no method {name}")
    return Request(queued.url, **fields)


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
