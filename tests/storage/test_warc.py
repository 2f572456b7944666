import base64
import hashlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlfleet.formats.entries import read_entry
from crawlfleet.formats.warc import warc_records
from tests.support.archives import ITEM, as_bytes, page, read_warc


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("warc") / "a.warc.gz"

    def archive(*records):
        path.write_bytes(b"".join(warc_records(read_entry(as_bytes(r))) for r in records))
        return read_warc(path)

    return archive


def test_a_page_is_a_response_and_its_other_fields(archive):
    record = page(ip="192.0.2.1", attrs={"a": 1})
    response, about = archive(record)
    assert (response.warc.protocol, response.kind) == ("WARC/1.1", "response")
    assert (response.http.statusline, response.payload) == ("200 OK", b"<p>hello")
    assert response.warc["WARC-Date"] == "2026-01-02T03:04:05.678901Z"
    assert response.warc["WARC-IP-Address"] == "192.0.2.1"
    assert response.warc["WARC-Truncated"] is None
    assert about.warc["WARC-Concurrent-To"] == response.warc["WARC-Record-ID"]
    assert about.warc["Crawlfleet-Kind"] == "page"
    del record["body"], record["body_encoding"]
    assert json.loads(about.payload) == record


def test_headers_that_are_untrue_of_the_payload_are_set_aside(archive):
    untrue = {"Content-Encoding": "br", "Transfer-Encoding": "chunked", "Content-Length": "3"}
    untrue["Content-MD5"] = "x"
    headers = {"Set-Cookie": ["a=1", "b=2"], "X-Note": ["thé; x"]}
    response, _ = archive(page(response_headers=headers | {n: [v] for n, v in untrue.items()}))
    assert response.http.headers == [
        *[("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("X-Note", "thé; x")],
        *((f"X-Crawler-{name}", value) for name, value in untrue.items()),
        ("Content-Length", "8"),
    ]


def test_a_coding_that_the_crawler_cannot_undo_stays(archive):
    response, _ = archive(page(response_headers={"Content-Encoding": ["compress"]}))
    assert response.http["Content-Encoding"] == "compress"


def test_a_truncated_page_is_marked(archive):
    response, _ = archive(page(truncated=True, response_headers={"Content-Length": ["99"]}))
    assert (response.warc["WARC-Truncated"], response.http["Content-Length"]) == (
        "unspecified",
        "8",
    )


@pytest.mark.parametrize(
    ("fields", "profile"),
    [({}, "identical-payload-digest"), ({"status_code": 304, "body": ""}, "server-not-modified")],
)
def test_an_unchanged_page_is_a_revisit_of_the_stored_response(archive, fields, profile):
    first = page(change="new")
    again = page(day=9, change="unchanged", last_changed=first["timestamp"]) | fields
    response, _, revisit, _ = archive(first, again)
    assert (revisit.kind, revisit.payload) == ("revisit", b"")
    assert revisit.warc["WARC-Profile"] == f"http://netpreserve.org/warc/1.1/revisit/{profile}"
    assert revisit.warc["WARC-Refers-To-Target-URI"] == response.url
    assert revisit.warc["WARC-Refers-To-Date"] == response.warc["WARC-Date"]
    digest = "sha256:" + base64.b32encode(hashlib.sha256(b"<p>hello").digest()).decode()
    assert revisit.warc["WARC-Payload-Digest"] == response.warc["WARC-Payload-Digest"] == digest


def test_an_unchanged_page_with_a_new_body_is_a_response_for_later_revisits(archive):
    first = page(day=3, change="unchanged", last_changed=page()["timestamp"])
    first["body_changed_at"] = first["timestamp"]
    response, _, revisit, _ = archive(first, first | {"timestamp": page(day=4)["timestamp"]})
    assert (response.kind, revisit.kind) == ("response", "revisit")
    assert revisit.warc["WARC-Refers-To-Date"] == response.warc["WARC-Date"]


def test_each_redirect_is_a_response_unless_the_chain_came_back_to_its_url(archive):
    via = [f"http://a.test/{name}" for name in ("page", "gate", "refresh", "unknown", "last")]
    *hops, response, _ = archive(
        page("/page", redirect_urls=via, redirect_statuses=[302, 303, 200, 0, 308])
    )
    assert [(hop.url, hop.http.statusline, hop.http["Location"]) for hop in hops] == [
        (via[1], "303 See Other", via[2]),
        (via[4], "308 Permanent Redirect", response.url),
    ]


def test_a_page_is_stored_under_the_url_that_was_fetched(archive):
    response, about = archive(page(response_url="http://a.test/?utm_source=x"))
    assert (response.url, about.url) == (
        "http://a.test/?utm_source=x",
        "urn:crawlfleet:page:" + response.url,
    )


def test_a_page_without_its_body_is_not_stored_as_an_empty_one(archive):
    [about] = archive({name: value for name, value in page().items() if "body" not in name})
    assert (about.kind, about.warc["Crawlfleet-Kind"]) == ("metadata", "page")


def test_a_rendered_page_is_marked_and_its_screenshot_is_a_record_of_its_own(archive):
    response, about, view = archive(
        page(rendered=True, screenshot=base64.b64encode(b"PNG").decode())
    )
    assert response.warc["Crawlfleet-Rendered"] == "true" and b"screenshot" not in about.payload
    assert (view.kind, view.url, view.payload) == ("resource", "urn:view:http://a.test/", b"PNG")


def test_an_item_is_kept_where_no_replay_takes_it_for_its_page(archive):
    [item] = archive(ITEM)
    assert (
        item.kind,
        item.warc["Crawlfleet-Kind"],
    ) == ("metadata", "item")
    assert item.url == "urn:crawlfleet:item:" + ITEM["url"]
    assert json.loads(item.payload) == ITEM
    [item] = archive(ITEM | {"url": None})
    assert (item.warc["Crawlfleet-Kind"], item.url) == ("item", "urn:crawlfleet:item:")


@pytest.mark.parametrize(
    "value",
    [
        *(b"", b"\xff\xfe", b"null", b"[1]", b"{bad", b'{"url": NaN}', b"[" * 100_000),
        page(body_encoding="text", encoding="ascii") | {"body": "中"},
        page(body_encoding="text", encoding="no such"),
        page(raw_body="not base64"),
        page(timestamp="0001-01-01T00:00:00+09:00"),
        page(url="ftp://a.test/"),
        as_bytes(page(attrs=7.5)).replace(b"7.5", b"1e999"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_record_that_is_not_ours_is_kept_as_it_came(archive, value):
    other, response, _ = archive(value, page())
    assert (other.warc["Crawlfleet-Kind"], other.payload) == ("other", as_bytes(value))
    assert response.payload == b"<p>hello"


TEXT = st.text(st.sampled_from("a :\r\n\0é\x85\ud800"), max_size=6)


@given(TEXT, st.dictionaries(TEXT, st.lists(TEXT, max_size=2)), st.binary())
def test_no_text_in_a_page_breaks_the_framing(archive, text, headers, body):
    record = page("/" + text, body, status_msg=text, ip=text, response_headers=headers)
    response, about = archive(record)
    assert (response.payload, json.loads(about.payload)["url"]) == (body, record["url"])


@given(
    st.sampled_from([*page(), "ip", "last_changed"]), st.sampled_from([None, 1, "", [1], {"": 1}])
)
def test_no_field_of_the_wrong_type_harms_the_next_record(archive, name, value):
    *kept, response, _ = archive(page(change="unchanged") | {name: value}, page("/next"))
    assert kept and response.url == "http://a.test/next"
