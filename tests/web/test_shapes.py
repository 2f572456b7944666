import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlfleet.web.document import read_document
from crawlfleet.web.phrases import Phrases
from crawlfleet.web.shapes import patterns_of, repeats_segments, template_of


def read(html, url="http://a.test/d/p"):
    return read_document(url, html.encode(), b"text/html; charset=utf-8", want_links=True)


@pytest.mark.parametrize(
    ("path", "patterns"),
    [
        ("/2026/01/page-3.html", ["/#/#/page-#.html"]),
        ("/s?b=1&a=2&b=3", ["/s?a&b", "/s"]),
        ("/9f86d081884c7d65/cart", ["/*/cart"]),
        ("/(S(lit3py55t21z5v55vlm25s55))/cart", ["/(S(*))/cart"]),
        ("/xQ-bTRwkPzeLmA==/cart", ["/*/cart"]),
        ("/documentation/getting-started-with-the-api/ArrayList", None),
    ],
)
def test_numbers_and_tokens_are_folded_and_words_are_not(path, patterns):
    assert patterns_of("http://a.test" + path) == tuple("a.test" + p for p in patterns or [path])


def test_a_segment_may_come_four_times_and_a_number_any_number_of_times():
    assert not repeats_segments("http://a.test" + "/a/b" * 4 + "/0" * 9 + "?p=/a/a")
    assert repeats_segments("http://a.test" + "/a/b" * 5)


def test_a_template_is_the_file_names_of_the_style_sheets():
    sheet = '<link rel="stylesheet" href="{}">'.format
    assert template_of(read(sheet("../b.css?v=1") + sheet("/x/a2.css"))) == "a#.css b.css"
    assert template_of(read("<p>plain")) == ""


def test_order_and_numbers_make_no_new_phrase():
    first, second = (
        Phrases(read(html), among_kin=True)
        for html in ("<li>苹果 1<li>Pear, plum (20)", "<li>Plum, pear (3)<li>苹果 44")
    )
    assert first.body == second.body >= {"苹果", "pear", "plum"}


@given(st.lists(st.sampled_from(["<h1>", "</h1>", "<title>", ".jpg'", "<a href=%ff>"]) | st.text()))
def test_any_page_can_be_cut_up(parts):
    phrases = Phrases(read("".join(parts)), among_kin=False)
    assert all(isinstance(phrases.gist(phrase), str) for phrase in phrases.body)
