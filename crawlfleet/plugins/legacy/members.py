"""Reads the members of Scrapy Cluster's queues.

A seed is the crawl request as it was fed. Any other member is a Scrapy request, with the fields of
its seed, `url` among them, in `meta`.
"""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from crawlfleet.frontier.adoption import ForeignRequest
from crawlfleet.frontier.options import LINK_SPIDER, Crawl, Options
from crawlfleet.frontier.requests import Kind, QueuedRequest
from crawlfleet.plugins.registry import parse_json, validate
from crawlfleet.utils import jsonio
from crawlfleet.utils.errors import InvalidRequest
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.domains import site_at
from crawlfleet.web.urls import parse_seed

_CARRIED = (
    *("appid", "crawlid", "spiderid", "maxdepth", "domain_max_pages", "allowed_domains"),
    *("allow_regex", "deny_regex", "deny_extensions", "useragent", "cookie", "attrs"),
)
_BOOKKEEPING = (
    *("url", "priority", "curdepth", "expires", "ts", "retry_times"),
    *("download_timeout", "download_slot", "download_latency"),
)
_SCRAPY_FIELDS = ("callback", "errback", "headers", "body", "cookies", "cb_kwargs", "flags")
_PICKLE_STARTS = (b"\x80", b"(")
_PRIORITY_RANGE = 10**9


@dataclass(frozen=True, slots=True, eq=False)
class Origin:
    """What the members that stem from one crawl request share."""

    crawl: Crawl
    options: Options


@dataclass(frozen=True, slots=True)
class Member:
    """One entry of a Scrapy Cluster queue, read as a request and the crawl that it belongs to."""

    origin: Origin
    entry: ForeignRequest
    is_seed: bool


def read_member(data: bytes, score: float, *, obey_robots: bool) -> Member:
    """Raises InvalidRequest, which quotes no cookie or header."""
    if data.startswith(_PICKLE_STARTS):
        raise InvalidRequest(None, "it is pickled, as before Scrapy Cluster 1.2; only JSON is read")
    outer = parse_json(data)
    is_seed = "meta" not in outer
    meta = outer if is_seed else _typed(outer, "meta", dict)
    given = {name: meta.get(name) for name in _CARRIED} | {"obey_robots": obey_robots}
    origin = _read_origin(jsonio.encode(given))
    request = QueuedRequest(Kind.SEED, "", 0, _url(outer, "url"), obey_robots)
    if not is_seed:
        request = _as_link(request, outer, origin.options)
    if origin.crawl.spiderid != LINK_SPIDER:
        payload = {"dont_filter": True, "seed": True} if is_seed else _payload(outer)
        request = replace(request, kind=Kind.SPIDER, payload=payload)
    elif outer.get("method", "GET") != "GET":
        raise InvalidRequest("method", f"must be GET for a link of the spider {LINK_SPIDER}")
    unfiltered = is_seed or (request.payload or {}).get("dont_filter")
    identity = hashlib.blake2b(data, digest_size=10).hexdigest() if unfiltered else None
    priority = int(max(-_PRIORITY_RANGE, min(-score, _PRIORITY_RANGE)))
    return Member(origin, ForeignRequest(request, priority, identity), is_seed)


@lru_cache(maxsize=256)
def _read_origin(encoded: bytes) -> Origin:
    fields = jsonio.decode(encoded)
    if isinstance(fields["cookie"], dict):
        fields["cookie"] = "; ".join(f"{name}={value}" for name, value in fields["cookie"].items())
    validate(fields | {"url": "http://example.com/"})
    crawl = Crawl(fields["spiderid"] or LINK_SPIDER, fields["appid"], fields["crawlid"])
    if crawl.spiderid != LINK_SPIDER:
        # Scrapy Cluster writes 0 for a request that gave none, and leaves both to the spider.
        fields["maxdepth"] = fields["maxdepth"] or -1
        fields["deny_extensions"] = fields["deny_extensions"] or []
    return Origin(crawl, Options.from_request(fields, for_link_spider=True))


def _as_link(request: QueuedRequest, outer: Record, options: Options) -> QueuedRequest:
    meta = outer["meta"]
    link = replace(request, kind=Kind.LINK, depth=max(0, _typed(meta, "curdepth", int)))
    with suppress(InvalidRequest, LookupError, TypeError):
        link.referer = _url({"Referer": outer["headers"]["Referer"][0]}, "Referer")
    # Scrapy Cluster sends a seed's cookie to every site; here it stays on the seed's.
    if options.cookie and (home := _site(_url(meta, "url"))) != _site(link.url):
        link.home = home
    return link


def _payload(outer: Record) -> Record:
    """The Scrapy request's own fields, without what a retry added."""
    meta = outer["meta"]
    payload = {name: outer.get(name) for name in _SCRAPY_FIELDS}
    payload["meta"] = {k: v for k, v in meta.items() if k not in (*_CARRIED, *_BOOKKEEPING)}
    payload["method"] = outer.get("method") != "GET" and outer.get("method")
    payload["encoding"] = outer.get("_encoding") != "utf-8" and outer.get("_encoding")
    payload["dont_filter"] = outer.get("dont_filter") and not meta.get("retry_times")
    return {name: value for name, value in payload.items() if value}


def _typed(fields: Record, name: str, kind: type) -> Any:
    value = fields.get(name) or kind()
    if not isinstance(value, kind) or isinstance(value, bool):
        raise InvalidRequest(name, "is not of the type that Scrapy Cluster writes")
    return value


def _url(fields: Record, name: str) -> str:
    try:
        return parse_seed(_typed(fields, name, str))
    except ValueError as error:
        raise InvalidRequest(name, str(error)) from None


def _site(url: str) -> str:
    return site_at(url)
