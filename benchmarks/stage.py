"""A whole cluster of real processes for a benchmark, on servers of its own."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from crawlfleet.local.kafka_server import KafkaServer
from crawlfleet.local.redis_server import RedisServer
from tests.support.dns_server import DnsServer
from tests.support.fleet import Fleet
from tests.support.servers import free_port


@contextmanager
def staged_fleet(crawlers: int, **settings) -> Iterator[Fleet]:
    """Both monitors and the crawlers, ready. Names under `.test` resolve to loopback."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crawlfleet-")))
        redis = RedisServer(folder / "redis", port=free_port())
        kafka = KafkaServer(folder / "kafka", port=free_port())
        for server in (redis, kafka):
            stack.callback(server.finish, 0)
            server.start()
        servers = {
            "kafka_hosts": kafka.hosts,
            "redis_url": redis.url,
            "dns_servers": stack.enter_context(DnsServer()).address,
        }
        quiet = {"log_level": "ERROR", "outbound_results": "off"}
        fleet = stack.enter_context(Fleet(folder, **servers | quiet | settings))
        fleet.start("kafka-monitor", "redis-monitor", *["crawler"] * crawlers)
        fleet.wait_for_crawlers(crawlers)
        yield fleet
