"""Which requests are queued, and in which order they are fetched."""

from tests.differential.harness import Project
from tests.differential.sites import add_shop
from tests.support.web_server import Response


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
