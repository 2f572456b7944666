"""Which requests are queued, and in which order they are fetched."""

from tests.differential.harness import Project
from tests.differential.sites import PRODUCTS, add_shop
from tests.support.web_server import Response

ONE_AT_A_TIME = {"CONCURRENT_REQUESTS": 1, "DOWNLOAD_DELAY": 0.1}


def test_request_scheduled_comes_once_for_each_request_redirect_and_retry(both, site):
    add_shop(site)
    site.routes["/moved"] = Response(status=302, headers={"Location": "/product/1"})
    site.routes["/away"] = Response(status=302, headers={"Location": site.url("/x", "localhost")})
    site.routes["/shaky"] = lambda request: Response(
        status=503 if [r.path for r in site.log].count("/shaky") == 1 else 200
    )
    code = """
    class Case(scrapy.Spider):
        name = "case"
        allowed_domains = ["127.0.0.1"]
        start_urls = [SITE + "/list/0"]

        @classmethod
        def from_crawler(cls, crawler):
            spider = super().from_crawler(crawler)
            crawler.signals.connect(spider.scheduled, scrapy.signals.request_scheduled)
            return spider

        def scheduled(self, request):
            self.crawler.stats.inc_value("announced")
            request.meta["times"] = request.meta.get("times", 0) + 1

        def parse(self, response):
            paths = ["/product/0", "/moved", "/away", "/shaky"]
            yield from response.follow_all(paths, self.show, errback=self.failed)

        def show(self, response):
            yield {"times": response.meta["times"], "url": response.url}

        def failed(self, failure):
            yield {"failed": failure.request.url}
    """
    for run in both.agree(Project(code)):
        assert [item["times"] for item in run.items] == [1, 2, 2]
        assert run.stat("announced") == 8
        # Not even robots.txt is asked of a host that `allowed_domains` leaves out.
        assert not [request for request in run.log if "localhost" in request.headers["host"]]
        assert run.failures == []


def test_the_pages_of_a_long_start_do_not_wait_for_its_end(both, site):
    add_shop(site, delay=0)
    code = """
    class Case(scrapy.Spider):
        name = "case"
        handle_httpstatus_list = [404]

        async def start(self):
            for page in range(500):
                yield scrapy.Request(f"{SITE}/list/{page}")

        def parse(self, response):
            if response.url.endswith("/list/10"):
                raise scrapy.exceptions.CloseSpider("no_more")
            yield from response.follow_all(css="a.product", callback=self.product)

        def product(self, response):
            yield {"url": response.url}
    """
    for run in both.agree(Project(code, ONE_AT_A_TIME), ignore=["requests"]):
        assert (len(run.items), run.reasons) == (PRODUCTS, {"no_more"})


def test_a_higher_priority_goes_first_at_any_depth(both, site):
    add_shop(site, delay=0)
    code = """
    class Case(scrapy.Spider):
        name = "case"
        start_urls = [SITE + "/list/0"]

        def parse(self, response):
            yield from response.follow_all([f"/other/{n}" for n in range(12)], self.ignore)
            yield response.follow("/list/1", self.deeper, priority=1)

        def deeper(self, response):
            yield response.follow("/product/0", self.ignore, priority=1)

        def ignore(self, response):
            pass
    """
    for run in both.agree(Project(code, ONE_AT_A_TIME)):
        assert [request.path for request in run.log].index("/product/0") < 10


def test_a_callback_may_wait_for_a_request_of_its_own(both, site):
    add_shop(site)
    code = """
    import asyncio

    class Case(scrapy.Spider):
        name = "case"
        start_urls = [SITE + "/list/0"]

        async def parse(self, response):
            answer = asyncio.get_running_loop().create_future()
            yield response.follow("/product/3", answer.set_result)
            yield {"name": (await asyncio.wait_for(answer, 20)).css("h1::text").get()}
    """
    scrapy, _ = both.agree(Project(code, shared=False))
    assert scrapy.items == [{"name": "Product 3"}]
