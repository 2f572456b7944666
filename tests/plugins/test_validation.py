"""Which kind a request is, and what a bad one is told."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlfleet.plugins.registry import PLUGINS, parse_json, validate
from crawlfleet.utils.errors import InvalidRequest

IDS = {"appid": "app", "crawlid": "job"}
CRAWL = IDS | {"url": "http://a.test/"}
ACTION = IDS | {"action": "stop", "spiderid": "link", "uuid": "u"}
STATS = {"appid": "app", "uuid": "u"}
DOMAIN = STATS | {"action": "domain-update", "domain": "a.test", "hits": 1, "window": 1}
VALID = {"crawl": CRAWL, "action": ACTION, "stats": STATS, "domain": DOMAIN}

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


def refusal(request: dict) -> InvalidRequest:
    with pytest.raises(InvalidRequest) as caught:
        validate(request)
    return caught.value


@pytest.mark.parametrize("kind", VALID)
def test_a_request_reaches_its_kind_and_optional_fields_may_be_null(kind):
    nulls = dict.fromkeys(PLUGINS[kind].schema["properties"])

    assert validate(VALID[kind]).name == validate(nulls | VALID[kind]).name == kind


@pytest.mark.parametrize(
    ("request_", "field", "words"),
    [
        ({}, "appid", "is required"),
        (IDS, "url", "is required"),
        (IDS | {"urls": []}, "urls", "at least one"),
        (IDS | {"urls": ["a.test", 7]}, "urls.1", "must be a URL"),
        (IDS | {"urls": [{"url": "a.test", "ip": "x"}]}, "urls.0.ip", "IPv4 or IPv6"),
        (CRAWL | {"urls": ["a.test"]}, "urls", "give one of them"),
        (CRAWL | {"url": "file:///notes.txt"}, "url", "http"),
        (CRAWL | {"crawlid": 7}, "crawlid", "must be of type string"),
        (CRAWL | {"appid": ""}, "appid", "1 or more characters"),
        (CRAWL | {"appid": "\ud800"}, "appid", "surrogate"),
        (CRAWL | {"max_page": 1}, "max_page", "did you mean max_pages?"),
        (CRAWL | {"priority": 101}, "priority", "at most 100"),
        (CRAWL | {"priority": True}, "priority", "must be of type integer"),
        (CRAWL | {"maxdepth": -2}, "maxdepth", "at least -1"),
        (CRAWL | {"allowed_domains": "a.test"}, "allowed_domains", "must be of type array"),
        (CRAWL | {"deny_regex": ["a", "("]}, "deny_regex.1", ""),
        (CRAWL | {"attrs": {"x": float("nan")}}, "attrs", "NaN"),
        (CRAWL | {"attrs": json.loads('{"a":' * 70 + "1" + "}" * 70)}, "attrs", "nested"),
        (CRAWL | {"method": "GET /"}, "method", "HTTP method"),
        (ACTION | {"action": "halt"}, "action", 'one of "info", "stop"'),
        (ACTION | {"crawlid": None}, "crawlid", "required to stop"),
        (STATS | {"stats": "everything"}, "stats", 'one of "all"'),
        (DOMAIN | {"window": None}, "window", "must be given"),
    ],
)
def test_a_refusal_names_the_field_and_the_rule(request_, field, words):
    error = refusal(request_)

    assert error.field == field
    assert words in error.message


@pytest.mark.parametrize(
    "fields",
    [
        {"cookie": "hunter2\n"},
        {"cookie": ["hunter2"]},
        {"cookie": "hunter2" * 10_000},
        {"headers": {"Authorization": "hunter2\r"}},
        {"headers": {"Authorization": {"hunter2": 1}}},
        {"headers": {"Authorization: hunter2": ""}},
        {"headers": {"Authorization: hunter2": None}},
        {"headers": "Authorization: hunter2"},
        {"url": "ftp://me:hunter2@a.test/"},
        {"url": "http://me:hunter2@a b/"},
    ],
    ids=lambda fields: repr(fields)[:50],
)
def test_a_refusal_quotes_no_secret(fields):
    assert "hunter2" not in str(refusal(CRAWL | fields))


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (b" ", "empty"),
        (b"\xff\xfe", "not UTF-8"),
        (b"{bad", "not valid JSON"),
        (b'{"priority": NaN}', "NaN"),
        (b'{"priority": 1e999}', "1e999"),
        (b"[1]", "not an object"),
    ],
)
def test_a_record_that_is_no_json_object_is_told_why(record, words):
    with pytest.raises(InvalidRequest, match=words):
        parse_json(record)


@pytest.mark.parametrize("kind", VALID)
@given(data=st.data())
def test_any_value_of_any_field_is_accepted_or_refused_in_words(kind, data):
    names = st.sampled_from(sorted(PLUGINS[kind].schema["properties"]))
    request = VALID[kind] | data.draw(st.dictionaries(names, VALUES, min_size=1, max_size=2))
    try:
        assert validate(request) in PLUGINS.values()
    except InvalidRequest as error:
        assert error.field and error.message
