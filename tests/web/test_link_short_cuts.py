"""The quick ways to read a link give what the general ones do."""

from hypothesis import given
from hypothesis import strategies as st

from crawlfleet.web.document import read_document
from crawlfleet.web.markup import start_tags
from crawlfleet.web.urls import Base, resolve

BASES = [
    "http://a.test/",
    "http://a.test/x/one.html?q=/y/",
    "http://a.test/x/two.html",
    "https://ann:pw@a.test:8443/x//",
    "https://[::1]/x/one.html",
]
HREF_PARTS = [
    *"/\\.?#:_ \tx1é%@",
    "..",
    "../",
    "./",
    "x.y/",
    "//",
    "http:",
    "https:",
    "http://",
    "https://",
    "b.test",
]
TAG_PARTS = [
    *(' href="x"', ' href="x#y"', ' href="#"', ' href=""', ' href="?a&amp;b#c"', ' href="\0"'),
    *(' href="&#35;z"', " href=y", ' rel="nofollow"', ' class="a>b"', ' data-href="z"', "/"),
    *(" href='x'", " href='q#\"'", ' href="it\'s"', ' rel="alternate"', " rel='nofollow'"),
]
TEXT_PARTS = ["one", " \n two ", "&lt;", "<b>", "</a>", "x" * 499, "<template>", "</template>"]


def joined(parts, most):
    return st.lists(st.sampled_from(parts), max_size=most).map("".join)


@given(joined(HREF_PARTS, 5))
def test_a_base_resolves_an_href_as_the_url_parser_does(href):
    for encoding in ("utf-8", "windows-1252"):
        for base in BASES:
            assert Base(base, encoding).resolve(href) == resolve(href, base, encoding)


@given(st.lists(st.tuples(joined(TAG_PARTS, 3), joined(TEXT_PARTS, 3)), max_size=5))
def test_links_in_the_usual_spelling_read_as_those_in_capitals(anchors):
    def links(html):
        document = read_document(BASES[1], html.encode(), b"text/html", want_links=True)
        return [(link.url, link.text, link.nofollow) for link in document.links]

    html = "".join(f"<a{attributes}>{text}</a>" for attributes, text in anchors)
    assert links(html) == links(html.replace("<a", "<A").replace("</a", "</A"))


def test_every_anchor_keeps_its_attributes_unless_plain_links_are_asked_for():
    tags = start_tags('<a href="x#1" id="a"><a href="x#2">')
    assert [tag[:2] for tag in tags] == [("a", ' href="x#1" id="a"'), ("a", ' href="x#2"')]
