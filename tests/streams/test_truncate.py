import base64
import json

import pytest

from crawlfleet.streams.truncate import truncate

IDS = {"appid": "app", "crawlid": "c", "url": "http://a.test/"}
LIMIT = 5000


def test_the_body_and_links_are_cut_before_anything_else():
    raw = bytes(range(256)) * 100
    kept = {**IDS, "attrs": {"note": "n" * 3000}}
    links = [{"url": f"http://a.test/{n}", "text": ""} for n in range(500)]
    bulk = {"body": "é\0" * 9000, "raw_body": base64.b64encode(raw).decode(), "links": links}
    data = truncate(kept | bulk, LIMIT)
    cut = json.loads(data)
    assert LIMIT * 0.9 < len(data) <= LIMIT
    assert cut.items() >= (kept | {"truncated": True}).items()
    assert cut["body"] and bulk["body"].startswith(cut["body"])
    assert raw.startswith(base64.b64decode(cut["raw_body"], validate=True))
    assert cut["links"] == links[: len(cut["links"])]


@pytest.mark.parametrize(
    "large",
    [
        {"error": {"kind": "spider_error", "message": "m" * 99_000}},
        {"domains": {f"d{n}.test": {"total": n} for n in range(3000)}},
        {"item": {"rows": [["x" * 99_000]]}, "body": None},
        {"title": "t" * 99_000, "body": "b" * 99_000},
    ],
)
def test_any_other_large_field_is_cut_too(large):
    data = truncate(IDS | large, LIMIT)
    assert len(data) <= LIMIT
    assert json.loads(data).items() >= (IDS | {"truncated": True}).items()
