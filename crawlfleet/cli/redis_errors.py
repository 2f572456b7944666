"""What a command that writes much to Redis says when Redis fails it."""

from collections.abc import Iterator
from contextlib import contextmanager

from redis.exceptions import RedisError

from crawlfleet.utils.errors import CrawlfleetError
from crawlfleet.utils.redis_client import AWAY


@contextmanager
def repeatable() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (*AWAY, RedisError) as error:
        message = f"Redis failed partway ({error}); the command is safe to run again"
        raise CrawlfleetError(message) from None
