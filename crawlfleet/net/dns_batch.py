"""Joins a process's traffic with the shared DNS hash into few calls, and survives without it."""

import asyncio
import itertools
import logging
import time

from redis.exceptions import OutOfMemoryError, RedisError

from crawlfleet.net import dns_store
from crawlfleet.net.dns_store import BATCH, Answer, Share
from crawlfleet.utils.redis_client import AWAY, Redis

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 3.0
REST_SECONDS = 3.0


class SharedAnswers:
    """One task sends what has gathered, so at most one call is under way."""

    def __init__(self, redis: Redis | None) -> None:
        self._redis = redis
        self._claims: dict[str, asyncio.Future[Answer | None]] = {}
        self._shares: list[Share] = []
        self._sender: asyncio.Task[None] | None = None
        self._resting_until = 0.0
        self._failing = False

    async def claim(self, host: str) -> Answer | None:
        """As `dns_store.claim`, and None while Redis is away. One call at a time per host."""
        if not self._wake():
            return None
        self._claims[host] = asyncio.get_running_loop().create_future()
        return await self._claims[host]

    def share(self, host: str, answer: Answer, *, hint: bool = False) -> None:
        if self._wake():
            self._shares.append(Share(host, answer, hint))

    async def flush(self) -> None:
        if self._sender is not None:
            await self._sender

    def _wake(self) -> bool:
        if self._redis is None or time.monotonic() < self._resting_until:
            return False
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all(self._redis))
        return True

    async def _send_all(self, redis: Redis) -> None:
        try:
            while self._claims or self._shares:
                async with asyncio.timeout(PATIENCE_SECONDS):
                    await self._send_shares(redis)
                    await self._send_claims(redis)
            self._failing = False
        except (*AWAY, RedisError) as error:
            if not self._failing:
                logger.warning("Resolving without the shared DNS hash until it is back: %r", error)
            self._failing, self._resting_until = True, time.monotonic() + REST_SECONDS
        finally:
            self._shares.clear()
            for host in list(self._claims):
                self._answer(host, None)

    async def _send_shares(self, redis: Redis) -> None:
        shares, self._shares = self._shares[:BATCH], self._shares[BATCH:]
        try:
            if shares:
                await dns_store.share(redis, shares)
        except OutOfMemoryError:
            logger.debug("Redis is full: %d DNS answers are not shared", len(shares))

    async def _send_claims(self, redis: Redis) -> None:
        if hosts := list(itertools.islice(self._claims, BATCH)):
            for host, answer in zip(hosts, await dns_store.claim(redis, hosts), strict=True):
                self._answer(host, answer)

    def _answer(self, host: str, answer: Answer | None) -> None:
        future = self._claims.pop(host)
        if not future.done():
            future.set_result(answer)
