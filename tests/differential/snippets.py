"""Parts of spiders that several test files use. Methods follow `HEAD` or `SHOP_SPIDER`."""

HEAD = """
class Case(scrapy.Spider):
    name = "case"
    start_urls = [SITE + "/list/0"]
"""
LAMBDAS = """
    def parse(self, response):
        import functools
        for number in range(2):
            yield response.follow(f"/product/{number}", lambda r, n=number: {"lambda": n})
        yield response.follow("/moved", functools.partial(self.tagged, "partial"))
        yield response.follow("/flaky", lambda r: {"retried": r.text})
        yield response.follow("/missing", errback=lambda f: {"status": f.value.response.status})
        yield response.follow("/product/0", lambda r: {"duplicate": True})

    def tagged(self, tag, response):
        yield {tag: response.url}
"""
LOADERS = """
    def parse(self, response):
        from scrapy.loader import ItemLoader
        for link in response.css("a.product::attr(href)").getall():
            loader = ItemLoader(item={}, response=response)
            loader.add_value("link", link)
            yield response.follow(link, self.product, meta={"loader": loader})

    def product(self, response):
        loader = response.meta["loader"]
        loader.add_value("tags", [t.strip() for t in response.css("i::text").getall()])
        yield loader.load_item()
"""
SHARED_ITEM = """
    def parse(self, response):
        links, item = response.css("a.product::attr(href)").getall(), {"prices": []}
        for link in links:
            yield response.follow(link, self.add, cb_kwargs={"item": item, "of": len(links)})

    def add(self, response, item, of):
        item["prices"].append(int(response.css("b::text").get()))
        if len(item["prices"]) == of:
            yield {"prices": sorted(item["prices"])}
"""
WITH_IDLE = """
    @classmethod
    def from_crawler(cls, crawler, *args, **kwargs):
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.signals.connect(spider.idle, scrapy.signals.spider_idle)
        return spider
"""
