"""A body is whole, retried, or goes to the errback, by Scrapy's settings and exceptions."""

import asyncio
import gzip
import hashlib
import io

import pytest

from tests.differential.harness import Project
from tests.support.web_server import Raw, Response

LARGE = bytes(range(256)) * 50_000

# Asks for each of `PATHS`, with its `meta`, and tells what came of it.
FETCHER = """
class Case(scrapy.Spider):
    name = "case"

    async def start(self):
        for path, meta in PATHS.items():
            yield scrapy.Request(SITE + path, meta=meta, errback=self.failed)

    def parse(self, response):
        got = [len(response.body), *response.flags]
        yield {"path": response.url.removeprefix(SITE), "got": got}

    def failed(self, failure):
        yield {"path": failure.request.url.removeprefix(SITE), "got": failure.type.__name__}
"""


def fetcher(paths, more="", **fields):
    return Project(f"PATHS = {paths!r}\n{FETCHER}{more}", **fields)


def outcomes(result):
    return {item["path"]: item["got"] for item in result.items}


def broken(body=b"x" * 10, length=100):
    return Raw(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (length, body))


def chunked(body, end=b"0\r\n\r\n"):
    head = b"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n"
    return Raw(head + b"%x\r\n%b\r\n%b" % (len(body), body, end))


def gzipped(body):
    return Response(gzip.compress(body), headers={"Content-Encoding": "gzip"})


def in_parts(*parts, length, pause):
    async def send():
        yield b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % length
        for part in parts:
            await asyncio.sleep(pause)
            yield part

    return lambda request: Raw(send())


def fails_once(site, reply):
    return lambda request: (
        reply
        if sum(r.path == request.path for r in site.log) > 1
        else broken(reply.body[:9], len(reply.body))
    )


@pytest.mark.quick
def test_a_body_is_whole_retried_or_an_error(both, site):
    site.routes = {
        "/large": Response(LARGE),
        "/packed": gzipped(LARGE),
        "/dropped": broken(),
        "/dropped-chunks": chunked(b"x" * 10, end=b""),
        "/dropped-once": fails_once(site, Response(b"x" * 100)),
        "/tolerated": broken(),
        "/silent": Raw(b""),
    }
    paths = {path: {} for path in site.routes} | {
        "/tolerated": {"download_fail_on_dataloss": False}
    }
    # Either client may repeat a request that a reused connection did not answer.
    project = fetcher(
        paths, settings={"DEFAULT_REQUEST_HEADERS": {"Connection": "close"}}, shared=False
    )
    scrapy, ours = both.agree(project, ignore=["requests"])
    assert outcomes(scrapy) == {
        **{key: [len(LARGE)] for key in ("/large", "/packed")},
        **dict.fromkeys(("/dropped", "/dropped-chunks"), "ResponseDataLossError"),
        "/dropped-once": [100],
        "/tolerated": [10, "dataloss"],
        "/silent": "DownloadFailedError",
    }
    assert [ours.paths.count(path) for path in ("/dropped", "/dropped-once")] == [3, 2]
    assert sorted(f["error"]["kind"] for f in ours.failures) == ["connect", *["data_loss"] * 2]


def test_a_project_may_accept_broken_bodies(both, site):
    site.routes = {"/dropped": broken(), "/strict": broken()}
    paths = {"/dropped": {}, "/strict": {"download_fail_on_dataloss": True}}
    project = fetcher(paths, settings={"DOWNLOAD_FAIL_ON_DATALOSS": False})
    scrapy, *_ = both.agree(project)
    assert outcomes(scrapy) == {"/dropped": [10, "dataloss"], "/strict": "ResponseDataLossError"}


@pytest.mark.parametrize("by_attribute", [False, True])
def test_the_size_limits_apply(both, site, by_attribute):
    site.handler = lambda request: b"x" * 2000
    site.routes = {
        "/exact": b"x" * 1000,
        "/chunks": chunked(b"x" * 2000),
        "/bomb": gzipped(b"x" * 2000),
        "/announced": in_parts(b"x", length=2000, pause=30),
    }
    paths = {path: {} for path in ["/over", *site.routes]}
    paths |= {"/raised": {"download_maxsize": 3000}, "/unlimited": {"download_maxsize": 0}}
    if by_attribute:
        project = fetcher(paths, "    download_maxsize = 1000\n    download_warnsize = 1500")
    else:
        project = fetcher(paths, settings={"DOWNLOAD_MAXSIZE": 1000, "DOWNLOAD_WARNSIZE": 1500})
    results = both.agree(project)
    assert outcomes(results[0]) == {
        **dict.fromkeys(("/over", "/chunks", "/announced"), "DownloadCancelledError"),
        **{key: [2000] for key in ("/raised", "/unlimited")},
        "/bomb": "IgnoreRequest",
        "/exact": [1000],
    }
    assert all("download warn size (1500)" in result.stderr for result in results)
    assert [failure["error"]["kind"] for failure in results[1].failures] == ["too_large"] * 4


