"""Keeps the scripts and styles that many pages of a crawl share."""

import asyncio
import re
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

from crawlfleet.crawler.fetch.transport import header_values
from crawlfleet.net.client import Reply

CACHE_BYTES = 64 * 1024 * 1024
# Scripts and styles are kept for this long whatever their headers say, unless that is `no-store`.
KEEP_SECONDS = 3600
_ENTRY_BYTES = 2000
_STATUSES = (200, 301, 302, 307, 308, 404)
_MAX_AGE = re.compile(rb"(?<![\w-])max-age=(\d{1,9})")

Key = tuple[str, ...]


class ResourceCache:
    """Bounded in bytes. While a resource is being fetched, others that want it wait for that."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Key, tuple[Reply, float]] = OrderedDict()
        self._locks: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()
        self._bytes = 0

    async def get(
        self, key: Key, fetch: Callable[[], Awaitable[Reply]], *, is_static: bool
    ) -> Reply:
        """Data, which is not `is_static`, is kept only for as long as its headers allow."""
        async with self._locks.setdefault(key, asyncio.Lock()):
            if (entry := self._entries.get(key)) and time.monotonic() < entry[1]:
                self._entries.move_to_end(key)
                return entry[0]
            reply = await fetch()
            if seconds := seconds_to_keep(reply, is_static=is_static):
                self._keep(key, reply, seconds)
            return reply

    def _keep(self, key: Key, reply: Reply, seconds: float) -> None:
        if old := self._entries.pop(key, None):
            self._bytes -= _size(old[0])
        # A cookie is set once, by the reply that was really received.
        headers = [pair for pair in reply.headers if pair[0].lower() != b"set-cookie"]
        kept = Reply(reply.status, reply.reason, reply.version, headers, reply.body)
        self._entries[key] = kept, time.monotonic() + seconds
        self._bytes += _size(kept)
        while self._bytes > CACHE_BYTES:
            self._bytes -= _size(self._entries.popitem(last=False)[1][0])


def seconds_to_keep(reply: Reply, *, is_static: bool) -> int:
    control = b",".join(header_values(reply, b"cache-control")).lower()
    if reply.status not in _STATUSES or reply.truncated or b"no-store" in control:
        return 0
    if is_static:
        return KEEP_SECONDS
    varies = b"".join(header_values(reply, b"vary")).lower() not in (b"", b"accept-encoding")
    age = _MAX_AGE.search(control)
    return (
        min(int(age[1]), KEEP_SECONDS) if age and not varies and b"no-cache" not in control else 0
    )


def _size(reply: Reply) -> int:
    return len(reply.body) + sum(len(n) + len(v) for n, v in reply.headers) + _ENTRY_BYTES
