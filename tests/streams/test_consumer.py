import asyncio
import sys
import time

import pytest
from kafka import TopicPartition

from crawlfleet.streams.consumer import Membership, consume
from crawlfleet.streams.kafka_overflow import KafkaOverflow
from crawlfleet.streams.topics import ensure_topics, list_topics
from tests.support.kafka import admin, read_records, until, write

STUCK_MEMBER = """
import asyncio, sys
from crawlfleet.streams.consumer import consume
from crawlfleet.utils.settings import Settings

async def handle(records):
    print("handling", flush=True)
    await asyncio.sleep(600)

asyncio.run(consume(Settings(kafka_hosts=sys.argv[1]), sys.argv[2], sys.argv[2], handle))
"""


@pytest.fixture
def join(settings, topics, background):
    """Starts a member, and gives its task and the values that it has handled."""

    async def join():
        values, ready = [], asyncio.Event()

        async def handle(records):
            values.extend(record.value for record in records)

        task = background(consume(settings, topics.incoming, topics.incoming, handle, ready.set))
        await ready.wait()
        return task, values

    ensure_topics(settings, [topics.incoming])
    return join


async def test_a_group_starts_at_the_earliest_and_resumes_after_what_it_handled(
    settings, topics, join
):
    write(settings, topics.incoming, b"1", None, b"\xff")
    task, values = await join()
    await until(lambda: len(values) == 3)
    task.cancel()
    await asyncio.wait([task])
    write(settings, topics.incoming, b"4")
    _, later = await join()
    await until(lambda: later)
    assert (values, later) == ([b"1", b"", b"\xff"], [b"4"])


async def test_a_batch_whose_handler_fails_is_not_committed(settings, topics, join):
    async def fail(records):
        raise LookupError(records[0].offset)

    write(settings, topics.incoming, b"1")
    with pytest.raises(LookupError, match="0"):
        await consume(settings, topics.incoming, topics.incoming, fail)
    _, values = await join()
    await until(lambda: values == [b"1"])


async def test_a_killed_members_batch_goes_to_another(settings, topics, kafka_hosts, join):
    write(settings, topics.incoming, b"1")
    member = await asyncio.create_subprocess_exec(
        sys.executable, "-c", STUCK_MEMBER, kafka_hosts, topics.incoming, stdout=-1
    )
    try:
        assert await member.stdout.readline() == b"handling\n"
    finally:
        member.kill()
        await member.wait()
    _, values = await join()
    await until(lambda: values == [b"1"])


async def test_a_rebalance_that_outlasts_a_poll_is_finished_and_loses_no_commit(settings, topics):
    topic, records = topics.incoming, []
    ensure_topics(settings, [topic])
    write(settings, topic, b"1", partition=0)
    async with Membership(settings, topic, topic) as member:
        while not records:
            records = await member.next_batch()
        consumer, before = member._member._consumer, len(member.partitions)
        await asyncio.to_thread(consumer.topics)
        assert not consumer._coordinator.need_rejoin()

        assign = consumer._coordinator._perform_assignment
        consumer._coordinator._perform_assignment = lambda *a: time.sleep(2) or assign(*a)
        with admin(settings) as client:
            client.create_partitions({topic: before + 1})
        await until(lambda: consumer.topics() and consumer._coordinator.need_rejoin())
        await member.next_batch()
        consumer._coordinator._perform_assignment = assign
        member.mark_handled(records)
        for _ in range(10):
            await member.next_batch()
            if committed := consumer.committed(TopicPartition(topic, 0), timeout_ms=10_000):
                break
        assert (committed, len(member.partitions)) == (1, before + 1)


async def test_a_deleted_topic_is_created_and_read_again(settings, topics, join):
    write(settings, topics.incoming, b"1", b"2")
    _, values = await join()
    await until(lambda: len(values) == 2)
    with admin(settings) as client:
        client.delete_topics([topics.incoming])
    await asyncio.sleep(0.5)
    await until(lambda: topics.incoming in list_topics(settings))
    write(settings, topics.incoming, b"3")
    await until(lambda: values == [b"1", b"2", b"3"])


async def test_the_overflow_is_drained_in_order_and_then_deleted(settings, topics, background):
    batches = []
    async with KafkaOverflow(settings) as overflow:

        async def handle(batch):
            if batch == b"1":
                await overflow.put(b"again")
            batches.append(batch)

        await overflow.put(b"1")
        await overflow.put(b"2" * 2_000_000)
        background(overflow.drain(handle))
        await until(lambda: len(batches) == 3)
        await until(lambda: not read_records(settings, topics.overflow))
    assert batches == [b"1", b"2" * 2_000_000, b"again"]
