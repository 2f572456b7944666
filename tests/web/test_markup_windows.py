"""A scan takes a window of the page at a time. benchmarks/stalls.py measures what that is for."""

from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawlfleet.web import markup
from crawlfleet.web.document import read_document
from crawlfleet.web.sitemaps import read_sitemap

PIECES = (
    *("<", ">", "</", "/", " ", "=", "x", "'", '"', "<!", "<?", "<!--", "-->", "--!>", "-"),
    *("<a ", "<A", "<abbr", "<div ", "<p>", '<span class="', "</span>", "<a href=1>", " href=2 "),
    *("<script>", "</script>", "<svg", "</svg>", "<template>", "</template>", "<title", "<meta "),
    '<a href="3">',
)
FAR = 3 * markup.WINDOW


def tags(html, window):
    with patch.object(markup, "WINDOW", window):
        found = list(markup.start_tags(html))
    # A value that is longer than the window is cut.
    hrefs = [(markup.attribute(tag[1], "href") or "")[:4] for tag in found]
    return [(name, start, end) for name, _, start, end in found], hrefs


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), min_size=8, max_size=40), st.integers(8, 40))
def test_the_size_of_the_window_changes_no_tag(pieces, window):
    html = "".join(pieces)
    assert tags(html, window) == tags(html, len(html))


@pytest.mark.parametrize(
    "html",
    [
        "<" * FAR + " <a href=/x>",
        "<b>" * FAR + "<a href=/x>",
        "<!--" + "<a href=/no>" * FAR + "--><a href=/x>",
        '<img alt="' + "<a href=/no>" * FAR + '"><a href=/x>',
        "<a " + "a " * FAR + "href=/x href=/no>",
        "<a style='" + "a" * FAR + "' href=/x>",
        '<a href="/x#' + "a" * FAR + '">',
        "<a href=/x><a href=/no " + "a " * FAR,
    ],
    ids=range(8),
)
def test_links_are_found_beyond_and_within_long_markup(html):
    page = read_document("http://a.test/", html.encode(), b"text/html", want_links=True)
    assert [link.url for link in page.links] == ["http://a.test/x"]


@pytest.mark.parametrize(
    "body",
    [
        b"<urlset>" + b"<" * 200_000 + b"<url><loc>/x</loc></url></urlset>",
        b'{"version":"https://jsonfeed.org","items":[{"a":"' + b'\\"' * FAR + b'","url":"/x"}]}',
    ],
    ids=["xml", "json"],
)
def test_a_sitemaps_entry_is_found_after_long_noise(body):
    assert [entry.url for entry in read_sitemap(body, "http://a.test/")] == ["http://a.test/x"]
