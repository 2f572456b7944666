"""The Redis client, for one server, a Redis Cluster or Sentinels, and Lua scripts on it."""

import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar
from urllib.parse import SplitResult, urlsplit

from redis import asyncio as aioredis
from redis import exceptions
from redis.asyncio.cluster import ClusterNode
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from crawlfleet.utils.errors import CrawlfleetError, UsageError
from crawlfleet.utils.outage import Outage

Redis = aioredis.Redis | aioredis.RedisCluster
T = TypeVar("T")

# Redis cannot serve now, but may later: down, loading, failing over, or moving a slot.
AWAY = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ReadOnlyError,
    exceptions.ClusterError,
    exceptions.TryAgainError,
    exceptions.RedisClusterException,
    OSError,
)
_PASSING_REPLIES = ("BUSY", "MISCONF", "NOREPLICAS")
_DENIED = (exceptions.AuthenticationError, exceptions.NoPermissionError)
_TIMEOUTS: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 3}


class Script:
    """A Lua script, sent in full only to a server that does not have it."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._sha = hashlib.sha1(source.encode()).hexdigest()

    async def __call__(self, redis: Redis, keys: Sequence[str], args: Sequence[Any]) -> Any:
        try:
            return await redis.evalsha(self._sha, len(keys), *keys, *args)
        except exceptions.NoScriptError:
            return await redis.eval(self._source, len(keys), *keys, *args)


async def persist(call: Callable[[], Awaitable[T]], outage: Outage) -> T:
    """Repeat `call`, which must be safe to repeat, until Redis has answered it."""
    failed = False
    while True:
        try:
            result = await call()
        except (*AWAY, exceptions.ResponseError) as error:
            if not isinstance(error, AWAY) and not str(error).startswith(_PASSING_REPLIES):
                raise
            failed = True
            await outage.wait(error)
        else:
            # Another node of a Redis Cluster answering does not end this one's outage.
            if failed:
                outage.over()
            return result


@asynccontextmanager
async def connect(url: str, *, wait: bool = False) -> AsyncIterator[Redis]:
    """A client that has reached Redis. A service passes `wait`; a command fails at once."""
    place = describe(url)
    async with AsyncExitStack() as stack:
        try:
            redis = _build(url, stack)
        except (ValueError, TypeError):
            raise UsageError(
                "REDIS_URL is malformed; write redis://[user:password@]host:port/db, with any "
                "special character in the password percent-encoded"
            ) from None
        stack.push_async_callback(redis.aclose)

        async def ping() -> None:
            try:
                await redis.ping()
            except Exception as error:
                if isinstance(error, _DENIED) or isinstance(error.__cause__, _DENIED):
                    raise CrawlfleetError(
                        f"Redis at {place} refused the user name or password; check REDIS_URL"
                    ) from None
                raise

        try:
            await (persist(ping, Outage(f"Redis at {place}")) if wait else ping())
        except (*AWAY, exceptions.RedisError) as error:
            raise CrawlfleetError(
                f"cannot use Redis at {place} ({error}); start it with `crawlfleet up`, "
                "or set CRAWLFLEET_REDIS_URL"
            ) from None
        yield redis


def describe(url: str) -> str:
    """The server's place, without credentials or options."""
    return url.partition("://")[2].rpartition("@")[2].partition("?")[0]


def _build(url: str, stack: AsyncExitStack) -> Redis:
    parts = urlsplit(url)
    scheme, _, topology = parts.scheme.partition("+")
    if not topology:
        pool = aioredis.BlockingConnectionPool.from_url(
            url, max_connections=64, timeout=None, **_TIMEOUTS
        )
        return aioredis.Redis.from_pool(pool)
    # Callers repeat what failed, so that they can say so and back off.
    options = _options(parts, scheme)
    options.update(retry=Retry(NoBackoff(), 0), max_connections=4096)
    if topology == "cluster":
        nodes = [ClusterNode(*address) for address in _addresses(parts, 6379)]
        return aioredis.RedisCluster(startup_nodes=nodes, dynamic_startup_nodes=False, **options)
    service, _, db = parts.path.strip("/").partition("/")
    if not service:
        raise UsageError("REDIS_URL must name the master: redis+sentinel://host:port/NAME[/db]")
    own = {k: v for k, v in options.items() if k.startswith(("ssl", "socket"))}
    own["password"] = options.pop("sentinel_password", None)
    sentinel = aioredis.Sentinel(_addresses(parts, 26379), sentinel_kwargs=own)
    stack.push_async_callback(sentinel.aclose)
    master: Redis = sentinel.master_for(service, db=int(db or 0), **options)
    return master


def _addresses(parts: SplitResult, default_port: int) -> list[tuple[str, int]]:
    places = [urlsplit(f"//{place}") for place in parts.netloc.rpartition("@")[2].split(",")]
    return [(place.hostname or "localhost", place.port or default_port) for place in places]


def _options(parts: SplitResult, scheme: str) -> dict[str, Any]:
    """Credentials and query options, as redis-py reads them from a URL with one host."""
    userinfo = "".join(parts.netloc.rpartition("@")[:2])
    options: dict[str, Any] = dict(parse_url(f"redis://{userinfo}host?{parts.query}"))
    del options["host"]
    return _TIMEOUTS | options | {"ssl": scheme == "rediss"}
