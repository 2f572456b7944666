"""Requests that carry more than JSON: lambdas, item loaders, subclasses and shared objects."""

from tests.differential.harness import Project
from tests.differential.sites import PRODUCTS, add_shop
from tests.differential.snippets import HEAD, LAMBDAS, LOADERS, SHARED_ITEM
from tests.support.web_server import Response


def test_lambdas_and_partials_work_through_redirects_retries_and_errbacks(both, site):
    add_shop(site)
    site.routes["/moved"] = Response(status=302, headers={"Location": "/product/5"})
    site.routes["/flaky"] = lambda request: (
        "at last" if sum(r.path == "/flaky" for r in site.log) > 1 else Response(status=500)
    )
    scrapy, ours = both.agree(Project(HEAD + LAMBDAS, shared=False))
    assert [next(iter(item)) for item in scrapy.items] == [
        *("lambda", "lambda", "partial", "retried", "status")
    ]
    assert not ours.failures


def test_an_item_loader_passes_from_one_callback_to_the_next(both, site):
    add_shop(site)
    scrapy, _ = both.agree(Project(HEAD + LOADERS, shared=False))
    assert scrapy.items[3] == {"link": ["/product/3"], "tags": ["red", "large"]}


def test_several_requests_fill_in_one_shared_item(both, site):
    add_shop(site)
    scrapy, ours = both.agree(Project(HEAD + SHARED_ITEM, shared=False))
    assert scrapy.items == [{"prices": [0, 1, 2, 3]}]
    assert "Warning" not in ours.stderr


def test_an_enum_stays_one_and_with_one_worker_so_does_any_subclass_of_str(both, site):
    add_shop(site)
    code = """
    import enum

    Kind, Size = enum.StrEnum("Kind", "BOOK"), enum.IntEnum("Size", "LARGE")

    class Label(str):
        pass

    class Case(scrapy.Spider):
        name = "case"

        async def start(self):
            yield scrapy.Request(SITE + "/product/0", meta={"value": Kind.BOOK})
            yield scrapy.Request(SITE + "/product/1", meta={"value": LAST})

        def parse(self, response):
            yield {"type": type(response.meta["value"]).__name__}

    LAST = """
    scrapy, *_ = both.agree(Project(code + "Size.LARGE"))
    assert scrapy.items == [{"type": "Kind"}, {"type": "Size"}]
    assert both.crawlfleet(Project(code + "Label()")).items[1] == {"type": "Label"}


def test_a_large_shared_list_in_meta_collects_every_page(both, site):
    add_shop(site)
    code = """
    async def start(self):
        self.found = [*range(100, 1100)]
        for number in range(12):
            yield scrapy.Request(f"{SITE}/product/{number}", meta={"found": self.found})

    def parse(self, response):
        response.meta["found"].append(response.url)
        yield {"size": len(self.found)}
    """
    scrapy, _ = both.agree(Project(HEAD + code, shared=False))
    assert [item["size"] for item in scrapy.items] == [*range(1001, 1001 + PRODUCTS)]


def test_a_request_keeps_its_class_and_its_own_attributes(both, site):
    site.handler = lambda request: request.body or "page"
    code = """
    def parse(self, response):
        yield Signed(SITE + "/signed", self.show, key="k1")
        yield scrapy.http.JsonRequest(SITE + "/json", self.again, data={"page": 1})

    def again(self, response):
        yield response.request.replace(data={"page": 2}, callback=self.show)

    def show(self, response):
        yield {"class": type(response.request).__name__, "text": response.text}

class Signed(scrapy.Request):
    attributes = (*scrapy.Request.attributes, "key")

    def __init__(self, *args, key, **kwargs):
        super().__init__(*args, **kwargs)
        self.key = key

class Signer:
    def process_request(self, request):
        if isinstance(request, Signed) and not request.body:
            return request.replace(method="POST", body=f"signed by {request.key}")
    """
    settings = {"DOWNLOADER_MIDDLEWARES": {"shop.code.Signer": 1}}
    scrapy, *_ = both.agree(Project(HEAD + code, settings))
    assert scrapy.items == [
        {"class": "JsonRequest", "text": '{"page": 2}'},
        {"class": "Signed", "text": "signed by k1"},
    ]


def test_an_item_that_is_no_json_still_reaches_the_projects_feed(both, site):
    add_shop(site)
    code = """
    def parse(self, response):
        yield {"raw": b"bytes"}
    """
    project = Project(HEAD + code, {"FEEDS": {"out/items.csv": {"format": "csv"}}})
    ours = both.crawlfleet(project)
    assert ours.files == both.scrapy(project).files == {"items.csv": [{"raw": "bytes"}]}
    assert "field 'raw'" in ours.failures[0]["error"]["message"]


def test_a_responses_items_pass_the_pipelines_side_by_side(both, site):
    add_shop(site)
    code = """
    def parse(self, response):
        yield from ({"number": number} for number in range(6))

import asyncio

class InThrees:
    def open_spider(self):
        self.barrier = asyncio.Barrier(3)

    async def process_item(self, item):
        await asyncio.wait_for(self.barrier.wait(), 10)
        return item
    """
    settings = {"ITEM_PIPELINES": {"shop.code.InThrees": 1}}
    scrapy, _ = both.agree(Project(HEAD + code, settings, shared=False))
    assert len(scrapy.items) == 6


def test_when_the_only_worker_dies_what_it_alone_had_ends_in_failure_records(both, site):
    add_shop(site)
    code = """
    def parse(self, response):
        yield response.follow("/product/0", self.die, priority=2)
        yield response.follow("/product/1", lambda response: {"lambda": True})
        yield response.follow("/product/2", self.show, cb_kwargs={"item": {"small": True}})

    def die(self, response):
        import os
        if not os.path.exists("died"):
            open("died", "w").close()
            os.kill(os.getpid(), 9)

    def show(self, response, item):
        yield item
    """
    env = {"CRAWLFLEET_CONCURRENCY": "1", "CRAWLFLEET_LEASE_SECONDS": "3"}
    run = both.crawlfleet(Project(HEAD + code, env=env))
    assert run.items == [{"small": True}]
    [failure] = run.failures
    assert failure["url"].endswith("/product/1")
    assert "--state keeps every request" in failure["error"]["message"]
