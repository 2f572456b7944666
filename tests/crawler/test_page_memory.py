"""The counting of pages' memory. benchmarks/memory.py measures what it achieves."""

import asyncio
import gc
import gzip
import hashlib
import random
import tempfile

import brotli
import pytest

from crawlfleet.crawler.budgets.byte_semaphore import ByteSemaphore
from crawlfleet.crawler.budgets.gauges import MemoryGauge
from crawlfleet.crawler.budgets.pages import LINK_SPIDER_COPIES, PageMemory
from crawlfleet.crawler.link.stages import ProcessedPage
from crawlfleet.net.large_body import Allowance
from crawlfleet.net.parser import Reply, ReplyParser
from crawlfleet.utils.errors import CrawlfleetError
from crawlfleet.utils.settings import MIB, Settings
from crawlfleet.web.compression import zstd
from tests.support.web_server import Response

BODY = random.Random(1).randbytes(600_000).hex().encode()
CODINGS = {
    "identity": bytes,
    "gzip": lambda body: gzip.compress(body, 1),
    "br": lambda body: brotli.compress(body, quality=1),
    "zstd": zstd.compress,
}


def received(body, allowance, coding="identity", max_bytes=2 * MIB) -> Reply:
    data = Response(CODINGS[coding](body), headers={"Content-Encoding": coding}).encode("GET")
    parser = ReplyParser(head_only=False, max_bytes=max_bytes, allowance=allowance)
    replies = (parser.feed(data[at : at + 50_000]) for at in range(0, len(data), 50_000))
    return next(filter(None, replies))


def memory_of(megabytes) -> PageMemory:
    return PageMemory(Settings(memory_mb=megabytes), follows_links=True)


@pytest.mark.parametrize("free", [0, 400_000, 10 * MIB])
@pytest.mark.parametrize("max_bytes", [700_000, 2 * MIB])
def test_a_body_takes_no_more_memory_than_the_allowance_and_gives_it_back(free, max_bytes):
    allowance = Allowance(free)
    reply = received(BODY, allowance, max_bytes=max_bytes)
    assert max(0, free - len(BODY)) <= allowance.free <= free * 0.95
    assert (reply.large_body.read(), reply.truncated) == (BODY[:max_bytes], max_bytes < len(BODY))
    reply.large_body.close()
    assert allowance.free == free


def test_a_body_that_cannot_be_kept_is_an_error_and_never_a_shorter_page(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(CrawlfleetError, match="TMPDIR"):
        received(BODY, Allowance(0)).large_body.read()


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("body", [BODY, b"a" * len(BODY), b"a" * 200_000], ids=range(3))
async def test_a_page_counts_by_its_inflated_size_and_the_next_waits_for_it(coding, body):
    memory = memory_of(8)
    first = await memory.load(received(body, memory.received, coding), 2 * MIB, "first")
    assert (first.body, memory.taken) == (body, len(body) * LINK_SPIDER_COPIES)
    reply = received(body, memory.received, coding)
    second = asyncio.create_task(memory.load(reply, 2 * MIB, "second"))
    await asyncio.sleep(0)
    assert memory.has_waiters
    memory.release("first")
    assert (await second).body == body
    memory.release("second")
    await asyncio.sleep(0)
    assert (memory.taken, memory.received.free) == (0, memory_of(8).received.free)


async def test_smaller_pages_and_a_pages_own_downloads_do_not_wait_behind_large_ones():
    memory = memory_of(8)
    await memory.load(received(BODY, memory.received), 2 * MIB, "large")
    async with asyncio.timeout(20):
        for body, holder in (b"small", 1), (BODY[:200_000], 2), (BODY, None):
            reply = await memory.load(received(body, memory.received), 2 * MIB, holder)
            assert reply.body == body


async def test_waiters_are_served_in_order_and_a_cancelled_one_keeps_nothing():
    semaphore = ByteSemaphore(10)
    await semaphore.take(6)
    tasks = [asyncio.create_task(semaphore.take(count)) for count in (50, 1, 2)]
    await asyncio.sleep(0)
    assert semaphore.taken == 6
    tasks[0].cancel()
    await asyncio.sleep(0)
    assert semaphore.taken == 9
    tasks[1].cancel()
    await asyncio.wait(tasks)
    assert (semaphore.taken, semaphore.has_waiters) == (8, False)


async def test_holders_that_do_not_move_stop_nobody_while_the_process_has_room():
    semaphore = ByteSemaphore(10)
    await semaphore.take(10)
    waiter = asyncio.create_task(semaphore.take(5))
    await asyncio.sleep(0)
    semaphore.overdraw(5, patience=60)
    semaphore.overdraw(4, patience=0)
    assert semaphore.taken == 10
    semaphore.overdraw(5, patience=0)
    await waiter
    assert semaphore.taken == 15


async def test_waiting_for_memory_costs_no_time_out_or_lease_and_pages_are_then_let_go(
    make_cluster, site, monkeypatch
):
    # This process is larger than the budget, and would otherwise lease one request at a time.
    monkeypatch.setattr(MemoryGauge, "room", lambda *_: 6)
    cluster = await make_cluster(crawlers=0, lease_seconds=2, fetch_seconds=2)
    opened, arrived, publish = asyncio.Event(), [], cluster.page

    async def slow_sink(record):
        arrived.append(record["url"])
        await opened.wait()
        await publish({"content_hash": record["content_hash"]})

    cluster.page = slow_sink
    site.handler = lambda _: Response(BODY)
    await cluster.feed([site.url("/", f"host{n}.test") for n in range(6)], obey_robots=False)
    cluster.start_crawler(memory_mb=1)
    await cluster.until(lambda: arrived)
    await asyncio.sleep(2.5)
    assert (len(site.log), len(arrived)) == (6, 1)
    opened.set()
    assert (await cluster.finished())["total_crawled"] == len(site.log) == 6
    assert cluster.pages == [{"content_hash": hashlib.sha256(BODY).hexdigest()}] * 6
    gc.collect()
    # The connections to all six hosts are still open.
    assert sum(type(kept) is ProcessedPage for kept in gc.get_objects()) <= 1
