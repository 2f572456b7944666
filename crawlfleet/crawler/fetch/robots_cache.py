"""The robots.txt files that one crawler has parsed."""

import asyncio
from collections import OrderedDict
from dataclasses import dataclass

from crawlfleet.frontier.leases import Lease
from crawlfleet.frontier.robots import read_robots
from crawlfleet.frontier.store import Store
from crawlfleet.web.robots import Robots
from crawlfleet.web.urls import origin_of

# In bytes of robots.txt; each file also counts for a kilobyte.
CACHE_BYTES = 4_000_000
_ENTRY_BYTES = 1000
_PARSED_IN_LOOP_BYTES = 16 * 1024
NO_RULES = Robots(b"", "http://localhost/robots.txt")


@dataclass(slots=True)
class _Entry:
    """A parsed file, and the version under which the frontier has it."""

    body: bytes
    rules: Robots
    version: int | None = None


class RobotsCache:
    """By origin, least recently used first out. A file is parsed again only if it has changed."""

    def __init__(self) -> None:
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._bytes = 0
        self._parsing = asyncio.Lock()

    def get(self, origin: str, version: int) -> Robots | None:
        entry = self._entries.get(origin)
        if entry is None or entry.version != version:
            return None
        self._entries.move_to_end(origin)
        return entry.rules

    async def parse(self, origin: str, body: bytes, version: int | None = None) -> Robots:
        """`version` is None for a file that the frontier has yet to store."""
        url = origin + "/robots.txt"
        if len(body) <= _PARSED_IN_LOOP_BYTES:
            entry = self._find(origin, body) or self._add(origin, body, Robots(body, url))
        else:
            # The leases of one origin come together, and must not each parse it.
            async with self._parsing:
                entry = self._find(origin, body) or self._add(
                    origin, body, await asyncio.to_thread(Robots, body, url)
                )
        entry.version = version
        return entry.rules

    def _find(self, origin: str, body: bytes) -> _Entry | None:
        entry = self._entries.get(origin)
        return entry if entry and entry.body == body else None

    def _add(self, origin: str, body: bytes, rules: Robots) -> _Entry:
        if old := self._entries.pop(origin, None):
            self._bytes -= len(old.body) + _ENTRY_BYTES
        self._entries[origin] = entry = _Entry(body, rules)
        self._bytes += len(body) + _ENTRY_BYTES
        while self._bytes > CACHE_BYTES:
            self._bytes -= len(self._entries.popitem(last=False)[1].body) + _ENTRY_BYTES
        return entry


class StoredRules:
    """Gives the rules that any crawler has fetched for a lease's origin."""

    def __init__(self, store: Store) -> None:
        self.cache = RobotsCache()
        self._store = store

    async def rules_for(self, lease: Lease) -> Robots | None:
        """None if they have expired since the lease."""
        if (version := lease.robots_version) is None:
            return NO_RULES
        origin = origin_of(lease.request.url)
        if rules := self.cache.get(origin, version):
            return rules
        body = await read_robots(self._store, lease.permit.partition, origin)
        return None if body is None else await self.cache.parse(origin, body, version)
