"""robots.txt as it is stored for the whole cluster."""

import base64
import zlib

from crawlfleet.frontier import calls
from crawlfleet.frontier.reports import StoredRobots
from crawlfleet.frontier.store import Store
from crawlfleet.utils.settings import MIB, Settings


def pack_robots(body: bytes, delay: float, settings: Settings, partitions: int = 1) -> StoredRobots:
    """The `robots` of a settle report."""
    stored: StoredRobots = {
        "delay": round(delay * 1000),
        "keep": round(settings.robots_seconds * 1000),
        "room": settings.robots_mb * MIB // partitions,
    }
    if body.strip():
        stored["rules"] = base64.b64encode(zlib.compress(body)).decode()
    return stored


async def read_robots(store: Store, partition: int, origin: str) -> bytes | None:
    """None if it has expired since the lease."""
    rules = (await calls.read_robots(store, partition, origin=origin)).get("rules")
    return zlib.decompress(base64.b64decode(rules)) if rules else None
