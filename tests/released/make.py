"""Made the files in data/. They record what commit 5cf14a2 stored, so do not make them again.

To see how they came about, run this in a checkout of that commit, with its own interpreter:

    PYTHONPATH=. .venv/bin/python /path/to/tests/released/make.py FOLDER
"""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import redis
import stored_sites as sites

from crawlfleet.frontier import leases
from crawlfleet.frontier.admission import Admission
from crawlfleet.local.redis_server import RedisServer
from crawlfleet.streams.file_overflow import FileOverflow
from crawlfleet.utils.config import as_environment
from tests.support.dns_server import DnsServer
from tests.support.loop_cluster import LoopCluster
from tests.support.processes import wait_for

CRAWL = [sys.executable, "-m", "crawlfleet", "crawl", "--rate", "none"]
CRAWL += ["--state", "state", "-o", "pages.jsonl"]
# Leases, retries and revisits are due this much later: after the snapshot, and before any test.
SECONDS = 40


def make_stopped(folder: Path, target: Path) -> None:
    output = folder / "pages.jsonl"
    with sites.stopped_site(making=True) as site:
        crawl = subprocess.Popen([*CRAWL, site.url(host=site.host)], cwd=folder)
        wait_for(lambda: output.exists() and output.read_text().count("\n") == 5)
        wait_for(lambda: sum(request.path in sites.PAGES[4:] for request in site.log) >= 2)
        crawl.send_signal(signal.SIGINT)
        assert crawl.wait() == 130
    pack_state(folder, target / "stopped.tar.gz")


def make_incremental(folder: Path, target: Path) -> None:
    with sites.incremental_site(making=True) as site:
        subprocess.run([*CRAWL, "--incremental", site.url(host=site.host)], cwd=folder, check=True)
    pack_state(folder, target / "incremental.tar.gz")


def make_archived(folder: Path, target: Path) -> None:
    """The first pass of an incremental crawl, as WARC."""
    with sites.incremental_site(making=True) as site:
        crawl = [*CRAWL[:-1], "pages.warc.gz", "--incremental", site.url(host=site.host)]
        subprocess.run(crawl, cwd=folder, check=True)
    pack_state(folder, target / "archived.tar.gz", "pages.warc.gz")


def pack_state(folder: Path, archive: Path, output: str = "pages.jsonl") -> None:
    """Leave out Redis's empty first snapshot, which an older Redis cannot read, and the logs."""
    log = folder / "state/redis/appendonlydir"
    (base,) = log.glob("*.1.base.rdb")
    base.unlink()
    (commands,) = log.glob("*.incr.aof")
    (log / "appendonly.aof.manifest").write_text(f"file {commands.name} seq 1 type i\n")

    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return None if entry.name.endswith(".log") else entry

    with tarfile.open(archive, "w:gz") as tar:
        for name in ("state", output):
            tar.add(folder / name, name, filter=without_owner)


def make_cluster(folder: Path, target: Path) -> None:
    server = RedisServer(folder / "redis")
    server.start()
    try:
        with DnsServer() as dns, sites.cluster_site(making=True) as site:
            dns.default = [sites.CLUSTER_HOST]
            settings = {"redis_url": server.url, "dns_servers": dns.address}
            settings |= {"lease_seconds": SECONDS, "retry_seconds": SECONDS}
            asyncio.run(fill_cluster(folder, site, settings))
        commands = snapshot(redis.Redis.from_url(server.url))
        (target / "cluster.jsonl").write_text("".join(json.dumps(c) + "\n" for c in commands))
    finally:
        server.stop()
    (batch,) = (folder / "spilled").glob("*.batch")
    (target / "overflow.json").write_bytes(batch.read_bytes())
    records = [json.loads(line) for line in (folder / "link.jsonl").read_text().splitlines()]
    kept = [{name: record[name] for name in ("crawlid", "url", "result_id")} for record in records]
    (target / "delivered.jsonl").write_text("".join(json.dumps(r) + "\n" for r in kept))


