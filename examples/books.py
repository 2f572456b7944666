"""An ordinary Scrapy spider, which logs in to a shop and then pages through its books.

SHOP=http://localhost:8000 crawlfleet crawl --spider examples/books.py
"""

import os

from scrapy import FormRequest, Request
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

SHOP = os.environ.get("SHOP", "http://localhost:8000")


class Books(CrawlSpider):
    name = "books"
    rules = (
        Rule(LinkExtractor(allow=r"/catalogue\?page=")),
        Rule(LinkExtractor(allow=r"/book/"), callback="parse_book", cb_kwargs={"currency": "EUR"}),
    )

    async def start(self):
        yield Request(f"{SHOP}/login", callback=self.log_in)

    def log_in(self, response):
        token = response.css("input[name=token]::attr(value)").get()
        # With no callback, the page that the login leads to goes to the rules.
        yield FormRequest(response.url, formdata={"user": "reader", "token": token})

    async def parse_book(self, response, currency):
        yield {
            "title": response.css("h1::text").get(),
            "price": float(response.css(".price::text").get()),
            "currency": currency,
        }
