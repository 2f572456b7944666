"""Reads a Scrapy Cluster's Redis, with no command that writes or that Redis 2.8 lacks.

<spider>:<domain>:queue            zset    members, scored by minus their priority
<spider>:blacklist                 set     `<appid>||<crawlid>` of stopped and expired crawls
timeout:<spider>:<appid>:<crawlid> string  when the crawl expires
"""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from crawlfleet.frontier.adoption import ForeignCrawl
from crawlfleet.frontier.options import Crawl
from crawlfleet.utils.redis_client import Redis

_SLICE = 500


class Source:
    """Scans may yield a thing twice, and may miss one that comes or goes meanwhile."""

    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis

    async def stopped_crawls(self) -> AsyncIterator[ForeignCrawl]:
        async for key in self._keys("*:blacklist", b"set"):
            spiderid = _text(key).removesuffix(":blacklist")
            async for entry in self._redis.sscan_iter(key, count=_SLICE):
                appid, separator, crawlid = _text(entry).partition("||")
                if separator:
                    yield ForeignCrawl(Crawl(spiderid, appid, crawlid), stopped=True)

    async def expiring_crawls(self) -> AsyncIterator[ForeignCrawl]:
        """Where an id has a colon the key is ambiguous; `state_of` finds those from their ids."""
        async for key in self._keys("timeout:*", b"string"):
            _, *ids = _text(key).split(":")
            if len(ids) == 3 and (foreign := await self.state_of(Crawl(*ids))).expires:
                yield foreign

    async def state_of(self, crawl: Crawl) -> ForeignCrawl:
        spiderid, appid, crawlid = crawl.spiderid, crawl.appid, crawl.crawlid
        stopped = await self._redis.sismember(f"{spiderid}:blacklist", f"{appid}||{crawlid}")
        timeout, expires = await self._redis.get(f"timeout:{spiderid}:{appid}:{crawlid}"), None
        with suppress(TypeError, ValueError, OverflowError):
            expires = int(float(timeout)) or None
        return ForeignCrawl(crawl, bool(stopped), expires)

    async def members(self) -> AsyncIterator[tuple[str, bytes, float]]:
        """Each with its queue's name and its score."""
        async for key in self._keys("*:*:queue", b"zset"):
            async for member, score in self._redis.zscan_iter(key, count=_SLICE):
                yield _text(key), member, score

    async def _keys(self, pattern: str, kind: bytes) -> AsyncIterator[bytes]:
        async for key in self._redis.scan_iter(match=pattern, count=1000):
            if await self._redis.type(key) == kind:
                yield key


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
