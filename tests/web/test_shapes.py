import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlfleet.web.document import read_document
from crawlfleet.web.figures import figures_of
from crawlfleet.web.phrases import Phrases
from crawlfleet.web.shapes import patterns_of, repeats_segments, template_of
from crawlfleet.web.views import ViewFinder


def read(html, url="http://a.test/d/p"):
    return read_document(url, html.encode(), b"text/html; charset=utf-8", want_links=True)


@pytest.mark.parametrize(
    ("path", "patterns"),
    [
        ("/2026/01/page-3.html", ["/#/#/page-#.html"]),
        ("/2026/March/marching", ["/#/#/marching"]),
        ("/s?b=1&a=2&b=3", ["/s?a&b", "/s?"]),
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
        Phrases(read(html), from_same_pattern=True)
        for html in ("<li>苹果 1<li>Pear, plum (20)", "<li>Plum, pear (3)<li>苹果 44")
    )
    assert first.body == second.body >= {"苹果", "pear", "plum"}


@given(st.lists(st.sampled_from(["<h1>", "</h1>", "<title>", ".jpg'", "<a href=%ff>"]) | st.text()))
def test_any_page_can_be_cut_up(parts):
    phrases = Phrases(read("".join(parts)), from_same_pattern=False)
    assert all(isinstance(phrases.stripped(phrase), str) for phrase in phrases.body)


@pytest.mark.parametrize(
    ("page", "kind", "link", "expected"),
    [
        ("/a", "", "/a?do=edit", "do=edit"),
        ("/files/", "", "/files/?C=N;O=D", "C=N&O=D"),
        ("/wiki/A:b", "", "/index.php?title=A%3Ab&action=diff&oldid=7", "action=diff&oldid=#"),
        ("/w?id=a", "", "/w?id=a&do=edit", "do=edit"),
        ("/", "", "/w?id=start&do=edit", "do=edit"),
        ("/w?id=a&do=recent", "do=recent", "/w?id=b&do=diff", "do=diff"),
        ("/w?id=a&do=recent", "do=recent", "/w?id=b", ""),
        ("/w?id=a", "", "/w?id=b", ""),
        ("/list", "", "/list?page=2", ""),
        ("/list?lang=en", "", "/item?lang=en", ""),
    ],
)
def test_a_view_names_its_page_and_adds_a_word(page, kind, link, expected):
    document = read('<a href="/w?id=start">home</a>', "http://a.test" + page)
    assert ViewFinder(document, kind).kind_of("http://a.test" + link) == expected


def test_dates_counts_of_links_and_the_numbers_of_the_url_are_no_figures():
    html = (
        "<h1>Day 17, 5 March 2026 at 10:15, 2026-03-05</h1><a href=x>Page 3</a> <b>44</b> Red (12)"
        "<p>Rain: 1.5mm</p><table><tr><td>62 t</td></tr></table>"
    )
    figures = figures_of(read(html, "http://a.test/day/017"))
    assert [(f.value, f.fills_cell) for f in figures] == [("1.5", False), ("62", True)]
