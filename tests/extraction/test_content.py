"""Main content, as Markdown and as text, and metadata."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from crawlfleet.web.content.extract import extract
from crawlfleet.web.content.model import Source, Wanted
from tests.extraction.pages import article, framed
from tests.support.sites import prose

URL = "http://site.test/docs/page"


def made(html, name="markdown", **options):
    return extract(html.encode(), Source("html", URL), Wanted([name], **options)).record[name]


def as_read(markdown):
    """What a reader of Markdown makes of it."""
    return LexborHTMLParser(MarkdownIt("commonmark").enable("table").render(markdown))


def cells(markdown):
    return [[cell.text() for cell in row.css("th, td")] for row in as_read(markdown).css("tr")]


def test_structure_and_absolute_links_are_kept_and_the_frame_is_not():
    content = """<h1>Title<a class=headerlink href=#t>¶</a></h1>
    <p>Some <b>bold</b> text, <code>a_b</code> and a <a href="../a (b)#c">link</a>.</p>
    <ol start=3><li>one<ul><li>inner</ul><li>two</ol>
    <div class="highlight-python"><pre><span class=k>if</span> a &lt; b:\n    <span class=comment>#
</span></pre></div><img src=i.png alt=Chart>"""
    markdown = made(framed(content))
    read = as_read(markdown)
    assert markdown.startswith("# Title\n\nSome **bold** text, `a_b` and a [link](")
    assert read.css_first("a").attrs["href"] == "http://site.test/a%20%28b%29#c"
    assert read.css_first("ol[start='3'] > li > ul > li").text() == "inner"
    assert read.css_first("pre .language-python").text() == "if a < b:\n    #\n"
    assert read.css_first("img").attrs["src"] == "http://site.test/docs/i.png"
    assert not any(word in markdown for word in ("Pricing", "cookies", "Copyright"))
    assert made(framed(content), "text").startswith("Title\n\nSome bold text, a_b and a link.\n\n")


@pytest.mark.parametrize(
    "html",
    [
        "<pre>a\n  ```\nb</pre>",
        "<pre><code>a<br>  ```<br>b</code></pre>",
        "<pre><div>a</div><div>  ```</div><div>b</div></pre>",
        "<pre><span class=linenos>1</span>a\n<span class=linenos>2</span>  ```\nb</pre>",
        "<table><tr><td class=linenos><pre>1\n2\n3</pre><td><pre>a\n  ```\nb</pre></table>",
        "<ul><li><blockquote><pre>a\n  ```\nb</pre></blockquote></ul>",
        "<dl><dt>Term<dd><pre>a\n  ```\nb</pre></dl>",
    ],
)
def test_code_keeps_its_lines_however_it_is_marked_up(html):
    assert [pre.text() for pre in as_read(made(html)).css("pre")] == ["a\n  ```\nb\n"]


def test_cells_stay_in_their_columns():
    table = """<table><tr><th>A<th>B<th>C<tr><td rowspan=2>x|y<td colspan=2><code>a|b</code>
    <tr><td><p>p</p><td><a href=/q>q</a></table>"""
    read = cells(made(table))
    assert (read[0], read[1][:2], read[2][1:]) == (["A", "B", "C"], ["x|y", "a|b"], ["p", "q"])


def test_a_table_that_only_lays_the_page_out_is_no_table():
    markdown = made(f"<table><tr><td><a href=/>Home</a><td>{article(1)}</table>")
    assert "# On 1\n\n" in markdown and not cells(markdown)


@given(st.text("ab1 *_`[]()<>#&;!\\|~-+.=:", min_size=1).filter(str.strip))
def test_text_stays_text_in_markdown(text):
    escaped = text.replace("&", "&amp;").replace("<", "&lt;")
    read = as_read(made(f"<p>{escaped}</p>"))
    assert [node.tag for node in read.css("body *")] == ["p"]
    assert read.body.text().split() == text.split()


def test_links_that_run_code_are_only_text_and_base_is_obeyed():
    html = "<base href=/b/><p><a href='javascript:go()'>run</a> or <a href=x>read</a> the rest</p>"
    assert made(html) == "run or [read](http://site.test/b/x) the rest"


def test_deep_nesting_loses_no_text():
    html = "".join(f"<div><b>w{n} " for n in range(700))
    for name in ("markdown", "text"):
        assert "w699" in made(html, name, main_content=False)


def test_comments_are_left_out_of_an_article_and_are_the_content_of_a_thread():
    comments = "".join(f"<div class=comment><p>{prose(n)}</p></div>" for n in range(4))
    assert prose(0) not in made(framed(article(1) + comments), "text")
    assert prose(3) in made(framed("<h1>Help?</h1>" + comments), "text")


@pytest.mark.parametrize(
    "extra",
    [
        "<div><h3>You may also like</h3><p>Elsewhere</p></div>",
        "<figure><img src=i.png><figcaption>Elsewhere</figcaption></figure>",
    ],
)
def test_asides_and_captions_go_unless_the_page_has_code(extra):
    content = f"<h1>Title</h1><p>{prose(1)}</p>{extra}"
    assert made(framed(content), "text") == f"Title\n\n{prose(1)}"
    assert "Elsewhere" in made(framed(content + "<pre>run()</pre>"), "text")


def test_a_thread_does_not_repeat_the_posts_that_it_quotes():
    reply = f"<div><blockquote class=bb-quote>Earlier</blockquote><p>{prose(2)}</p></div>"
    page = framed(f"<h1>Help?</h1><div><p>{prose(1)}</p></div>{reply}")
    assert "Earlier" in made(page, "text")
    thread = made(page + "<meta itemtype=DiscussionForumPosting>", "text")
    assert prose(2) in thread and "Earlier" not in thread


def test_parts_that_react_sends_late_are_read_in_their_place():
    page = framed(f'<h1>Title</h1><template id="B:0"></template><p>{prose(2)}</p>')
    late = f'<div hidden id="S:0"><p>{prose(1)}</p></div>'
    within_itself = '<div hidden id="S:1"><template id="B:1"></template></div>'
    assert made(page + late + within_itself, "text") == f"Title\n\n{prose(1)}\n\n{prose(2)}"


def test_a_nearly_empty_main_element_does_not_hide_the_content():
    assert prose(1) in made(f"<main>Loading, please wait a moment</main>{article(1)}<p>{prose(1)}")


def test_a_section_that_is_about_navigation_is_not_taken_for_it():
    sections = "".join(
        f"<section id={name}><h2>{name}</h2><p>{prose(name)}</p></section>"
        for name in ("cookies", "navigation", "comments", "social-login")
    )
    text = made(framed(article(1) + sections), "text")
    assert all(
        prose(name) in text for name in ("cookies", "navigation", "comments", "social-login")
    )


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (framed("<h1>Mug</h1><span class=price>£5</span>"), "Mug\n\n£5"),
        (framed("<ul><li><a href=/a>First</a><li><a href=/b>Second</a></ul>"), "- First\n- Second"),
        (f"<form><div class=sidebar-layout><p>{prose(1)}</p></div></form>", prose(1)),
        ("<nav>Only this</nav>", "Only this"),
        ("", ""),
        ("<frameset><frame src=a></frameset>", ""),
    ],
)
def test_a_page_with_little_prose_keeps_what_it_has(html, text):
    assert made(html, "text") == text


def test_main_content_can_be_the_whole_page_or_what_a_selector_names():
    html = framed("<div class=a>one<div class=a>two</div></div><p>no</p><nav class=a>three</nav>")
    assert "Pricing" in made(html, main_content=False)
    assert made(html, "text", main_content=".a").split() == ["one", "two", "three"]
    missing = extract(html.encode(), Source("html", URL), Wanted(["text"], ".b"))
    assert (missing.record.get("text"), missing.notes) == (None, ["main_content_missing"])


def test_metadata_comes_from_the_head_json_ld_and_open_graph():
    graph = {
        "@graph": [
            {"@type": "Person", "@id": "#a", "name": "A. Writer"},
            {"@type": "NewsArticle", "author": {"@id": "#a"}, "datePublished": "March 5, 2024"},
        ]
    }
    head = f"""<meta name=Description content="About  bees"><link rel=canonical href=/bees>
    <meta property=og:title content=Bees>
    <meta property=article:modified_time content=2024-04-01T10:00Z>
    <script type=application/ld+json>{json.dumps(graph)}</script>
    <script type=application/ld+json>{{broken</script>
    <script type=application/ld+json>{{"n": NaN, "s": "\\ud800"}}</script>"""
    assert made(framed(article(1), head=head), "metadata") == {
        "title": "Bees",
        "description": "About bees",
        "author": "A. Writer",
        "published": "2024-03-05",
        "modified": "2024-04-01T10:00:00+00:00",
        "language": "en",
        "canonical": "http://site.test/bees",
        "json_ld": [graph, {"n": None, "s": "?"}],
        "open_graph": {"title": "Bees"},
    }
