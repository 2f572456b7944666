"""Makes records for `store`, and reads archives as their users would."""

import base64
import gzip
import hashlib
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from warcio.archiveiterator import ArchiveIterator
from warcio.statusandheaders import StatusAndHeaders

from tests.support.web_server import Raw, Response

ITEM = {
    "appid": "app",
    "crawlid": "job",
    "spiderid": "books",
    "attrs": None,
    "result_id": "i1",
    "url": "http://a.test/b",
    "timestamp": "2026-01-02T03:04:05.000000",
    "item": {"t": "é"},
}
_GBK = "<meta charset=gbk><title>中文</title><p>爬虫集群的存档".encode("gbk")
SERVED = {
    "/gbk": _GBK,
    "/png": b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4,
    "/bom": b"\xef\xbb\xbf<p>caf\xc3\xa9",
    "/broken": b"<meta charset=utf-8><p>\xff\xfe not UTF-8",
    "/latin": b"<meta charset=iso-8859-1><p>caf\xe9 \x81\x93",
    "/packed": b"<p>gzip and chunks " * 50,
    "/empty": b"",
}


def serve_awkward_pages(site) -> None:
    """`SERVED`, with links to it at `/`."""
    packed = gzip.compress(SERVED["/packed"])
    site.routes |= SERVED | {
        "/": "".join(f'<a href="{path}">x</a>' for path in SERVED),
        "/png": Response(SERVED["/png"], headers={"Content-Type": "image/png"}),
        "/packed": Raw(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip\r\n"
            b"Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
            b"%x\r\n%s\r\n0\r\n\r\n" % (len(packed), packed)
        ),
    }


def page(path="/", body=b"<p>hello", day=2, **fields) -> dict:
    return {
        "url": f"http://a.test{path}",
        "status_code": 200,
        "status_msg": "OK",
        "timestamp": f"2026-01-{day:02}T03:04:05.678901",
        "response_headers": {"Content-Length": [str(len(body))]},
        "content_hash": hashlib.sha256(body).hexdigest(),
        "body_encoding": "base64",
        "body": base64.b64encode(body).decode(),
    } | fields


def as_bytes(record) -> bytes:
    return record if isinstance(record, bytes) else json.dumps(record).encode()


class Stored(NamedTuple):
    kind: str
    url: str | None
    warc: StatusAndHeaders
    http: StatusAndHeaders | None
    payload: bytes


def read_warc(*paths: Path) -> list[Stored]:
    """Fails on a wrong digest or a torn file."""
    found = []
    for path in sorted(paths):
        gzip.decompress(path.read_bytes())
        with path.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                warc, payload = record.rec_headers, record.content_stream().read()
                url = warc["WARC-Target-URI"]
                found.append(Stored(record.rec_type, url, warc, record.http_headers, payload))
    return found


def bodies(*paths: Path) -> list[tuple[str, bytes]]:
    """The URL path and the payload of each response."""
    responses = (record for record in read_warc(*paths) if record.kind == "response")
    return [("/" + record.url.split("/", 3)[3], record.payload) for record in responses]


def warcio_check(*paths: Path) -> None:
    result = subprocess.run(
        [sys.executable, "-m", "warcio.cli", "check", "-v", *paths], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert "digest pass" in result.stdout and "failed" not in result.stdout
