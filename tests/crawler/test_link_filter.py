import pytest

from crawlfleet.crawler.link.link_filter import LinkFilter
from crawlfleet.utils.errors import UsageError
from tests.support.trap_sites import links
from tests.support.web_server import Response

CODE = """
def keep(url, source):
    if url.endswith("boom"):
        raise RuntimeError("boom")
    return source.attrs["unwanted"] not in url and (source.crawlid, source.depth) == ("job", 0)

async def later(url, source): ...
def short(url): ...
number = 3
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "rules.py").write_text(CODE)
    return tmp_path / "rules.py"


async def test_refusals_and_errors_are_counted_and_harm_only_their_link(make_cluster, site, file):
    cluster = await make_cluster(link_filter=f"{file}:keep")
    site.routes["/private"] = links(("/boom", ""), ("/private/1", ""), ("/open", ""))
    listed = f"{site.url('/private/2')}\n{site.url('/listed')}"
    site.routes["/sitemap.xml"] = Response(listed, headers={"Content-Type": "text/plain"})
    fields = {"maxdepth": 1, "sitemaps": True, "attrs": {"unwanted": "private"}}
    event = await cluster.crawl(site.url("/private"), **fields)
    assert cluster.paths == ["/listed", "/open", "/private"]
    assert event["skipped"] == {"link_filter": 2, "link_filter_error": 1}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (":absent", "nothing named absent"),
        (":later", "not a plain function"),
        (":number", "not a plain function"),
        ("", "FILE.py:name"),
        (":short", "two arguments"),
    ],
)
def test_a_function_of_no_use_is_refused_at_the_start(file, name, message):
    with pytest.raises(UsageError, match=f"LINK_FILTER.*{message}"):
        LinkFilter(f"{file}{name}")
