"""Crawl requests."""

import ipaddress
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, ClassVar, TypeVar

from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.crawls import Position, Seeding, add_seeds
from crawlfleet.frontier.options import LINK_SPIDER, Crawl, Options
from crawlfleet.frontier.outbox import Job
from crawlfleet.frontier.requests import START_URL, Kind
from crawlfleet.frontier.runs import count_purged
from crawlfleet.plugins.base import ID, Context, Plugin, object_schema
from crawlfleet.utils.errors import InvalidRequest
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.domains import domain_pattern
from crawlfleet.web.patterns import check_pattern
from crawlfleet.web.urls import parse_seed

T = TypeVar("T")

_COUNT = {"type": "integer", "minimum": 0, "maximum": 10**12}
_TEXTS = {"type": "array", "items": {"type": "string"}}
_SECONDS = {"type": "number", "minimum": 0.1, "maximum": 10**8}
_FLAG = {"type": "boolean"}
_HEADER = {"type": "string", "maxLength": 65536}
_TOKEN = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class CrawlPlugin(Plugin):
    name = "crawl"
    handler = "ScraperHandler"
    monitors: ClassVar = {"expired": "ExpireMonitor", "finished": "FinishMonitor"}
    schema = object_schema(
        ["appid", "crawlid"],
        {
            "appid": ID,
            "crawlid": ID,
            "spiderid": ID,
            "url": {"type": "string"},
            "urls": {"type": "array"},
            "ip": {"type": "string"},
            "priority": {"type": "integer", "minimum": 1, "maximum": 100},
            "maxdepth": {"type": "integer", "minimum": -1},
            "allowed_domains": _TEXTS,
            "same_site": _FLAG,
            "allow_regex": _TEXTS,
            "deny_regex": _TEXTS,
            "deny_extensions": _TEXTS,
            "domain_max_pages": _COUNT,
            "max_pages": _COUNT,
            "expires": {"type": "integer"},
            "useragent": _HEADER,
            "cookie": _HEADER,
            "attrs": {"type": "object"},
            "method": {"type": "string", "maxLength": 32},
            "body": {"type": "string"},
            "headers": {
                "type": "object",
                "maxProperties": 100,
                "additionalProperties": _HEADER | {"type": ["string", "array"], "items": _HEADER},
            },
            "obey_robots": _FLAG,
            "verify_tls": _FLAG,
            "trap_defence": _FLAG,
            "sitemaps": _FLAG,
            "order": {"enum": ["breadth", "importance", None]},
            "incremental": _FLAG,
            "recrawl": object_schema(
                ["min_seconds", "max_seconds"], {"min_seconds": _SECONDS, "max_seconds": _SECONDS}
            ),
            "start": _FLAG,
            "batch": object_schema(["id", "last"], {"id": ID, "last": _FLAG}),
        },
    )

    def claims(self, fields: Record) -> bool:
        return True

    def check(self, fields: Record) -> None:
        if fields.get("url") is not None and fields.get("urls") is not None:
            raise InvalidRequest("urls", "cannot stand beside url; give one of them")
        _check_spider(fields)
        if fields.get("url") is None and not any(map(fields.get, ("urls", "batch", "start"))):
            if fields.get("urls") == []:
                raise InvalidRequest("urls", "must have at least one URL")
            raise InvalidRequest("url", "is required, unless there is urls")
        _seeds(fields)
        for name, check in _LIST_CHECKS.items():
            for index, value in enumerate(fields.get(name) or ()):
                _read(f"{name}.{index}", check, value)
        _check_headers(fields)
        if (recrawl := fields.get("recrawl")) and recrawl["max_seconds"] < recrawl["min_seconds"]:
            raise InvalidRequest("recrawl.max_seconds", "must be at least min_seconds")

    async def handle(
        self, fields: Record, position: Position, context: Context, admission: Admission
    ) -> None:
        expires, max_pages = fields.get("expires"), fields.get("max_pages")
        crawl = Crawl(fields.get("spiderid") or LINK_SPIDER, fields["appid"], fields["crawlid"])
        seeding = Seeding(
            crawl,
            _options(fields, crawl),
            _seeds(fields),
            priority=int(fields.get("priority") or 1),
            max_pages=max_pages and int(max_pages),
            expires=expires and int(expires),
            batch=fields.get("batch"),
        )
        if fields.get("start"):
            seeding = replace(seeding, kind=Kind.START, seeds=[(START_URL, "")])
        elif crawl.spiderid != LINK_SPIDER:
            seeding = replace(
                seeding, kind=Kind.SPIDER, payload={"dont_filter": True, "seed": True}
            )
        await add_seeds(context.store, admission, seeding, position)

    async def respond(self, job: Job, context: Context) -> Record:
        event: Record = job.content["fields"]
        if job.ended_run:
            return event | {"total_expired": await count_purged(context.store, job.ended_run)}
        return event


