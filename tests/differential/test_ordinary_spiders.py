"""The kinds of spider and component that Scrapy's documentation teaches."""

from tests.differential.harness import Project
from tests.differential.sites import PRODUCTS, SHOP_SPIDER, add_shop
from tests.support.web_server import Response

XML = {"Content-Type": "text/xml"}


def test_a_crawl_spider_follows_its_rules(both, site):
    add_shop(site)
    code = """
    from scrapy.linkextractors import LinkExtractor
    from scrapy.spiders import CrawlSpider, Rule

    class Case(CrawlSpider):
        name = "case"
        start_urls = [SITE + "/list/0"]
        rules = [
            Rule(LinkExtractor(allow="/list/")),
            Rule(LinkExtractor(allow="/product/", deny="/1$"), "show", cb_kwargs={"tag": "t"}),
        ]

        def show(self, response, tag):
            yield {"url": response.url, "tag": tag, "depth": response.meta["depth"]}
    """
    scrapy, *_ = both.agree(Project(code, {"DEPTH_LIMIT": 2}))
    assert sorted(item["depth"] for item in scrapy.items) == [1] * 3 + [2] * 4


def test_a_sitemap_spider_reads_an_index(both, site):
    add_shop(site)
    listed = "".join(f"<url><loc>{both.origin}/product/{n}</loc></url>" for n in range(3))
    index = f"<sitemapindex><sitemap><loc>{both.origin}/a.xml</loc></sitemap></sitemapindex>"
    site.routes["/index.xml"] = Response(index, headers=XML)
    site.routes["/a.xml"] = Response(f"<urlset>{listed}</urlset>", headers=XML)
    code = """
    class Case(scrapy.spiders.SitemapSpider):
        name = "case"
        sitemap_urls = [SITE + "/index.xml"]
        sitemap_rules = [("/product/", "product")]

        def product(self, response):
            yield {"name": response.css("h1::text").get()}
    """
    scrapy, *_ = both.agree(Project(code))
    assert len(scrapy.items) == 3


def test_a_spider_logs_in_and_keeps_its_cookie(both, site):
    site.routes["/login"] = lambda request: (
        Response(status=302, headers={"Location": "/account", "Set-Cookie": "user=ann"})
        if request.body == b"name=ann"
        else Response(status=403)
    )
    site.routes["/account"] = lambda request: request.headers.get("cookie", "nobody")
    code = """
    class Case(scrapy.Spider):
        name = "case"

        async def start(self):
            yield {"from": "start"}
            yield scrapy.FormRequest(SITE + "/login", formdata={"name": "ann"})

        def parse(self, response):
            yield {"seen": response.text, "via": response.meta["redirect_urls"]}
    """
    scrapy, *_ = both.agree(Project(code))
    assert scrapy.items[1]["seen"] == "user=ann"


def test_middlewares_and_pipelines_change_and_drop_items(both, site):
    add_shop(site)
    code = """
class Tag:
    async def process_spider_output(self, response, result):
        async for output in result:
            yield output | {"tagged": True} if isinstance(output, dict) else output

class OnlyEven:
    def process_item(self, item):
        if item["price"] % 2:
            raise scrapy.exceptions.DropItem("odd")
        return item
    """
    settings = {"SPIDER_MIDDLEWARES": {"shop.code.Tag": 1}}
    settings["ITEM_PIPELINES"] = {"shop.code.OnlyEven": 1}
    for run in both.agree(Project(SHOP_SPIDER + code, settings)):
        assert [item["tagged"] for item in run.items] == [True] * (PRODUCTS // 2)
        assert run.stat("item_dropped_count") == PRODUCTS // 2
