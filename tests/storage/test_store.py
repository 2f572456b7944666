import asyncio
import gzip
import json
import os
import sys

import pytest
from kafka import TopicPartition

from crawlfleet.cli.store import store
from crawlfleet.storage.destination import Destination
from crawlfleet.storage.drafts import WarcDraft
from crawlfleet.storage.rotation import Rotation
from crawlfleet.storage.service import run_store
from crawlfleet.streams.topics import Topics, ensure_topics
from crawlfleet.utils.errors import CrawlfleetError, UsageError
from tests.support.archives import SERVED, bodies, page, serve_awkward_pages, warcio_check
from tests.support.kafka import admin, until, write
from tests.support.processes import wait_for


class Watched(Rotation):
    """Shows what the service has handed to it."""

    taken = 0
    partitions = frozenset()

    async def take(self, records, partitions):
        await super().take(records, partitions)
        self.taken += len(records)
        self.partitions = partitions


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
async def join(settings, topic, out):
    """Starts a store in this loop, and gives its writer, which has its `task`."""
    tasks = []

    def join(seconds=600):
        writer = Watched(Destination(str(out), {}), WarcDraft, 10**9, seconds)
        writer.task = asyncio.create_task(run_store(settings, topic, topic, writer))
        tasks.append(writer.task)
        return writer

    yield join
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def stop(*writers):
    for writer in writers:
        writer.task.cancel()
    await asyncio.wait([writer.task for writer in writers])
    assert all(writer.task.cancelled() for writer in writers)


def pages(numbers, size=10):
    return [page(f"/{n}", os.urandom(size)) for n in numbers]


def stored(out):
    return sorted(int(path[1:]) for path, _ in bodies(*out.glob("*.warc.gz")))


async def test_a_stored_crawl_passes_warcio_check_with_the_served_bytes(
    cluster, site, settings, topic, start_store, out
):
    serve_awkward_pages(site)
    await cluster.crawl(site.url(), maxdepth=1)
    write(settings, topic, b"\xff not ours", *cluster.pages)
    process = start_store("--to", out, "--rotate-seconds", 0.2)
    await until(lambda: len(bodies(*out.glob("*.warc.gz"))) == len(SERVED) + 1)
    process.terminate()
    assert process.wait() == 0
    warcio_check(*out.iterdir())
    assert SERVED.items() <= dict(bodies(*out.iterdir())).items()
    assert "LOST" not in process.log.read_text()


def test_sigkill_loses_no_page(settings, topic, start_store, out):
    # Four of these fill a file, so the last two of each partition are in an open one.
    write(settings, topic, *pages(range(10), 30_000), partition=0)
    write(settings, topic, *pages(range(10, 20), 30_000), partition=1)
    killed = start_store("--to", out, "--rotate-size", "110kB", "--rotate-seconds", 600)
    wait_for(lambda: len(stored(out)) == 16)
    killed.kill()
    killed.wait()
    start_store("--to", f"file://{out}/", "--rotate-seconds", 0.2)
    wait_for(lambda: set(stored(out)) == set(range(20)))
    # Only the file whose commit the kill may have cut short can be there twice.
    assert len(stored(out)) in (20, 24)
    assert len(list(out.iterdir())) == len(list(out.glob("*.warc.gz")))


def test_stores_of_other_formats_each_get_every_record(settings, start_store, out):
    topic = Topics(settings).crawled_for("app")
    ensure_topics(settings, [topic])
    records = pages(range(3))
    write(settings, topic, *records)
    for name in ("jsonl", "tree"):
        start_store("--to", out, "--format", name, "--appid", "app", "--rotate-seconds", 0.2)

    def lines():
        return [json.loads(line) for path in out.glob("*.gz") for line in gzip.open(path)]

    wait_for(lambda: len(lines()) == len(list(out.glob("pages/*/*/[0-9a-f]*"))) == 3)
    assert sorted(lines(), key=lambda record: record["url"]) == records


async def test_a_rebalance_and_a_restart_neither_lose_nor_repeat(settings, topic, join, out):
    def feed(start):
        for partition in (0, 1):
            write(settings, topic, *pages([start + partition]), partition=partition)

    feed(0)
    first = join()
    await until(lambda: first.taken == 2)
    second = join()
    await until(lambda: second.taken == 1 and len(first.partitions) == 1)
    feed(2)
    await until(lambda: (first.taken, second.taken) == (3, 2))
    assert stored(out) == []
    await stop(second)
    await until(lambda: len(first.partitions) == 2)
    await stop(first)
    assert stored(out) == [0, 1, 2, 3]
    feed(4)
    join(0.1)
    await until(lambda: {4, 5} <= set(stored(out)))
    assert stored(out) == list(range(6))


async def test_a_destination_that_is_away_is_waited_for(settings, topic, join, out, caplog):
    writer = join(0.1)
    out.rmdir()
    out.touch()
    write(settings, topic, *pages([0]))
    await until(lambda: f"cannot write to {out}" in caplog.text)
    writer.task.cancel()
    with pytest.raises(CrawlfleetError, match="reads the rest from Kafka again"):
        await writer.task
    out.unlink()
    caplog.clear()
    join(0.1)
    out.rmdir()
    out.touch()
    await until(lambda: "cannot write" in caplog.text)
    out.unlink()
    await until(lambda: stored(out) == [0])


async def test_records_that_kafka_dropped_are_reported(settings, topic, join, out, caplog):
    def drop(partition, offset):
        with admin(settings) as client:
            client.delete_records({TopicPartition(topic, partition): offset})

    def reports():
        return sorted(r.message for r in caplog.records if r.levelname == "ERROR")

    write(settings, topic, *pages([0, 1]), partition=0)
    writer = join()
    await until(lambda: writer.taken == 2)
    await stop(writer)
    assert reports() == []
    write(settings, topic, *pages([2, 3, 4, 5]), partition=0)
    write(settings, topic, *pages([6, 7]), partition=1)
    drop(0, 5)
    drop(1, 2)
    join(0.1)
    await until(lambda: len(reports()) == 2 and stored(out) == [0, 1, 5])
    assert f"deleted 2 records of {topic} (partition 1, offsets 0 to 1)" in reports()[0]
    assert f"deleted 3 records of {topic} (partition 0, offsets 2 to 4)" in reports()[1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"to": ""}, "cannot be empty"),
        ({"rotate_size": "big"}, "not a size"),
        ({"rotate_size": "0"}, "not a size"),
        ({"rotate_seconds": 0}, "above 0"),
        ({"options": ["hunter2"]}, "takes NAME=VALUE"),
    ],
)
def test_a_bad_flag_is_named(out, flags, message):
    with pytest.raises(UsageError, match=message) as error:
        store(**{"to": str(out)} | flags)
    assert "hunter2" not in str(error.value) and not out.exists()


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("s4://bucket", "knows no s4://"),
        ("gs://bucket", "gs:// is not installed.*gcsfs"),
        ("hdfs://me:hunter2@127.0.0.1/x", "hdfs://127.0.0.1/x is not installed.*pyarrow"),
        (f"{__file__}/x", "cannot write to .*check that the place exists"),
    ],
)
def test_a_destination_that_cannot_work_says_why(monkeypatch, url, message):
    for module in ("gcsfs", "pyarrow", "pyarrow.fs"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(CrawlfleetError, match=message):
        Destination(url, {})
