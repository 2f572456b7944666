"""What holds of any WACZ file. tests/replay gives some to the validator and to pywb."""

import gzip
import hashlib
import io
import json
from zipfile import ZIP_STORED, ZipFile

from warcio.archiveiterator import ArchiveIterator

from crawlfleet.formats import cdxj
from tests.formats.test_tables import convert
from tests.support.archives import ITEM, page


def test_the_index_finds_every_capture_of_both_passes(monkeypatch):
    monkeypatch.setattr(cdxj, "BLOCK_LINES", 2)
    moved = page("/b", redirect_urls=["http://a.test/z"], redirect_statuses=[301], title="B")
    copy = page("/copy", duplicate_of="http://a.test/b")
    first = convert(".wacz", moved, ITEM, copy, page("/c.png", asset="image"))
    package = ZipFile(io.BytesIO(convert(".wacz", page("/a"), earlier=first)))

    for resource in json.loads(package.read("datapackage.json"))["resources"]:
        content = package.read(resource["path"])
        assert resource["hash"] == "sha256:" + hashlib.sha256(content).hexdigest()
        assert resource["bytes"] == len(content)
    assert {i.compress_type for i in package.infolist() if ".gz" in i.filename} == {ZIP_STORED}
    lines = []
    for block in package.read("indexes/index.idx").splitlines()[1:]:
        key, time, place = block.split(b" ", 2)
        lines += gzip.decompress(_range(package, "indexes", json.loads(place))).splitlines()
        assert lines[-2].startswith(key + b" " + time)
    found = []
    for line in lines:
        key, time, entry = line.decode().split(" ", 2)
        record = next(ArchiveIterator(io.BytesIO(_range(package, "archive", json.loads(entry)))))
        assert record.rec_headers["WARC-Target-URI"] == json.loads(entry)["url"]
        found.append((key, time, record.http_headers.get_statuscode()))
    assert found == [
        (f"test,a)/{path}", "20260102030405", status)
        for path, status in [("a", "200"), ("b", "200"), ("c.png", "200"), ("z", "301")]
    ]
    _, *pages = map(json.loads, package.read("pages/pages.jsonl").splitlines())
    assert [entry["title"] for entry in pages] == ["B", "http://a.test/a"]


def _range(package, folder, place):
    start = int(place["offset"])
    return package.read(f"{folder}/{place['filename']}")[start : start + int(place["length"])]
