"""The user's spider of the stored cluster. Its second request needs the cookie of its first."""

import datetime

import scrapy


class Shop(scrapy.Spider):
    name = "shop"

    def parse(self, response):
        yield response.follow(
            "/orders",
            self.orders,
            method="POST",
            body="year=2026",
            cb_kwargs={"since": datetime.date(2026, 1, 2)},
            meta={"shelf": ("a", 1)},
        )

    def orders(self, response, since):
        yield {"echo": response.text, "since": repr(since), "shelf": repr(response.meta["shelf"])}
