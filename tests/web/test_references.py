import pytest

from crawlfleet.web.document import read_document
from crawlfleet.web.references import page_references
from crawlfleet.web.styles import style_urls


def read(html, with_links=False):
    document = read_document("http://a.test/d/", html.encode(), b"text/html", want_links=False)
    return page_references(document, with_links=with_links)


@pytest.mark.parametrize(
    ("html", "paths"),
    [
        ("<IMG SRC=a.png><img src=' b.png '><img src=''><img src>", "d/a.png d/b.png"),
        ('<img src=a.png><base href="/e/"><base href="/f/">', "e/a.png"),
        ('<img srcset="a,b 1x,c 2x , d,, e (x,y) 3x,f">', "d/a,b d/c d/d d/e d/f"),
        ('<img alt="a > <img src=no>" src="/a?b=1&amp;c=2&copy=3">', "a?b=1&c=2&copy=3"),
        ("<script>'<img src=no>'</script><textarea><img src=no></textarea><img src=/a>", "a"),
        ("<noscript><img src=/a></noscript><template><img src=no></template><img src=/b>", "a b"),
        ('<svg><style/><use href="/s.svg#i"/><use href="#own"/></svg>', "s.svg"),
        ("<link rel='alternate stylesheet' href=/a><link rel=canonical href=/no>", "a"),
        ("<link rel=preload as=font href=/a><link rel=dns-prefetch href=//no.test>", "a"),
        ("<video src=/a poster=/b><track src=/c></video><input type=image src=/d>", "a b c d"),
        ("<img src=/a data-src=/b><a href=/no><iframe src=/no></iframe><img src=/cut", "a b"),
    ],
)
def test_a_pages_assets(html, paths):
    assert [r.url.removeprefix("http://a.test/") for r in read(html).found] == paths.split()


@pytest.mark.parametrize(
    ("css", "found"),
    [
        ('@import "a" supports(x: url(no)); @IMPORT url( b ) print;', "a:style b:style"),
        ("@font-face{font-family:'no';src:url(a) format('no'),url(\"b\")}", "a:font b:font"),
        ("@font-face{src:url(a)}p{background:URL('b')}", "a:font b:image"),
        ("/* url(no) */ p::after{content:'url(no)';background:url(a\\)\\62 )}", "a)b:image"),
        ('p{background:image-set("a" 1x type("no"), url(b) 2x);content:"no"}', "a:image b:image"),
        ("@namespace url(no);@supports (mask:url(no)){p{mask:url(a)}}", "a:image"),
        (".w-\\[url\\(no\\)\\]{background:url(a)}", "a:image"),
    ],
)
def test_a_style_sheets_assets(css, found):
    assert [f"{href}:{role}" for href, role in style_urls(css)] == found.split()


def test_links_keep_their_fragments_and_text_and_the_page_its_anchors():
    found = read(
        '<h1 id="é">x</h1><a name=old></a><p name=no><a href="#é">The <b>top</b></a>'
        '<a href="/b#1"><img alt="A logo"></a><a href="/b#2">Two</a>'
        '<a href="mailto:a@a.test">x</a><a href="http://a b/">Typo</a>',
        with_links=True,
    )
    assert found.anchors == ["é", "old"]
    assert [(r.url, r.fragment, r.text, r.is_valid) for r in found.found] == [
        ("http://a.test/d/", "é", "The top", True),
        ("http://a.test/b", "1", "A logo", True),
        ("http://a.test/b", "2", "Two", True),
        ("http://a b/", "", "Typo", False),
    ]
