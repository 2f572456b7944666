"""The example of docs/extending.md: a stage is one new file and one line."""

from crawlfleet.crawler.link import stages
from crawlfleet.crawler.link.stage import PageStage, StageResult
from examples.word_count_stage import WordCount
from tests.support.web_server import Response


async def test_a_stage_in_the_list_adds_its_field_to_each_page(make_cluster, site, monkeypatch):
    monkeypatch.setattr(stages, "STAGES", [*stages.STAGES, WordCount])
    cluster = await make_cluster()
    site.routes["/"] = "<h1>No</h1><p>one <b>two</b> three"
    site.routes["/text"] = Response("plain", headers={"Content-Type": "text/plain"})
    await cluster.crawl([site.url(), site.url("/text")])
    assert {page["url"]: page.get("words") for page in cluster.pages} == {
        site.url(): 3,
        site.url("/text"): None,
    }


async def test_no_dom_is_built_for_a_crawl_whose_stages_need_none(make_cluster, site, monkeypatch):
    class OnlyWithAttrs(WordCount):
        def applies_to(self, options):
            return bool(options.attrs)

    class Witness(PageStage):
        async def process(self, page):
            return StageResult(fields={"had_dom": page.dom is not None})

    monkeypatch.setattr(stages, "STAGES", [*stages.STAGES, OnlyWithAttrs, Witness])
    cluster = await make_cluster()
    site.routes["/"] = "<p>one"
    await cluster.crawl(site.url(), crawlid="plain")
    await cluster.crawl(site.url(), crawlid="counted", attrs={"k": 1})
    assert [(page["had_dom"], page.get("words")) for page in cluster.pages] == [
        (False, None),
        (True, 1),
    ]
