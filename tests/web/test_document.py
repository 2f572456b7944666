import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlfleet.web.document import read_document
from crawlfleet.web.markup import text_of

PAGE = "http://a.test/d/p.html"
HTML = b"<!-- x --> <!DOCTYPE html><a href=/1>"
XHTML = b'<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><script/><a href="/1"/>'


@pytest.mark.parametrize(
    ("body", "content_type", "kind"),
    [
        (b"\x89PNG\r\n\x1a\n", b"image/png", "binary"),
        (b"%PDF-1.7 plain so far", b"text/html", "binary"),
        (b"\x00\x01\x02", None, "binary"),
        (b"\x00\x01\x02", b"text/plain", "binary"),
        (b"abc", b"application/octet-stream", "binary"),
        (b"\x00" * 300, b"text/html", "text"),
        (b"", None, "text"),
        (b"hello", b"nonsense", "text"),
        ("hi".encode("utf-16"), b"text/plain", "text"),
        (b'{"a": "<a href=/1>"}', b"application/ld+json", "text"),
        (HTML, b"text/plain", "text"),
        (HTML, None, "html"),
        (HTML, b"application/octet-stream", "html"),
        (HTML, b"image/jpeg", "html"),
        (HTML.decode().encode("utf-16"), None, "html"),
        (b"<a href=/1>", b"TEXT/HTML, text/html", "html"),
        (XHTML, b"application/xhtml+xml", "html"),
        (XHTML, b"text/xml", "html"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_missing_or_wrong_type_is_sniffed(body, content_type, kind):
    document = read_document(PAGE, body, content_type, want_links=True)
    assert kind == ("binary" if document.text is None else "html" if document.links else "text")


@pytest.mark.parametrize("want_links", [True, False])
def test_the_title_is_the_first_outside_svg(want_links):
    body = b"<a href=/1><svg><title>icon</title></svg><title> A &amp;\n<B> </title><title>2</title>"
    document = read_document(PAGE, body, b"text/html", want_links=want_links)
    assert (document.title, len(document.links)) == ("A & <B>", want_links)


def test_style_sheets_are_read_on_demand():
    body = b"""<title>no</title><base href=/b/><link rel="Stylesheet" href=s.css><link rel=icon
        href=i><style>no</style><p>one<p title="no>">two &lt; 3<!-- no --><script>no</script>"""
    document = read_document(PAGE, body, b"text/html", want_links=False)
    assert document.stylesheets() == ["http://a.test/b/s.css"]
    assert text_of(document.html, " ") == "one two < 3"


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        *(("", unit) for unit in ("<div>", "<b id=1><p>x", "<!--", "<a ", "<a x='", "<meta", "<")),
        *(("", unit) for unit in ("<svg>", "<style ", "<style/", "<!", "&", "<title>")),
        *(("<script>", unit) for unit in ("<!--<script>", "location='", "/*location='a'", " ")),
        ("<script>location", " "),
        ("<p x", " "),
        ("<p>&#", "0"),
        ("<p>&#", "9"),
        ("<meta http-equiv=refresh content='0", " "),
        ("<meta http-equiv=content-type content='charset", " "),
    ],
)
def test_a_pathological_page_ends_and_keeps_its_links(start, repeated):
    body = ("<a href=/1>" + start + repeated * (500_000 // len(repeated)) + "'>").encode()
    document = read_document(PAGE, body, None, want_links=True)
    assert document.links[0].url == "http://a.test/1"
    assert len(document.links[0].text) <= 500
    assert len(text_of(document.html, " ")) <= len(body)


MARKUP = st.sampled_from(
    b"<a href= <base <meta charset= <title> <script> location=' ' > &# &#xD800; \\ud800".split()
)
HEADER = st.none() | st.binary() | st.binary().map(b"text/html;charset=".__add__)


@given(st.lists(MARKUP | st.binary()).map(b"".join), HEADER, HEADER, HEADER)
def test_any_bytes_as_page_and_headers_give_valid_text(body, content_type, refresh, robots_tag):
    document = read_document(
        PAGE, body, content_type, want_links=True, refresh=refresh, robots_tag=robots_tag
    )
    texts = [document.text, document.title, text_of(document.html, " "), *document.stylesheets()]
    texts += [link.url + link.text for link in document.links]
    assert all(text.encode().decode() == text for text in texts if text)
