"""100 pages of 10 MB under MEMORY_MB=500 must all arrive, whole, with a peak under 650 MB.

The peak is the kernel's high-water mark of resident memory (VmHWM), read every 20 ms. For `crawl`
it is the sum over the command, its crawler and its Redis, though their peaks need not coincide and
they share pages. For Kafka it is the `crawler` process alone. A case also fails if any page was
fetched twice, as it would be after a time-out or a lost lease. Linux only.
"""

import argparse
import gzip
import hashlib
import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import brotli
import psutil
from warcio.archiveiterator import ArchiveIterator

from benchmarks.stage import staged_fleet
from benchmarks.verdicts import Verdicts
from crawlfleet.web.compression import zstd
from tests.support.dns_server import DnsServer
from tests.support.fleet import CRAWLFLEET
from tests.support.web_server import Response, WebServer

PAGE_BYTES = 10_000_000
MEMORY_MB = 500
TARGET_MB = 650
SECONDS = 900
# One such character makes Python hold the whole page in 1, 2 or 4 bytes a character.
MARKS = {"ascii": b"-", "wide2": "€".encode(), "wide4": "😀".encode(), "broken": b"\xff"}
CODINGS = {
    "plain": bytes,
    "gzip": lambda body: gzip.compress(body, 1),
    "br": lambda body: brotli.compress(body, quality=1),
    "zstd": zstd.compress,
}
SPIDER = """
import hashlib, scrapy

class Reader(scrapy.Spider):
    name = "reader"

    def parse(self, response):
        yield {
            "content_hash": hashlib.sha256(response.body).hexdigest(),
            "title": response.css("title::text").get(),
            "text": response.text,
        }
"""


@dataclass(frozen=True)
class Case:
    """What is served, from how many hosts, and where the pages go."""

    output: str
    hosts: int
    coding: str
    text: str

    @property
    def name(self) -> str:
        return f"{self.output}-{self.hosts}-{self.coding}-{self.text}"


CASES = [
    Case("jsonl", 100, "gzip", "ascii"),
    Case("jsonl", 1, "gzip", "ascii"),
    Case("jsonl", 100, "plain", "wide4"),
    Case("jsonl", 100, "br", "wide2"),
    Case("jsonl", 1, "zstd", "broken"),
    Case("warc", 100, "gzip", "wide4"),
    Case("spider", 100, "gzip", "wide4"),
    Case("kafka", 100, "gzip", "wide4"),
    Case("slowkafka", 100, "plain", "wide2"),
]


def make_page(mark: bytes) -> bytes:
    choose = random.Random(1).choices
    words = ["".join(choose("etaoinshrdlu", k=3 + n % 6)) for n in range(500)]
    lines = [f"<p>{' '.join(choose(words, k=30))}</p>\n".encode() + mark for _ in range(50)]
    body = b"<title>Large</title>" + b"".join(lines) * (PAGE_BYTES // sum(map(len, lines)))
    return body.ljust(PAGE_BYTES)[:PAGE_BYTES]


def note_peaks(processes: list[psutil.Process], peaks: dict[int, int]) -> None:
    for process in processes:
        with suppress(OSError, IndexError):
            status = Path(f"/proc/{process.pid}/status").read_text()
            peaks[process.pid] = int(status.split("VmHWM:")[1].split()[0]) * 1024


def hashes_in(output: Path) -> Iterator[str]:
    with output.open("rb") as file:
        if output.suffix == ".gz":
            for record in ArchiveIterator(file):
                if record.rec_type == "response":
                    yield hashlib.sha256(record.raw_stream.read()).hexdigest()
        else:
            for record in map(json.loads, file):
                yield record.get("item", record).get("content_hash")


def by_crawl(case: Case, urls: list[str]) -> tuple[list[str], int]:
    with tempfile.TemporaryDirectory() as folder, DnsServer() as dns:
        output = Path(folder, "pages.warc.gz" if case.output == "warc" else "pages.jsonl")
        command = [*CRAWLFLEET, "crawl", *urls, "--rate", "none", "-o", output]
        if case.output == "spider":
            (spider := Path(folder, "reader.py")).write_text(SPIDER)
            command += ["--spider", spider]
        settings = {"MEMORY_MB": MEMORY_MB, "DOMAIN_CONCURRENCY": 128, "DNS_SERVERS": dns.address}
        env = os.environ | {f"CRAWLFLEET_{name}": str(value) for name, value in settings.items()}
        peaks: dict[int, int] = {}
        deadline = time.monotonic() + SECONDS
        with psutil.Popen(command, env=env, stderr=subprocess.DEVNULL) as crawl:
            while crawl.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    note_peaks([crawl, *crawl.children(recursive=True)], peaks)
                if time.monotonic() > deadline:
                    crawl.terminate()
                time.sleep(0.02)
        return list(hashes_in(output)), sum(peaks.values())


def by_kafka(case: Case, urls: list[str]) -> tuple[list[str], int]:
    """The slow Kafka is frozen for four seconds of every six."""
    with staged_fleet(1, memory_mb=MEMORY_MB, domain_concurrency=128) as fleet:
        broker = next(p for p in psutil.Process().children() if p.name() == "java")
        crawler, hashes = psutil.Process(fleet.processes[-1].pid), []
        peaks: dict[int, int] = {}
        fleet.feed(urls)
        started = time.monotonic()
        while len(hashes) < len(urls) and (seconds := time.monotonic() - started) < SECONDS:
            frozen = case.output == "slowkafka" and seconds % 6 < 4
            (broker.suspend if frozen else broker.resume)()
            time.sleep(0.02)
            while fleet.pages:
                page = fleet.pages.pop()
                hashes.append("" if page["truncated"] else page["content_hash"])
            note_peaks([crawler], peaks)
        broker.resume()
        return hashes, sum(peaks.values())


def measure(case: Case, count: int, verdicts: Verdicts) -> None:
    page = make_page(MARKS[case.text])
    headers = {"Content-Type": "text/html; charset=utf-8"}
    if case.coding != "plain":
        headers["Content-Encoding"] = case.coding
    reply = Response(CODINGS[case.coding](page), headers=headers)
    with WebServer(lambda _: reply) as site:
        site.routes["/robots.txt"] = ""
        urls = [site.url(f"/{n}", f"host{n % case.hosts}.test") for n in range(count)]
        hashes, peak = (by_kafka if "kafka" in case.output else by_crawl)(case, urls)
        fetches = sum(request.path != "/robots.txt" for request in site.log)
    whole = hashes.count(hashlib.sha256(page).hexdigest())
    holds = whole == len(hashes) == fetches == count and peak < TARGET_MB * 1e6
    figures = f"{peak / 1e6:,.0f} MB; {whole} of {count} pages from {fetches} fetches"
    verdicts.report(case.name, figures, holds)


def main() -> None:
    cases = {case.name: case for case in CASES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="30 pages")
    parser.add_argument("--only", nargs="+", choices=cases, default=list(cases))
    args, verdicts = parser.parse_args(), Verdicts()
    for name in args.only:
        measure(cases[name], 30 if args.quick else 100, verdicts)
    verdicts.exit()


if __name__ == "__main__":
    main()