# A record's seeds are read twice: to check them, and to admit them.
_parse_seed = lru_cache(maxsize=1024)(parse_seed)
_LIST_CHECKS: dict[str, Callable[[str], object]] = {
    "allowed_domains": domain_pattern,
    "allow_regex": check_pattern,
    "deny_regex": check_pattern,
}


def _options(fields: Record, crawl: Crawl) -> Options:
    given = {name: value for name, value in fields.items() if value is not None}
    if crawl.spiderid != LINK_SPIDER:
        # A user's spider chooses its own links, unless the request narrows them.
        given = {"maxdepth": -1, "deny_extensions": []} | given
    return Options.from_record(given | ({"incremental": True} if "recrawl" in given else {}))


def _check_spider(fields: Record) -> None:
    if fields.get("spiderid") in (None, LINK_SPIDER):
        if fields.get("start"):
            raise InvalidRequest("start", "needs the spiderid of a spider with start requests")
        return
    for name in ("incremental", "recrawl", "sitemaps"):
        if fields.get(name):
            raise InvalidRequest(name, f"works only with the spider {LINK_SPIDER}")
    if fields.get("start") and (fields.get("url") is not None or fields.get("urls")):
        raise InvalidRequest("start", "cannot stand beside url or urls; send two requests")


def _seeds(fields: Record) -> list[tuple[str, str]]:
    """Each seed's URL and address. The request's own `ip` is for those that have none."""
    shared = _read("ip", _address, fields.get("ip"))
    if fields.get("url") is not None:
        return [(_read("url", _parse_seed, fields["url"]), shared)]
    seeds = []
    for index, entry in enumerate(fields.get("urls") or ()):
        url, ip = entry, None
        if isinstance(entry, dict) and entry.keys() <= {"url", "ip"}:
            url, ip = entry.get("url"), entry.get("ip")
        if not isinstance(url, str):
            raise InvalidRequest(f"urls.{index}", "must be a URL, or an object with url and ip")
        address = _read(f"urls.{index}.ip", _address, ip) if ip else shared
        seeds.append((_read(f"urls.{index}", _parse_seed, url), address))
    return seeds


def _address(text: object) -> str:
    if not text:
        return ""
    if not isinstance(text, str) or "%" in text:
        raise ValueError("must be an IPv4 or IPv6 address")
    return str(ipaddress.ip_address(text.strip().strip("[]")[:100]))


def _read(field: str, parse: Callable[[Any], T], value: object) -> T:
    try:
        return parse(value)
    except ValueError as error:
        raise InvalidRequest(field, str(error)) from None


def _check_headers(fields: Record) -> None:
    if fields.get("method") is not None and not _TOKEN.fullmatch(fields["method"]):
        raise InvalidRequest("method", "must be an HTTP method, such as GET or POST")
    values = {name: fields.get(name) or "" for name in ("useragent", "cookie")}
    for name, value in (fields.get("headers") or {}).items():
        if not _TOKEN.fullmatch(name):
            raise InvalidRequest("headers", "has a key that is not a header's name")
        values[f"headers.{name}"] = "".join(value)
    for field, value in values.items():
        if _CONTROL.search(value):
            raise InvalidRequest(field, "must not hold a line break or another control character")
