# mypy: disable-error-code="import-untyped"
"""The topics' names and record keys, and creating the topics that are missing."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

from kafka import errors

from crawlfleet.streams.connection import MAX_REQUEST_BYTES, open_admin
from crawlfleet.streams.diagnosis import explained
from crawlfleet.streams.errors import KafkaUnavailable
from crawlfleet.utils.jsonio import Record, encode
from crawlfleet.utils.settings import Settings

MAX_NAME_LENGTH = 249
# Room for the key and for Kafka's own framing round a record of the largest size.
FRAMING_BYTES = 4096
# Dots are left out because Kafka takes `a.b` and `a_b` for the same topic.
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
_RESERVED = re.compile(r"|firehose|.*--[0-9a-f]{24}")


class Topics:
    """The names of the cluster's topics under one `TOPIC_PREFIX`."""

    def __init__(self, settings: Settings) -> None:
        self._prefix = settings.topic_prefix
        self.incoming = f"{self._prefix}.incoming"
        self.crawled = f"{self._prefix}.crawled_firehose"
        self.outbound = f"{self._prefix}.outbound_firehose"
        self.overflow = f"{self._prefix}.overflow"
        self.monitor_group = f"{self._prefix}.kafka-monitor"
        self.standard = (self.incoming, self.crawled, self.outbound, self.overflow)

    def crawled_for(self, appid: str) -> str:
        return f"{self._prefix}.crawled_{self._escape(appid)}"

    def outbound_for(self, appid: str) -> str:
        return f"{self._prefix}.outbound_{self._escape(appid)}"

    def is_ours(self, name: str) -> bool:
        """Whether crawlfleet would create a topic of this name when it first needs it."""
        stem, _, appid = name.removeprefix(self._prefix).partition("_")
        by_appid = name.startswith(self._prefix) and stem in (".crawled", ".outbound") and appid
        return name in self.standard or bool(by_appid)

    def _escape(self, appid: str) -> str:
        """The appid itself if it can be; else what is legal of it, `--` and a digest of it all."""
        room = MAX_NAME_LENGTH - len(f"{self._prefix}.outbound_")
        if len(appid) <= room and not _UNSAFE.search(appid) and not _RESERVED.fullmatch(appid):
            return appid
        digest = hashlib.sha256(appid.encode("utf-8", "surrogatepass")).hexdigest()
        return f"{_UNSAFE.sub('_', appid[:64])}--{digest[:24]}"


def crawl_key(record: Record) -> bytes:
    """The Kafka key that keeps one crawl's records in one partition, and so in order."""
    crawl = [record.get("spiderid") or "link", record.get("appid"), record.get("crawlid")]
    return hashlib.blake2b(encode(crawl), digest_size=8).hexdigest().encode()


def list_topics(settings: Settings) -> list[str]:
    """Every topic but Kafka's own. Blocks; raises KafkaUnavailable."""
    with explained(settings), open_admin(settings) as admin:
        return sorted(name for name in admin.list_topics() if not name.startswith("__"))


def ensure_topics(settings: Settings, names: Iterable[str] | None = None) -> None:
    """Create those of the named topics, by default the standard four, that are missing.

    One that exists is left as it is. Blocks; raises KafkaUnavailable.
    """
    wanted = set(Topics(settings).standard if names is None else names)
    with explained(settings), open_admin(settings) as admin:
        missing = sorted(wanted - set(admin.list_topics()))
        if not missing:
            return
        layouts = {name: _layout(settings, name) for name in missing}
        for result in admin.create_topics(layouts, raise_errors=False)["topics"]:
            error = errors.for_code(result["error_code"])
            if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                raise KafkaUnavailable(
                    f"Kafka will not create the topic {result['name']} "
                    f"({result['error_message'] or error.__name__}); "
                    "check KAFKA_REPLICATION and this user's rights, or create the topic yourself"
                )
        admin.wait_for_topics(missing, timeout_ms=settings.kafka_timeout_seconds * 1000)


def _layout(settings: Settings, name: str) -> dict[str, Any]:
    topics = Topics(settings)
    partitions = settings.kafka_result_partitions
    configs = {"max.message.bytes": str(settings.kafka_max_record_bytes + FRAMING_BYTES)}
    if name == topics.incoming:
        partitions = settings.kafka_incoming_partitions
    elif name == topics.overflow:
        # These records are the only copy of their requests: they can neither expire nor be cut.
        partitions = 1
        configs = {
            "max.message.bytes": str(MAX_REQUEST_BYTES),
            "retention.ms": "-1",
            "retention.bytes": "-1",
            "segment.bytes": str(2 * MAX_REQUEST_BYTES),
        }
    return {
        "num_partitions": partitions,
        "replication_factor": settings.kafka_replication or -1,
        "configs": configs,
    }
