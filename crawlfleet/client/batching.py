"""Turns seeds and requests into the records that are sent to the incoming topic."""

import uuid
from collections.abc import Callable

from crawlfleet.frontier.options import LINK_SPIDER
from crawlfleet.plugins.crawl import starts_spider
from crawlfleet.plugins.registry import validate
from crawlfleet.seeds.entries import Seed
from crawlfleet.utils.errors import InvalidRequest
from crawlfleet.utils.jsonio import Record, encode

SEEDS_PER_RECORD = 1000
# With these, a record of seeds also fits a topic that has Kafka's default limit of 1 MB.
URL_BYTES_PER_RECORD = 512 * 1024
HELD_CRAWLS = 1000

CrawlIds = tuple[str, str, str]


def crawl_of(record: Record) -> CrawlIds:
    """Spider, app and crawl, of a request or of an event."""
    spider = record.get("spiderid") or LINK_SPIDER
    return str(spider), str(record.get("appid")), str(record.get("crawlid"))


def is_crawl(request: Record) -> bool:
    seeded = "url" in request or "urls" in request or starts_spider(request)
    return seeded and "action" not in request


def as_entry(seed: Seed) -> str | Record:
    """The seed as an entry of `urls`."""
    extra = {name: value for name, value in (("ip", seed.ip), ("attrs", seed.attrs)) if value}
    return {"url": seed.url, **extra} if extra else seed.url


def has_plain_attrs(seed: Seed) -> bool:
    """Short text, as a table's cells are, is always valid and needs no slow check."""
    return all(isinstance(v, str) and len(v) < 1000 for v in (seed.attrs or {}).values())


def size_of(seed: Seed) -> int:
    return len(seed.url) + (len(encode(seed.attrs)) if seed.attrs else 0)


def checked(request: Record, limit: int) -> bytes:
    """The request as it will be sent. Raises InvalidRequest, also if it is above `limit` bytes."""
    validate(request)
    try:
        data = encode(request)
    except (ValueError, TypeError, OverflowError) as error:
        raise InvalidRequest(None, f"cannot be written as JSON: {error}") from None
    if len(data) > limit:
        raise InvalidRequest(None, f"{len(data)} bytes is above KAFKA_MAX_RECORD_BYTES; split it")
    return data


class Batcher:
    """Packs seeds into `urls` records, and marks a crawl's several records as one batch.

    A crawl stays open until the record that says `last`, so it cannot finish between two of them.
    Each crawl's latest record is held back until it is known whether another follows.
    """

    def __init__(self, shared: Record, send: Callable[[Record], None]) -> None:
        self._shared = shared
        self._send = send
        self._id = uuid.uuid4().hex
        self._seeds: list[str | Record] = []
        self._seed_bytes = 0
        self._held: dict[CrawlIds, Record] = {}
        self._open: set[CrawlIds] = set()

    def add_seed(self, seed: Seed) -> None:
        self._seeds.append(as_entry(seed))
        self._seed_bytes += size_of(seed)
        if len(self._seeds) == SEEDS_PER_RECORD or self._seed_bytes > URL_BYTES_PER_RECORD:
            self._pack_seeds()

    def add_request(self, request: Record) -> None:
        self._pack_seeds()
        if is_crawl(request):
            self._hold(request)
            return
        if request.get("action") == "stop":
            self._close(crawl_of(request))
        else:
            self._release(crawl_of(request))
        self._send(request)

    def finish(self) -> None:
        """Send all that is held back, and end every batch."""
        self._pack_seeds()
        for crawl in [*self._held, *self._open]:
            self._close(crawl)

    def _pack_seeds(self) -> None:
        if self._seeds:
            urls, self._seeds, self._seed_bytes = self._seeds, [], 0
            self._hold({**self._shared, "urls": urls})

    def _hold(self, request: Record) -> None:
        self._release(crawl_of(request))
        self._held[crawl_of(request)] = request
        if len(self._held) > HELD_CRAWLS:
            self._release(next(iter(self._held)))

    def _release(self, crawl: CrawlIds) -> None:
        if request := self._held.pop(crawl, None):
            self._open.add(crawl)
            self._send({**request, "batch": {"id": self._id, "last": False}})

    def _close(self, crawl: CrawlIds) -> None:
        request = self._held.pop(crawl, None)
        if crawl in self._open:
            self._open.remove(crawl)
            spiderid, appid, crawlid = crawl
            empty = {"spiderid": spiderid, "appid": appid, "crawlid": crawlid, "urls": []}
            self._send({**(request or empty), "batch": {"id": self._id, "last": True}})
        elif request:
            self._send(request)
