import gzip
import json
import os
import subprocess
import sys

import pytest

from crawlfleet.storage.warc_sink import WarcSink
from crawlfleet.streams.errors import OutputError
from tests.support.archives import (
    SERVED,
    bodies,
    page,
    read_warc,
    serve_awkward_pages,
    warcio_check,
)
from tests.support.fleet import command
from tests.support.web_server import Response

WRITER = """
import asyncio, os, resource, sys
from pathlib import Path
from crawlfleet.storage.warc_sink import WarcSink

async def main(path, name, limit=resource.RLIM_INFINITY):
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(limit), int(limit)))
    async with WarcSink(Path(path), Path(path + ".lock")) as sink:
        for n in range(20):
            await sink.page({
                "url": f"http://a.test/{name}{n}", "status_code": 200, "response_headers": {},
                "timestamp": "2026-01-02", "body_encoding": "base64",
                "body": __import__("base64").b64encode(os.urandom(100_000)).decode(),
            })

asyncio.run(main(*sys.argv[1:]))
"""
TORN = gzip.compress(b"WARC/1.1\r\n" + os.urandom(20_000))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "pages.warc.gz"


def paths_in(path):
    return [url for url, _ in bodies(path)]


def test_processes_share_one_file_with_one_warcinfo(path):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, path, name]) for name in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert sorted(paths_in(path)) == sorted(f"/{name}{n}" for name in "ab" for n in range(20))
    kinds = [record.kind for record in read_warc(path)]
    assert kinds == ["warcinfo", *["response", "metadata"] * 40]


def test_a_disk_that_fills_leaves_whole_records(path):
    result = subprocess.run([sys.executable, "-c", WRITER, path, "a", "250000"], stderr=-1)
    assert b"free some space" in result.stderr
    assert paths_in(path) == ["/a0", "/a1"]


@pytest.mark.parametrize("cut", [1, 10, 9000, -1])
async def test_a_torn_member_is_cut_off_before_a_write_and_on_resuming(path, tmp_path, cut):
    def tear():
        with path.open("ab") as file:
            file.write(TORN[:cut])

    tear()
    async with WarcSink(path, tmp_path / "lock") as sink:
        await sink.page(page("/1"))
        tear()
        await sink.page(page("/2"))
    for lock in ("lock", "another lock"):
        tear()
        async with WarcSink(path, tmp_path / lock):
            assert paths_in(path) == ["/1", "/2"]
    assert read_warc(path)[0].kind == "warcinfo"


async def test_the_lock_of_another_output_cuts_nothing(path, tmp_path):
    async with WarcSink(path, tmp_path / "lock") as sink:
        await sink.page(page("/1", os.urandom(5000)))
    async with WarcSink(tmp_path / "small.warc.gz", tmp_path / "lock"):
        pass
    async with WarcSink(path, tmp_path / "lock") as sink:
        await sink.page(page("/2"))
    assert paths_in(path) == ["/1", "/2"]


async def test_a_file_that_is_not_gzip_is_left_alone(path, tmp_path):
    path.write_text("my notes")
    with pytest.raises(OutputError, match="not gzip"):
        async with WarcSink(path, tmp_path / "lock"):
            pass
    assert path.read_text() == "my notes"


def test_crawl_archives_the_served_bytes_and_its_failures(site, path):
    serve_awkward_pages(site)
    site.routes["/robots.txt"] = "User-agent: *\nDisallow: /private"
    seeds = [site.url(seed, "127.0.0.1") for seed in ("/", "/private")]
    result = command("crawl", *seeds, "--rate", "none", "--workers", 2, "-o", path)
    assert result.returncode == 0, result.stderr
    warcio_check(path)
    assert SERVED.items() <= dict(bodies(path)).items()
    [failure] = [r for r in read_warc(path) if r.warc["Crawlfleet-Kind"] == "failure"]
    assert failure.url == f"urn:crawlfleet:failure:{seeds[1]}"
    assert json.loads(failure.payload)["error"]["kind"] == "robots"


def test_a_second_pass_adds_revisits_of_the_first(site, path, tmp_path):
    def validated(request):
        status = 304 if request.headers.get("if-none-match") == '"1"' else 200
        return Response("<p>validated", status, {"ETag": '"1"'})

    site.routes |= {"/": '<a href="/validated">x</a>', "/validated": validated}
    flags = ("--rate", "none", "--incremental", "--state", tmp_path / "state", "-o", path)
    for _ in range(2):
        result = command("crawl", site.url("/", "127.0.0.1"), *flags)
        assert result.returncode == 0, result.stderr
    records = read_warc(path)

    def captures(kind, date):
        found = (record for record in records if record.kind == kind)
        return sorted((r.url, r.warc[date], r.warc["WARC-Payload-Digest"]) for r in found)

    assert captures("revisit", "WARC-Refers-To-Date") == captures("response", "WARC-Date")
    heads = {r.url.rpartition("/")[2]: r.http for r in records if r.kind == "revisit"}
    assert heads[""].get_statuscode() == "200" and heads["validated"] is None
