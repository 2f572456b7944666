import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from crawlfleet.web.document import Document, read_document
from crawlfleet.web.links import MAX_LINKS
from crawlfleet.web.urls import MAX_URL_LENGTH, resolve

PAGE = "http://a.test/d/p.html"


def read(html: str, **headers: bytes) -> Document:
    return read_document(
        PAGE, html.encode(), b"text/html;charset=utf-8", want_links=True, **headers
    )


def paths(html: str, **headers: bytes) -> list[str]:
    return [link.url.removeprefix("http://a.test") for link in read(html, **headers).links]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ('<a href="/1"><a href="http://[oops"><a href="http://"><a href="/2">', ["/1", "/2"]),
        ('<!-- <base href="http://old.test/"> <a href="/c">c</a> --><a href="n">x</a>', ["/d/n"]),
        ('<base href="/shop/"><base href="/other/"><a href="n">x</a>', ["/shop/n"]),
        ("<a href=n><base target=_top><base href=/shop/>", ["/shop/n"]),
        ('<base href="http://["><base href="/other/"><a href=n>', ["/d/n"]),
        ('<a href="\n  http://b.test/x \n">', ["http://b.test/x"]),
        ("<A HREF = /1#a><a href='/1#b'><a href=../1>", ["/1"]),
        ("<area href=/1><iframe src=/2></iframe><frame src=/3><img src=/4>", ["/1", "/2", "/3"]),
        ("<a href=mailto:a@b><a href=javascript:go()><a name=x><a data-href=/1>", []),
        ('<a href="/?a&copy=1&region&amp;b&#61;&#x32;">', ["/?a&copy=1&region&b=2"]),
        ('<p title="> <a href=/1>"><textarea><a href=/2></textarea>', []),
        ("<template><a href=/1></template><noscript><a href=/2></noscript>", ["/2"]),
        ("<template shadowrootmode=open><a href=/1></template>", ["/1"]),
        ("<svg><style/><a href=/1></a></svg>", ["/1"]),
        ("<script><!-- <script></script> <a href=/1> --></script><a href=/2>", ["/2"]),
        ('<base href="/v2/"><meta content="0; url=n" http-equiv="refresh">', ["/v2/n"]),
        ("""<meta http-equiv=Refresh content="1.5,URL = '/1' x">""", ["/1"]),
        ('<meta http-equiv=refresh content="0;/1">', ["/1"]),
        ('<meta http-equiv=refresh content="30"><meta http-equiv=refresh content="5; ">', []),
        ("""<body onload="location='/1'">""", ["/1"]),
        ("<script type=text/template>location = '/1'</script>", []),
    ],
)
def test_links_are_found_as_a_browser_finds_them(html, expected):
    assert paths(html) == expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('window.location.href = "/next";', ["/next"]),
        ("location='/1'; top.location.replace( '/2' ); location.assign(`/3`)", ["/1", "/2", "/3"]),
        (r'document.location = "http:\/\/b.test\/\x61\u0062"', ["http://b.test/ab"]),
        ("<!--\nx = 'http://'; location = '/1' //-->", ["/1"]),
        ("""setTimeout("location.href='/1'", 500)""", ["/1"]),
        ("// location = '/1'\n/* location = '/2' */", []),
        ("location = '/item/' + id; location = `/${id}`; if (location == '/1') {}", []),
        ("var location = 'Paris'; shop.location = 'Rome'; allocation = '5'", []),
    ],
)
def test_a_plain_javascript_redirect_is_a_link(script, expected):
    assert paths(f"<script>{script}</script>") == expected


def test_a_refresh_header_is_a_link_that_ignores_the_base():
    assert paths("<base href=/v2/>", refresh=b"0; url=n") == ["/d/n"]


def test_a_url_is_nofollow_only_if_every_link_to_it_is():
    html = """<a rel="ugc nofollow" href="/1"><a rel="nofollowing" href="/2">
        <a rel=NOFOLLOW href=/3><a href=../3><a rel=NOFOLLOW href=/4>"""
    assert [link.nofollow for link in read(html).links] == [True, False, False, True]


@pytest.mark.parametrize(
    ("meta", "header", "nofollow"),
    [
        ('name=ROBOTS content="noindex,NoFollow"', b"", True),
        ("name=crawlfleet content=none", b"", True),
        ("name=otherbot content=nofollow", b"", False),
        ('name=robots content="max-image-preview: none"', b"", False),
        ("", b"max-snippet: 5, nofollow", True),
        ("", b"otherbot: noindex, nofollow", False),
        ("", b"otherbot: noindex, crawlfleet: none", True),
    ],
)
def test_a_whole_page_can_be_nofollow(meta, header, nofollow):
    assert read(f"<a href=/1><meta {meta}>", robots_tag=header).links[0].nofollow is nofollow


def test_link_text_is_what_a_reader_sees():
    html = f"""<a href=/1> Fish &amp;\n <b>chi</b>ps<!-- no --><script>no</script></a> no
        <td><a href=/2>open</td>no<area href=/3>no<a href=/4>{"x" * 9999}"""
    assert [link.text for link in read(html).links] == ["Fish & chips", "open", "", "x" * 500]


def test_links_over_a_limit_are_counted():
    many = "".join(f"<a href=/{n}>" for n in range(MAX_LINKS + 2))
    document = read(f"<a href=/{'x' * MAX_URL_LENGTH}>{many}")
    assert (len(document.links), document.links_dropped) == (MAX_LINKS, 3)


def test_a_long_base_cannot_multiply_a_page():
    document = read(f"<base href=/{'x' * 8000}/>" + "".join(f"<a href={n}>" for n in range(9000)))
    assert len(document.links) + document.links_dropped == 9000
    assert document.links_dropped > 6000


PIECES = (
    *(
        "<a href=1>",
        '<a href="2">',
        "<A x='>' HREF='3'>",
        "<a ",
        " href",
        "=",
        "<p",
        "<div",
        "</a>",
    ),
    *("<", ">", "/", '"', "'", " ", "\n", "x", "</", "<!--", "-->", "--!>", "<!", "<?", "-", "&lt"),
    *("<script>", "</script>", "<title>", "</title ", "<xmp/>", "</xmp>", '<span class="', "&#x41"),
)


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), min_size=8, max_size=30).map("".join))
def test_tag_soup_gives_the_links_that_a_conforming_parser_gives(html):
    anchors = LexborHTMLParser(html).css("a[href]")
    expected = {resolve(anchor.attributes["href"] or "", PAGE) for anchor in anchors}
    assert {link.url for link in read(html).links} == expected - {None}