async def fill_cluster(folder: Path, site, settings: dict) -> None:
    async with LoopCluster(folder, **settings) as cluster:

        async def feed(name: str, *paths: str, **fields) -> None:
            urls = [site.url(path, f"{name}.test") for path in paths]
            await cluster.feed(urls, crawlid=name, **fields)

        await feed("crashed", "/", obey_robots=False)
        await lease_until_it_must_fail(cluster)
        await cluster.ask("domain-update", domain="queued.test", rate="500/1", concurrency=1)
        await cluster.ask("blacklist-update", domain="banned.test")
        await cluster.ask("pause", crawlid="paused")
        await feed("queued", "/", maxdepth=-1, attrs={"kept": True}, max_pages=100)
        await cluster.feed([site.url(p, "queued.test") for p in sites.PAGES[:3]], crawlid="paused")
        await feed("banned", *sites.PAGES[:2])
        await feed("retry", "/")
        await feed("redirect", "/start")
        await feed("stale", "/", maxdepth=2)
        await feed("recrawl", "/", recrawl={"min_seconds": SECONDS, "max_seconds": SECONDS})
        await feed("shop", "/login", spiderid="shop")
        full = cluster.settings.model_copy(update={"max_queued": 1})
        cluster.admission = Admission(cluster.store, full, FileOverflow(folder / "spilled"))
        await feed("overflow", *sites.PAGES[:3])

        worker = [sys.executable, "-m", "crawlfleet.local.worker", folder]
        spider = Path(__file__).with_name("shop_spider.py")
        env = os.environ | as_environment(cluster.settings)
        crawlers = [
            subprocess.Popen([*worker, folder / "link.jsonl", ""], env=env),
            subprocess.Popen([*worker, folder / "shop.jsonl", spider], env=env),
        ]
        try:
            last = {"/page/4", "/end", "/orders", "/item/0"}
            await cluster.until(lambda: last <= {request.path for request in site.log})
            await asyncio.sleep(2)
        finally:
            for crawler in crawlers:
                crawler.kill()
                crawler.wait()


async def lease_until_it_must_fail(cluster: LoopCluster) -> None:
    """Give a lease back as reclaimed until the frontier leases it only to have it fail."""
    client, reports = leases.Lessee(cluster.store, cluster.settings, "link"), []
    while True:
        for lease in (await client.exchange(0, reports, [], 1, True)).leases:
            if lease.mode == "doomed":
                return
            reports = [{"id": lease.slot.id, "step": "settle", "again": 0, "reclaimed": True}]


def snapshot(client: redis.Redis) -> list[list[str]]:
    """Commands that rebuild the database. Each byte is a Latin-1 character; expiry is relative."""
    commands = []
    for key in sorted(client.scan_iter()):
        match client.type(key):
            case b"string":
                commands.append([b"SET", key, client.get(key)])
            case b"list":
                commands.append([b"RPUSH", key, *client.lrange(key, 0, -1)])
            case b"set":
                commands.append([b"SADD", key, *sorted(client.smembers(key))])
            case b"hash":
                commands += [[b"HSET", key, *pair] for pair in client.hgetall(key).items()]
            case b"zset":
                members = client.zrange(key, 0, -1, withscores=True, score_cast_func=bytes)
                commands += [[b"ZADD", key, score, member] for member, score in members]
            case _:
                assert client.xlen(key) == 0
                commands.append([b"XGROUP", b"CREATE", key, b"monitors", b"0", b"MKSTREAM"])
        if (ms := client.pttl(key)) > 0:
            commands.append([b"PEXPIRE", key, b"%d" % ms])
    return [[word.decode("latin-1") for word in command] for command in commands]


if __name__ == "__main__":
    for make in (make_stopped, make_incremental, make_archived, make_cluster):
        with tempfile.TemporaryDirectory() as scratch:
            make(Path(scratch), Path(sys.argv[1]).absolute())
