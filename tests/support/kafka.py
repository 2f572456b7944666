"""Reads and writes a real broker's topics with the plain client, apart from the code under test."""

import asyncio
import json
import time

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition


def admin(settings) -> KafkaAdminClient:
    return KafkaAdminClient(bootstrap_servers=list(settings.kafka_hosts))


def write(settings, topic, *values, partition=None) -> None:
    """Each value is bytes, None, or something to write as JSON."""
    hosts = list(settings.kafka_hosts)
    with KafkaProducer(bootstrap_servers=hosts, enable_idempotence=False) as producer:
        for value in values:
            data = value if isinstance(value, bytes | None) else json.dumps(value).encode()
            producer.send(topic, data, key=b"k", partition=partition).get(30)


def read_records(settings, topic) -> list:
    """All that the topic holds now."""
    hosts = list(settings.kafka_hosts)
    with KafkaConsumer(
        bootstrap_servers=hosts, auto_offset_reset="earliest", fetch_max_wait_ms=20
    ) as consumer:
        partitions = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
        if not partitions:
            return []
        consumer.assign(partitions)
        ends = consumer.end_offsets(partitions)
        records = []
        while any(consumer.position(p, 30_000) < end for p, end in ends.items()):
            records += [record for batch in consumer.poll(200).values() for record in batch]
        return records


def read(settings, topic) -> list:
    return [json.loads(record.value) for record in read_records(settings, topic)]


async def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.02)
