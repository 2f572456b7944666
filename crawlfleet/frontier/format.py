"""What is checked of a Redis before it is used."""

import logging
from typing import Any

from redis.asyncio import RedisCluster
from redis.exceptions import NoPermissionError

from crawlfleet.utils import jsonio
from crawlfleet.utils.errors import CrawlfleetError
from crawlfleet.utils.redis_client import Redis, Script

logger = logging.getLogger(__name__)

FORMAT_KEY = "cf/format"
FORMAT_VERSION = 1
_MARK = Script("#!lua flags=allow-oom\nreturn redis.call('SET', KEYS[1], ARGV[1], 'NX')")


async def check_format(redis: Redis, tags: list[str]) -> None:
    """Mark an unused Redis as ours; refuse one that holds what this release cannot read."""
    await _check_server(redis)
    ours = {"version": FORMAT_VERSION, "partitions": len(tags)}
    stored = await redis.get(tags[0] + FORMAT_KEY)
    if stored is None:
        await _refuse_legacy_queues(redis)
    elif (found := jsonio.decode(stored))["version"] > FORMAT_VERSION:
        raise CrawlfleetError(
            f"Redis holds crawlfleet data of format {found['version']}, and this release reads "
            f"format {FORMAT_VERSION}; upgrade crawlfleet, or set REDIS_URL to another database"
        )
    elif found["partitions"] != len(tags):
        raise CrawlfleetError(
            f"Redis holds crawlfleet data in {found['partitions']} partitions, not {len(tags)}; "
            "set REDIS_URL to the kind of Redis that wrote it, or to another database"
        )
    for tag in tags:
        await _MARK(redis, [tag + FORMAT_KEY], [jsonio.encode(ours)])


async def warn_of_data_loss(redis: Redis) -> None:
    for info in await _infos(redis):
        if not info.get("aof_enabled"):
            logger.warning(
                "Redis has no append-only file, so a restart loses requests: set appendonly yes"
            )
            break
    for info in await _infos(redis):
        if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
            logger.warning(
                "Redis evicts keys when it is full, which loses requests: "
                "set maxmemory-policy noeviction"
            )
            break


async def _check_server(redis: Redis) -> None:
    for info in await _infos(redis):
        version = str(info.get("redis_version", "7"))
        if int(version.partition(".")[0]) < 7:
            raise CrawlfleetError(f"Redis {version} is too old; crawlfleet needs 7.0 or later")
        if info.get("cluster_enabled") and not isinstance(redis, RedisCluster):
            raise CrawlfleetError("this is a Redis Cluster; start REDIS_URL with redis+cluster://")


async def _infos(redis: Redis) -> list[dict[str, Any]]:
    """INFO of each primary; none where an ACL forbids it."""
    try:
        if isinstance(redis, RedisCluster):
            return [await redis.info(target_nodes=node) for node in redis.get_primaries()]
        return [await redis.info()]
    except NoPermissionError:
        return []


async def _refuse_legacy_queues(redis: Redis) -> None:
    """The only scan of the keyspace, made once in a database's life."""
    async for key in redis.scan_iter(match="*:*:queue", count=1000, _type="zset"):
        # Scrapy Cluster's members are JSON objects or pickles; ours start with a hex digit.
        head: Any = await redis.zrange(key, 0, 0)
        if head and not head[0][:1].isalnum():
            raise CrawlfleetError(
                f"Redis holds Scrapy Cluster's queues, such as {key.decode(errors='replace')}; "
                "set REDIS_URL to an empty database, and copy them there with "
                "`crawlfleet import-legacy`"
            )
