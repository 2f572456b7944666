"""A project's proxies, which robots.txt goes through too, and its ROBOTSTXT_OBEY."""

import pytest

from tests.differential.harness import Project
from tests.differential.sites import PRODUCTS, SHOP_SPIDER, add_shop
from tests.support.proxy_server import ProxyServer
from tests.support.web_server import Response

BY_META = """
class Stamp:
    def process_spider_output(self, response, result):
        return (self.stamp(output) for output in result)

    async def process_spider_output_async(self, response, result):
        async for output in result:
            yield self.stamp(output)

    async def process_start(self, start):
        async for output in start:
            yield self.stamp(output)

    def stamp(self, output):
        if isinstance(output, scrapy.Request):
            output.meta["proxy"] = PROXY
        return output

class Choose:
    def process_request(self, request):
        request.meta["proxy"] = PROXY
"""


@pytest.fixture
def proxy():
    with ProxyServer("user:secret") as server:
        yield server


@pytest.mark.parametrize("way", ["environment", "meta", "middleware"])
def test_every_request_goes_through_the_proxy(both, site, proxy, way):
    add_shop(site)
    product = site.routes["/product/0"]
    site.routes["/product/0"] = lambda request: (
        product if sum(r.path == request.path for r in site.log) > 1 else Response(status=500)
    )
    settings = {
        "environment": {},
        "meta": {"SPIDER_MIDDLEWARES": {"shop.code.Stamp": 10}},
        "middleware": {"DOWNLOADER_MIDDLEWARES": {"shop.code.Choose": 350}},
    }[way]
    env = {"http_proxy": proxy.url, "no_proxy": ""} if way == "environment" else {}
    code = f"PROXY = {proxy.url!r}{SHOP_SPIDER}{BY_META}"
    results = both.agree(Project(code, settings, env=env))

    assert len(results[0].items) == PRODUCTS
    assert len(proxy.log) == sum(len(result.log) for result in results)
    assert sum(request.path.endswith("/robots.txt") for request in proxy.log) == 2


@pytest.mark.parametrize(
    ("no_proxy", "settings"), [("127.0.0.1", {}), ("", {"HTTPPROXY_ENABLED": False})]
)
def test_the_environments_proxy_can_be_left_out(both, site, proxy, no_proxy, settings):
    add_shop(site)
    env = {"http_proxy": proxy.url, "no_proxy": no_proxy}
    scrapy, _ = both.agree(Project(SHOP_SPIDER, settings, env=env, shared=False))
    assert (len(scrapy.items), proxy.log) == (PRODUCTS, [])


PRIVATE = """
class Case(scrapy.Spider):
    name = "case"
    start_urls = [SITE + "/"]

    def parse(self, response):
        yield response.follow("/private/page", self.page)
        yield response.follow("/private/excused", self.page, meta={"dont_obey_robotstxt": True})
        yield {"file_urls": [SITE + "/private/file", SITE + "/file"]}

    def page(self, response):
        yield {"url": response.url}
"""


@pytest.mark.parametrize("obey", [True, False])
def test_robotstxt_obey_decides_for_pages_and_files(both, site, obey):
    site.handler = lambda request: "page"
    site.routes["/robots.txt"] = "User-agent: *\nDisallow: /private"
    settings = {"ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1}, "FILES_STORE": "out"}
    scrapy, *ours = both.agree(Project(PRIVATE, settings | {"ROBOTSTXT_OBEY": obey}))
    disallowed = [] if obey else ["/private/file", "/private/page"]
    assert scrapy.paths == ["/", "/file", "/private/excused", *disallowed]
    assert all(any(r.path == "/robots.txt" for r in result.log) is obey for result in ours)
