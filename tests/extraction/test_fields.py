"""`fields` and `each`, and the requests that are rejected before a crawl."""

import pytest

from crawlfleet.cli.content_flags import content_options
from crawlfleet.plugins.registry import validate
from crawlfleet.utils.errors import InvalidRequest, UsageError
from crawlfleet.web.content.fields import read_fields
from tests.support.loop_cluster import IDS

SHOP = """<h1>Books</h1>
<div class=book><a href=/a title="A &amp; B">A<!-- x --> &amp; <b>B</b></a><span class=price>
  <i></i> £5 </span><ul><li>old</li><li>rare</li></ul></div>
<div class=book><a href=/c>C</a></div>"""


@pytest.mark.parametrize(
    ("selector", "value"),
    [
        (".price::text", "£5"),
        ("a::attr(title)", "A & B"),
        ("a", "A & B"),
        ("ul", "old rare"),
        ("//a/@href", "/a"),
        ("(//a)[2]/text()", "C"),
        ("count(//li)", "2"),
        ("normalize-space(//span)", "£5"),
        ("//div[has-class('book')][not(span)]/a", "C"),
        ("//a[re:test(@href, 'c$') and (1 = 1)]", "C"),
        ("div:contains('rare') > a::attr(href)", "/a"),
        (".absent", None),
    ],
)
def test_a_field_is_the_first_value_that_its_selector_gives(selector, value):
    assert read_fields(SHOP, {"x": selector}, None, xml=False).value == {"x": value}


def test_each_gives_a_row_for_every_match_and_no_row_borrows_from_another():
    fields = {"url": "a/@href", "price": "//span", "tags[]": "li::text", "page": "/html//h1"}
    assert read_fields(SHOP, fields, ".book", xml=False).value == [
        {"url": "/a", "price": "£5", "tags": ["old", "rare"], "page": "Books"},
        {"url": "/c", "price": None, "tags": [], "page": "Books"},
    ]
    assert read_fields(SHOP, fields, ".film", xml=False) == ([], ["unmatched/each"])


def test_xml_is_read_without_its_namespaces():
    xml = "<?xml version='1.0'?><shop xmlns='urn:x'><Item><link>a</link></Item></shop>"
    assert read_fields(xml, {"x": "link"}, "//Item", xml=True).value == [{"x": "a"}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({"fields": {"x": bad}}, "fields.x.*neither CSS")
            for bad in ("div[", ".a::txt", "p:nosuch", "//a[nosuch()]", "//a[$v]", "a::attr(")
        ),
        ({"fields": {"x": " "}}, "empty"),
        ({"fields": {"": "a"}}, "names"),
        ({"fields": {"x": "a", "x[]": "a"}}, "beside"),
        ({"each": "li"}, "needs fields"),
        ({"each": "li::text", "fields": {"x": "a"}}, "must name elements"),
        ({"each": "count(//a)", "fields": {"x": "a"}}, "must name elements"),
        ({"main_content": "div[", "extract": ["text"]}, "not a CSS selector"),
        ({"main_content": "//main", "extract": ["text"]}, "not a CSS selector"),
        ({"main_content": False}, "no effect"),
        ({"extract": ["html"]}, "must be one of"),
        ({"dedupe": True}, "must be one of"),
        ({"keep_body": False, "spiderid": "mine"}, "only with the spider link"),
    ],
)
def test_a_request_that_cannot_work_is_rejected(options, message):
    with pytest.raises(InvalidRequest, match=message):
        validate(IDS | {"url": "example.com"} | options)


def test_flags_are_read_as_people_type_them():
    options = content_options(["Markdown, text", "text"], "False", True, ["a = a[x=y]"], None, None)
    assert options["extract"] == ["markdown", "text"] and options["main_content"] is False
    assert options["fields"] == {"a": "a[x=y]"}
    for fields in (["a[rel=next]"], [".price"], ["a=b", "a=c"]):
        with pytest.raises(UsageError, match="--field"):
            content_options(None, None, False, fields, None, None)
