import asyncio
import base64
import random

import pytest

from crawlfleet.streams import producer
from crawlfleet.streams.kafka_sink import KafkaSink
from tests.support.kafka import admin, read, read_records

SUMMARY = {"appid": "my.app", "crawlid": "c", "url": "http://a.test/", "truncated": False}
PAGE = SUMMARY | {"body": "é", "raw_body": "6Q==", "links": [], "response_headers": {}}


@pytest.mark.parametrize(("mode", "sent"), [("summary", [SUMMARY]), ("full", [PAGE]), ("off", [])])
async def test_a_page_goes_to_crawled_and_by_setting_to_outbound(settings, topics, mode, sent):
    async with KafkaSink(settings.model_copy(update={"outbound_results": mode})) as sink:
        await sink.page(PAGE)
        await sink.event({"action": "finished"})
    outbound = read(settings, topics.outbound)
    assert read(settings, topics.crawled) == [PAGE]
    assert {type(record.pop("server_time")) for record in outbound} == {int}
    assert outbound == [*(r | {"action": "crawled"} for r in sent), {"action": "finished"}]


async def test_appid_topics_get_a_copy(settings, topics):
    async with KafkaSink(settings.model_copy(update={"appid_topics": True})) as sink:
        await sink.page(PAGE)
        await sink.event({"action": "rejected", "appid": None})
    assert read(settings, topics.crawled_for("my.app")) == [PAGE]
    assert [r["action"] for r in read(settings, topics.outbound_for("my.app"))] == ["crawled"]


async def test_pages_arrive_once_and_in_order_through_a_full_buffer(settings, topics, monkeypatch):
    monkeypatch.setattr(producer, "BUFFER_BYTES", 5000)
    async with KafkaSink(settings) as sink:
        await asyncio.gather(*(sink.page(PAGE | {"n": n}) for n in range(300)))
    assert [page["n"] for page in read(settings, topics.crawled)] == list(range(300))


async def test_large_pages_arrive_whole(settings, topics):
    bodies = [random.Random(1).randbytes(1_000_000).hex(), "\0" * 300_000]
    async with KafkaSink(settings) as sink:
        for body in bodies:
            await sink.page(PAGE | {"body": body})
    assert read(settings, topics.crawled) == [PAGE | {"body": body} for body in bodies]


async def test_a_record_above_our_limit_is_truncated(settings, topics):
    async with KafkaSink(settings.model_copy(update={"kafka_max_record_bytes": 9000})) as sink:
        await sink.page(PAGE | {"body": "x" * 99_000})
        await sink.event({"action": "failed", "error": {"message": "x" * 99_000}})
    for topic in (topics.crawled, topics.outbound):
        assert 8000 < len(read_records(settings, topic)[-1].value) <= 9000
        assert read(settings, topic)[-1]["truncated"]


async def test_a_record_above_the_topics_limit_is_truncated_alone(settings, topics, caplog):
    with admin(settings) as client:
        small = {topics.crawled: {"configs": {"max.message.bytes": "50000"}}}
        client.create_topics(small, wait_for_metadata=True)
    raw = random.Random(1).randbytes(200_000)
    sizes = [9000] * 10 + [len(raw)] + [9000] * 10
    async with KafkaSink(settings) as sink:
        pages = [PAGE | {"body": base64.b64encode(raw[:size]).decode()} for size in sizes]
        await asyncio.gather(*map(sink.page, pages))
    stored = read(settings, topics.crawled)
    (cut,) = (page for page in stored if page["truncated"])
    assert len(stored) == len(sizes)
    assert cut["body"] and raw.startswith(base64.b64decode(cut["body"], validate=True))
    assert caplog.text.count("max.message.bytes") == 1


async def test_a_deleted_topic_is_created_again(settings, topics):
    async with KafkaSink(settings.model_copy(update={"kafka_timeout_seconds": 2})) as sink:
        await sink.page(PAGE)
        with admin(settings) as client:
            client.delete_topics([topics.crawled])
            while topics.crawled in client.list_topics():
                await asyncio.sleep(0.05)
        await asyncio.sleep(0.5)
        await sink.page(PAGE | {"n": 2})
    assert read(settings, topics.crawled) == [PAGE | {"n": 2}]
