"""Projects that use the real scrapy-poet and spidermon."""

from tests.differential.harness import Project
from tests.differential.sites import PRODUCTS, SHOP_SPIDER, add_shop


def test_scrapy_poet_injects_page_objects_that_make_requests_of_their_own(both, site):
    add_shop(site)
    site.routes["/stock"] = lambda request: request.path[-1]
    code = """
    import attrs, web_poet
    from scrapy_poet import DummyResponse, callback_for

    @attrs.define
    class Product:
        name: str
        stock: str

    @web_poet.handle_urls("")
    @attrs.define
    class ProductPage(web_poet.WebPage[Product]):
        http: web_poet.HttpClient

        @web_poet.field
        def name(self):
            return self.css("h1::text").get()

        @web_poet.field
        async def stock(self):
            return (await self.http.get(f"{SITE}/stock?of={self.name[8:]}")).text

    class Listing(web_poet.WebPage):
        def links(self, kind):
            return [self.urljoin(link) for link in self.css(f"a.{kind}::attr(href)").getall()]

    class Case(scrapy.Spider):
        name = "case"
        product = callback_for(ProductPage)

        async def start(self):
            yield scrapy.Request(SITE + "/list/0", self.parse)

        def parse(self, response, page: Listing):
            yield from (scrapy.Request(url, self.parse) for url in page.links("next"))
            *first, last = page.links("product")
            yield from (scrapy.Request(url, self.product) for url in first)
            yield scrapy.Request(last, self.item)

        def item(self, response: DummyResponse, product: Product):
            yield product
    """
    project = Project(code, {"ADDONS": {"scrapy_poet.Addon": 300}}, needs=["scrapy_poet"])
    scrapy, *_ = both.agree(project)
    assert (len(scrapy.items), scrapy.items[0]) == (PRODUCTS, {"name": "Product 0", "stock": "0"})


def test_spidermon_validates_items_and_its_monitors_give_the_same_verdicts(both, site):
    add_shop(site)
    code = """
    async def start(self):
        self.logger.error("one error is allowed")
        yield scrapy.Request(self.start_urls[0])

import json, pathlib
from spidermon import MonitorSuite
from spidermon.contrib.scrapy import monitors
from spidermon.core.actions import Action

class Report(Action):
    def run_action(self):
        verdicts = [[r.monitor.name, r.status] for r in self.result.monitor_results]
        pathlib.Path("out/verdicts.json").write_text(json.dumps(verdicts))

class Suite(MonitorSuite):
    monitors = [
        monitors.ItemCountMonitor,
        monitors.ItemValidationMonitor,
        monitors.ErrorCountMonitor,
        monitors.FinishReasonMonitor,
        monitors.UnwantedHTTPCodesMonitor,
    ]
    monitors_finished_actions = [Report]
    """
    settings = {
        "SPIDERMON_ENABLED": True,
        "EXTENSIONS": {"spidermon.contrib.scrapy.extensions.Spidermon": 500},
        "ITEM_PIPELINES": {"spidermon.contrib.scrapy.pipelines.ItemValidationPipeline": 800},
        "SPIDERMON_VALIDATION_SCHEMAS": [{"properties": {"price": {"minimum": 1}}}],
        "SPIDERMON_VALIDATION_DROP_ITEMS_WITH_ERRORS": True,
        "SPIDERMON_SPIDER_CLOSE_MONITORS": ["shop.code.Suite"],
        "SPIDERMON_MIN_ITEMS": PRODUCTS - 1,
        "SPIDERMON_MAX_ERRORS": 1,
        "SPIDERMON_MAX_ITEM_VALIDATION_ERRORS": 0,
    }
    scrapy, _ = both.agree(Project(SHOP_SPIDER + code, settings, needs=["spidermon"], shared=False))
    assert len(scrapy.items) == PRODUCTS - 1
    verdicts = scrapy.files["verdicts.json"]
    assert len(verdicts) == 5
    assert [name for name, verdict in verdicts if verdict != "OK"] == [
        "Item Validation Monitor/test_stat_monitor"
    ]