@pytest.mark.parametrize("by_attribute", [False, True])
def test_the_time_limit_applies(both, site, by_attribute):
    site.routes = {
        "/late": Response("x", delay=3),
        "/stalls": in_parts(b"x", b"x", b"x", b"x", length=4, pause=0.7),
        "/allowed": Response("x", delay=2),
    }
    paths = {"/late": {}, "/stalls": {}, "/allowed": {"download_timeout": 20}}
    settings = {"RETRY_TIMES": 1} | ({} if by_attribute else {"DOWNLOAD_TIMEOUT": 1})
    project = fetcher(
        paths, "    download_timeout = 1" * by_attribute, settings=settings, shared=False
    )
    scrapy, _ = both.agree(project)
    late = dict.fromkeys(("/late", "/stalls"), "DownloadTimeoutError")
    assert outcomes(scrapy) == late | {"/allowed": [1]}


def test_a_body_that_pauses_for_long_is_waited_for(both, site):
    async def pausing():
        yield b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nx"
        await asyncio.sleep(13)
        yield b"x"

    site.routes["/"] = lambda request: Raw(pausing())
    scrapy, _ = both.agree(fetcher({"/": {}}, shared=False))
    assert outcomes(scrapy) == {"/": [2]}


def test_a_signals_receiver_can_stop_a_download(both, site):
    site.handler = in_parts(b"xx", b"xx", length=4, pause=0.5)
    more = """
    @classmethod
    def from_crawler(cls, crawler):
        spider = super().from_crawler(crawler)
        crawler.signals.connect(spider.head, scrapy.signals.headers_received)
        crawler.signals.connect(spider.part, scrapy.signals.bytes_received)
        return spider

    def head(self, headers, body_length, request):
        if request.url.endswith(("head", "fail")) and body_length == 4:
            raise scrapy.exceptions.StopDownload(fail=request.url.endswith("fail"))

    def part(self, data, request):
        if request.url.endswith("part"):
            raise scrapy.exceptions.StopDownload(fail=False)
"""
    paths = {path: {} for path in ("/head", "/fail", "/part", "/all")}
    scrapy, *_ = both.agree(fetcher(paths, more))
    assert outcomes(scrapy) == {
        "/head": [0, "download_stopped"],
        "/part": [2, "download_stopped"],
        "/fail": "StopDownload",
        "/all": [4],
    }


def test_a_project_may_do_without_decompression(both, site):
    site.routes["/"] = packed = gzipped(b"x" * 2000)
    project = fetcher({"/": {}}, settings={"COMPRESSION_ENABLED": False}, shared=False)
    scrapy, ours = both.agree(project)
    assert outcomes(scrapy) == {"/": [len(packed.body)]}
    assert "accept-encoding" not in ours.log[-1].headers


MEDIA = """
class Case(scrapy.Spider):
    name = "case"
    start_urls = [SITE + "/0", SITE + "/1"]

    def parse(self, response):
        yield {FIELD: [response.urljoin(url) for url in response.css("a::attr(href)").getall()]}
"""


def linking(*urls):
    return "".join(f'<a href="{url}">x</a>' for url in urls)


def test_the_files_pipeline_stores_whole_files_and_no_broken_one(both, site):
    site.routes = {
        "/0": linking("/large.bin", "/dropped.bin"),
        "/1": linking("/again.bin", "/missing.bin", "data:text/plain,inline"),
        "/large.bin": Response(LARGE),
        "/dropped.bin": broken(),
        "/again.bin": fails_once(site, Response(b"y" * 100)),
    }
    settings = {"ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1}, "FILES_STORE": "out"}
    scrapy, *_ = both.agree(Project("FIELD = 'file_urls'" + MEDIA, settings))
    assert set(scrapy.files.values()) == {LARGE, b"y" * 100, b"inline"}
    checksums = {file["checksum"] for item in scrapy.items for file in item["files"]}
    assert hashlib.md5(LARGE).hexdigest() in checksums


def test_the_images_pipeline_makes_the_same_images_and_thumbnails(both, site):
    settings = {
        "ITEM_PIPELINES": {"scrapy.pipelines.images.ImagesPipeline": 1},
        "IMAGES_STORE": "out",
        "IMAGES_THUMBS": {"small": (8, 8)},
        "MEDIA_ALLOW_REDIRECTS": True,
    }
    project = Project("FIELD = 'image_urls'" + MEDIA, settings, needs=["PIL"])
    both.write(project)
    from PIL import Image

    def picture(side, kind):
        Image.new("RGB", (side, side), "red").save(file := io.BytesIO(), kind)
        return Response(file.getvalue(), headers={"Content-Type": f"image/{kind}"})

    site.routes = {
        "/0": linking("/large.bmp", "/moved.png"),
        "/1": linking("/again.png"),
        "/large.bmp": picture(2000, "bmp"),
        "/moved.png": Response(status=302, headers={"Location": "/small.png"}),
        "/small.png": picture(20, "png"),
        "/again.png": fails_once(site, picture(30, "png")),
    }
    scrapy, *_ = both.agree(project)
    assert len(scrapy.files) == 6
