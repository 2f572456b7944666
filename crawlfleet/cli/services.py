"""The commands that each run one service, on Kafka, until SIGTERM or Ctrl-C."""

from collections.abc import Awaitable, Callable

from crawlfleet.frontier.store import Store, open_store
from crawlfleet.streams.interfaces import Overflow, Sink
from crawlfleet.streams.kafka_overflow import KafkaOverflow
from crawlfleet.streams.kafka_sink import KafkaSink
from crawlfleet.utils.config import load_settings
from crawlfleet.utils.logs import configure_logging
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import run_until_signal

# Each command imports its own service, so that a monitor does not load Scrapy.


def kafka_monitor() -> None:
    """Validate requests from the incoming topic, and put their work into Redis."""
    from crawlfleet.kafka_monitor.service import run_kafka_monitor

    _serve("kafka-monitor", run_kafka_monitor)


def redis_monitor() -> None:
    """Answer actions, reclaim leases, and announce crawls that finish or expire."""
    from crawlfleet.redis_monitor.service import run_redis_monitor

    _serve(
        "redis-monitor", lambda settings, store, sink, _: run_redis_monitor(settings, store, sink)
    )


def crawler() -> None:
    """Fetch pages from the queues in Redis, and publish them to Kafka."""
    from crawlfleet.crawler.service import run_crawler

    _serve("crawler", run_crawler)


def _serve(role: str, run: Callable[[Settings, Store, Sink, Overflow], Awaitable[None]]) -> None:
    settings = load_settings()
    configure_logging(settings, role)

    async def main() -> None:
        async with (
            open_store(settings.redis_url, service=True) as store,
            KafkaSink(settings) as sink,
            KafkaOverflow(settings) as overflow,
        ):
            await run(settings, store, sink, overflow)

    run_until_signal(main())
