"""The home pages of 10,000 hosts behind a slow DNS server: one crawler beside stock Scrapy.

Both run as one process at concurrency 600, with robots.txt off, and write JSON Lines. Rates are
read from the site's log, first request to last, so that neither's start-up counts.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import uvloop

from benchmarks.verdicts import Verdicts
from crawlfleet.local import worker
from crawlfleet.local.redis_server import RedisServer
from crawlfleet.utils.config import as_environment
from tests.support.dns_server import DnsServer
from tests.support.fleet import json_lines
from tests.support.loop_cluster import LoopCluster
from tests.support.sites import prose
from tests.support.web_server import Response, WebServer

CONCURRENCY, DNS_SECONDS, TARGET_RATIO = 600, 0.2, 4
LONGEST_RUN_SECONDS = 420
HOME = Response(f"<title>Home</title><p>{prose('home', 1000)}", headers={"Connection": "close"})
verdicts = Verdicts()


@dataclass
class Run:
    pages: int
    failures: int
    names_asked: int
    rate: float


class Bench:
    def __init__(self, folder: Path, site: WebServer, dns: DnsServer, hosts: int) -> None:
        self.folder, self.site, self.dns, self.hosts = folder, site, dns, hosts

    def urls(self, prefix: str) -> list[str]:
        return [self.site.url(host=f"{prefix}{n}.test") for n in range(self.hosts)]

    async def crawlfleet(self, cluster: LoopCluster, name: str, prefix: str, **fields) -> Run:
        """A new crawler process, which knows only what Redis holds."""
        output = self.folder / f"{name}.jsonl"
        await cluster.feed(self.urls(prefix), crawlid=name, obey_robots=False, **fields)
        command = [sys.executable, "-m", worker.__name__, self.folder, output, ""]
        with subprocess.Popen(
            command, env=os.environ | as_environment(cluster.settings)
        ) as crawler:
            try:
                await cluster.until(
                    lambda: cluster.of_action("finished", crawlid=name) or crawler.poll(),
                    LONGEST_RUN_SECONDS,
                )
                if crawler.returncode:
                    raise SystemExit("the crawler failed; see above")
            finally:
                crawler.terminate()
        return self._report(name, output)

    def scrapy(self) -> Run:
        urls, output = self.folder / "urls.txt", self.folder / "scrapy.jsonl"
        urls.write_text("\n".join(self.urls("host")))
        arguments = [urls, output, self.dns.address, str(CONCURRENCY)]
        command = [sys.executable, "-m", "benchmarks.dns_scrapy", *arguments]
        subprocess.run(command, check=True, timeout=LONGEST_RUN_SECONDS)
        return self._report("stock Scrapy", output)

    def _report(self, name: str, output: Path) -> Run:
        log = self.site.log
        pages = sum(record.get("status_code") == 200 for record in json_lines(output.read_text()))
        rate = pages / (log[-1].time - log[0].time) if pages > 1 else 0
        run = Run(pages, self.hosts - pages, len({host for host, _ in self.dns.queries}), rate)
        print(f"{name:16}{pages:8}{run.failures:8}{run.names_asked:13}{rate:10.1f}", flush=True)
        log.clear()
        self.dns.queries.clear()
        return run


async def measure(bench: Bench, redis_url: str) -> None:
    print(f"{'':16}{'pages':>8}{'failed':>8}{'names asked':>13}{'pages/s':>10}")
    settings = {"redis_url": redis_url, "dns_servers": bench.dns.address, "rate": "1/1"}
    # With no retries, a DNS time-out cannot hide: it is a failure.
    async with LoopCluster(bench.folder, concurrency=CONCURRENCY, retries=0, **settings) as cluster:
        first = await bench.crawlfleet(cluster, "crawlfleet", "host")
        second = await bench.crawlfleet(cluster, "second crawler", "host")
        hinted = await bench.crawlfleet(cluster, "with ip hints", "hinted", ip="127.0.0.1")
    stock = await asyncio.to_thread(bench.scrapy)
    ratio = first.rate / stock.rate
    verdicts.report("no DNS time-out", f"{first.failures} failed", not first.failures)
    verdicts.report(
        "beside stock Scrapy", f"{ratio:.1f} times, target {TARGET_RATIO}", ratio >= TARGET_RATIO
    )
    for name, run in (("no query from a second crawler", second), ("no query with hints", hinted)):
        figures = f"{run.names_asked} names asked, {run.failures} failed"
        verdicts.report(name, figures, not (run.names_asked or run.failures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="700 hosts")
    hosts = 700 if parser.parse_args().quick else 10_000
    print(f"{hosts} hosts, concurrency {CONCURRENCY}, DNS answers after {DNS_SECONDS} s.")
    print("Scrapy's own threaded resolver calls a gethostbyname that makes a blocking UDP query.")
    with (
        tempfile.TemporaryDirectory() as folder,
        WebServer(lambda _: HOME) as site,
        DnsServer(DNS_SECONDS) as dns,
        RedisServer(Path(folder, "redis")) as redis,
    ):
        dns.ttl = 3600
        uvloop.run(measure(Bench(Path(folder), site, dns, hosts), redis.url))
    verdicts.exit()


if __name__ == "__main__":
    main()
