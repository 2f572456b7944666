"""Spiders that use one feature of Scrapy after another. SITE is the test's server."""

import dataclasses
import datetime
import os
from pathlib import Path
from typing import ClassVar

import redis
import scrapy
from scrapy.exceptions import CloseSpider, DropItem
from scrapy.spiders import SitemapSpider
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet import threads

SITE = os.environ["SITE"]


@dataclasses.dataclass
class Note:
    case: str
    value: object = None


class Legacy(scrapy.Item):
    case = scrapy.Field()
    value = scrapy.Field()


class Pipeline:
    async def process_item(self, item):
        case = item.case if isinstance(item, Note) else item["case"]
        if case == "dropped":
            raise DropItem("unwanted")
        await maybe_deferred_to_future(threads.deferToThread(int))
        return item

    def close_spider(self):
        Path("closed").touch()


class Stamp:
    def process_request(self, request):
        request.headers["X-Stamp"] = "yes"


class Features(scrapy.Spider):
    name = "features"
    allowed_domains = ("a.test", "gone.test")
    custom_settings: ClassVar = {
        "ITEM_PIPELINES": {Pipeline: 1},
        "DOWNLOADER_MIDDLEWARES": {Stamp: 1},
        "USER_AGENT": "own/1",
    }

    async def start(self):
        yield Note("from start")
        yield scrapy.Request(SITE + "/")

    def parse(self, response):
        when = datetime.date(2026, 1, 2)
        carried = {"note": Note("carried", (when, {1: b"\xff"})), "legacy": Legacy(case="legacy")}
        yield response.follow("/carry", self.carried, cb_kwargs=carried, meta={"tags": {"a"}})
        for body in ("a=1", "a=2", "a=1"):
            yield scrapy.Request(SITE + "/post", self.echo, method="POST", body=body)
        for _ in range(2):
            yield response.follow("/again", self.echo, dont_filter=True)
        for path in ("/flaky", "/moved", "/torn"):
            yield response.follow(path, self.echo)
        for url in (SITE + "/missing", SITE + "/private", "http://gone.test/"):
            yield scrapy.Request(url, self.echo, errback=self.failed)
        yield response.follow("/inline", self.inline)
        yield response.follow("/raises", self.raises)
        yield response.follow("/unstorable", self.unstorable)
        yield response.follow("/bad-item", self.bad_item)
        yield scrapy.Request(SITE.replace("a.test", "b.test") + "/offsite")
        yield Note("dropped")

    def carried(self, response, note, legacy):
        same = note == Note("carried", (datetime.date(2026, 1, 2), {1: b"\xff"}))
        legacy["value"] = [same, response.meta["tags"] == {"a"}, response.meta["depth"]]
        yield legacy

    async def echo(self, response):
        yield {"case": response.url.rpartition("/")[2], "value": response.text}

    def failed(self, failure):
        yield Note("errback", failure.type.__name__)

    async def inline(self, response):
        other = await self.crawler.engine.download_async(scrapy.Request(SITE + "/side"))
        yield Note("inline", other.text)

    def raises(self, response):
        yield response.follow("/before-the-error", self.echo)
        raise ValueError("broken callback")

    def unstorable(self, response):
        yield response.follow("/never", meta={"lock": object()})
        yield response.follow("/sibling", self.echo)

    def bad_item(self, response):
        yield Note("bad", b"bytes")


class Mapped(SitemapSpider):
    name = "mapped"
    sitemap_urls = (SITE + "/sitemap.xml",)

    def parse(self, response):
        yield {"url": response.url}


class Closing(scrapy.Spider):
    name = "closing"

    def parse(self, response):
        number = int(response.url.rpartition("/")[2])
        yield {"number": number}
        if number == 3:
            raise CloseSpider("enough")
        yield response.follow(f"/{number + 1}")


class Giver(scrapy.Spider):
    name = "giver"

    def parse(self, response):
        for _ in range(2):
            yield scrapy.Request(
                SITE + "/gift", method="POST", body="x", meta={"spiderid": "taker"}
            )
        yield scrapy.Request(SITE + "/page", meta={"spiderid": "link"})


class Taker(scrapy.Spider):
    name = "taker"

    def parse(self, response):
        yield {"got": response.text}


class Token:
    """Fetches a token before the request itself, and has a Redis of its own that fails."""

    def __init__(self, crawler):
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    async def process_request(self, request):
        if not request.url.endswith("/token"):
            await self.crawler.engine.download_async(scrapy.Request(SITE + "/token"))

    def process_item(self, item):
        if item["fails"]:
            raise redis.DataError("the project's own")
        return item


class Awkward(scrapy.Spider):
    name = "awkward"
    custom_settings: ClassVar = {"DOWNLOADER_MIDDLEWARES": {Token: 1}, "ITEM_PIPELINES": {Token: 1}}

    def parse(self, response):
        yield {"fails": response.url.endswith("/fails")}
        if response.url.endswith("/hands"):
            yield scrapy.Request(SITE + "/gift", meta={"spiderid": "taker"})


class Roaming(scrapy.Spider):
    name = "roaming"

    def parse(self, response):
        yield response.follow("/own", self.leave, cookies={"own": "1"})

    def leave(self, response):
        yield scrapy.Request(SITE.replace("a.test", "b.test") + "/away", self.away)

    async def away(self, response):
        for url in (response.urljoin("/inline-away"), SITE + "/inline-home"):
            await self.crawler.engine.download_async(scrapy.Request(url))
        yield scrapy.Request(SITE + "/back", self.back)

    def back(self, response):
        yield {"url": response.url}
