"""Subclasses of the link spider, a plain spider beside them, and a project's components."""

import os
from decimal import Decimal
from typing import ClassVar

import scrapy
from scrapy.exceptions import DropItem, IgnoreRequest
from scrapy.http import HtmlResponse

from crawlfleet import LinkSpider


class Headings(LinkSpider):
    """Keeps the name `link`."""

    async def parse(self, response):
        async for page in super().parse(response):
            yield page | {"heading": response.css("h1::text").get()}
        if "/extra" in response.url:
            yield {"note": "an item beside the page"}
            yield response.follow("/own", self.own)
        if "/broken" in response.url:
            raise ValueError("broken callback")

    def own(self, response):
        yield {"own": response.url}


class Named(LinkSpider):
    name = "named"
    start_urls: ClassVar = [os.environ.get("SITE", "") + "/"]


class Plain(scrapy.Spider):
    name = "plain"
    custom_settings: ClassVar = {"HTTPERROR_ALLOW_ALL": True, "METAREFRESH_ENABLED": False}

    def parse(self, response):
        yield {"url": response.url}


class Prices:
    def process_item(self, item):
        if item["url"].endswith("/dropped"):
            raise DropItem("unwanted")
        del item["body"]
        return item | {"price": Decimal("1.50")}


class Tokens:
    def process_request(self, request):
        if request.url.endswith("/ignored"):
            raise IgnoreRequest
        request.headers["X-Stamp"] = "yes"

    def process_response(self, request, response):
        if response.status == 401 and "X-Token" not in request.headers:
            return request.replace(headers={**request.headers, "X-Token": "t"}, dont_filter=True)
        return response


class Canned:
    """A download handler that opens no connection."""

    lazy = True

    async def download_request(self, request):
        if request.url.endswith("/fails"):
            raise OSError("the handler's own trouble")
        links = "<a href=/next>n</a><a href=/fails>f</a>"
        body = f"<title>{request.headers.get('X-Key', b'').decode()}</title>{links}"
        return HtmlResponse(request.url, body=body.encode(), headers={"Content-Type": "text/html"})

    async def close(self):
        pass
