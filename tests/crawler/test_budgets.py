import asyncio
import resource
import subprocess

import psutil
import pytest
from kafka import TopicPartition
from kafka.structs import OffsetAndMetadata

from crawlfleet.crawler.budgets import gauges, machine
from crawlfleet.frontier.nodes import live_nodes
from crawlfleet.streams.topics import Topics, ensure_topics
from crawlfleet.utils.errors import UsageError
from tests.support import kafka
from tests.support.fleet import CRAWLFLEET, json_lines
from tests.support.sites import tree
from tests.support.web_server import Response


def urls(site, count):
    return [site.url("/p/0", f"host{n}.test") for n in range(count)]


async def held_back(cluster, budget):
    async def shown():
        return any(budget in (node.held_back or "") for node in await live_nodes(cluster.store))

    await cluster.until(shown)


async def test_downloads_take_as_long_as_the_bandwidth_demands(make_cluster, site):
    cluster = await make_cluster(bandwidth="200kB/s")
    site.handler = lambda _: Response(b"x" * 20_000, delay=0.02)
    await cluster.crawl(urls(site, 40), obey_robots=False)
    assert len(cluster.pages) == 40
    assert site.log[-1].time - site.log[0].time > 2


async def test_a_cpu_share_below_idling_still_ends_the_crawl(
    make_cluster, site, monkeypatch, caplog
):
    monkeypatch.setattr(gauges, "STUCK_SECONDS", 0.3)
    cluster = await make_cluster(cpu_percent=0.001)
    await cluster.crawl(urls(site, 3), obey_robots=False)
    assert "CPU_PERCENT (0.001) is less than an idle crawler uses" in caplog.text


async def test_over_its_memory_a_crawler_goes_on_one_at_a_time_and_says_so(make_cluster, site):
    cluster = await make_cluster(memory_mb=1)
    site.handler = tree(1, delay=0.25)
    await cluster.feed(urls(site, 12), obey_robots=False)
    await held_back(cluster, "MEMORY_MB")
    await cluster.finished()
    assert all(a.done <= b.time for a, b in zip(site.log, site.log[1:], strict=False))


async def test_busy_and_idle_connections_stay_within_max_sockets(make_cluster, site):
    cluster = await make_cluster(max_sockets=8)
    counts, process = [], psutil.Process()

    def handler(_):
        counts.append(sum(c.raddr[1:] == (site.port,) for c in process.net_connections("tcp4")))
        return Response(delay=0.05)

    site.handler = handler
    await cluster.crawl(urls(site, 40), obey_robots=False)
    assert len(counts) == 40
    assert 1 < max(counts) <= 8


async def test_crawling_waits_for_a_lagging_group(make_cluster, site, kafka_hosts, topic_prefix):
    cluster = await make_cluster(0, kafka_hosts=kafka_hosts, topic_prefix=topic_prefix)
    topic = Topics(cluster.settings).crawled
    await asyncio.to_thread(ensure_topics, cluster.settings, [topic])
    await asyncio.to_thread(kafka.write, cluster.settings, topic, 1, 2, 3)
    await cluster.feed(site.url("/"))
    cluster.start_crawler(lag_group=f"{topic_prefix}-reader", max_lag=2)
    await held_back(cluster, "MAX_LAG")
    assert not site.log

    def commit():
        offsets = {TopicPartition(topic, 0): OffsetAndMetadata(1, "", -1)}
        with kafka.admin(cluster.settings) as admin:
            admin.alter_group_offsets(f"{topic_prefix}-reader", offsets)

    await asyncio.to_thread(commit)
    assert (await cluster.finished())["total_crawled"] == 1


def test_a_low_open_file_limit_means_fewer_at_once_and_no_failure(site, redis_installed):
    site.handler = tree(200, fanout=200, delay=0.05)
    command = [*CRAWLFLEET, "crawl", site.url("/p/0", "127.0.0.1"), "--rate", "none"]
    script = 'CRAWLFLEET_DOMAIN_CONCURRENCY=200 exec "$@" --workers 1'
    limited = ["sh", "-c", f"ulimit -n 120; {script}", "sh", *command]
    done = subprocess.run(limited, capture_output=True, text=True, timeout=120)
    assert "may open 120 files" in done.stderr
    assert [record.get("status_code") for record in json_lines(done.stdout)] == [200] * 200


def test_the_soft_open_file_limit_is_raised():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (300, limits[1]))
        assert machine.raise_open_files(400) == 400
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] == 400
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "5000"}),
        ("4:memory:/docker/outside\n0::/", {"memory/memory.limit_in_bytes": "5000"}),
    ],
)
def test_a_containers_memory_limit_is_found(tmp_path, groups, files):
    assert machine.memory_bytes(tmp_path) == psutil.virtual_memory().total
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert machine.memory_bytes(tmp_path) == 5000


def test_bandwidth_is_read_in_bytes_bits_or_a_share_of_the_interface(monkeypatch):
    rates = [machine.bytes_per_second(text) for text in ("none", "1.5MB/s", "80 kbit/s")]
    assert rates == [None, 1_500_000, 10_000]
    with pytest.raises(UsageError, match="above 0"):
        machine.bytes_per_second("0MB/s")
    card = next(iter(psutil.net_if_stats().values()))._replace(isup=True, flags="up", speed=100)
    monkeypatch.setattr(psutil, "net_if_stats", lambda: {"eth0": card})
    assert machine.bytes_per_second("80%") == 10_000_000
    card = card._replace(speed=0)
    with pytest.raises(UsageError, match="give a rate instead"):
        machine.bytes_per_second("80%")
