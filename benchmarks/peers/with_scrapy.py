"""Scrapy with its documented broad-crawl settings; with `redis` in the job, scrapy-redis."""

import scrapy
from common import JOB, OUTPUT, write_page
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import HtmlResponse, TextResponse
from scrapy.linkextractors import LinkExtractor

SETTINGS = {
    "CONCURRENT_REQUESTS": JOB["concurrency"],
    "CONCURRENT_REQUESTS_PER_DOMAIN": JOB["concurrency"],
    "CONCURRENT_ITEMS": 1,
    "REACTOR_THREADPOOL_MAXSIZE": 20,
    "LOG_LEVEL": "ERROR",
    "COOKIES_ENABLED": False,
    "RETRY_ENABLED": False,
    "METAREFRESH_ENABLED": False,
    "HTTPERROR_ALLOW_ALL": True,
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
}
if "redis" in JOB:
    SETTINGS |= {
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
        "REDIS_URL": JOB["redis"],
    }


class Links(scrapy.Spider):
    name = "links"
    extractor = LinkExtractor(allow=JOB["scope"])

    async def start(self):
        for url in JOB["seeds"]:
            yield scrapy.Request(url)

    def parse(self, response):
        is_html = isinstance(response, HtmlResponse)
        links = self.extractor.extract_links(response) if is_html else []
        write_page(
            response.url,
            response.status,
            dict(response.headers.to_unicode_dict()),
            response.css("title::text").get() if is_html else None,
            response.text if isinstance(response, TextResponse) else "",
            [(link.url, link.text) for link in links],
        )
        for link in links:
            yield scrapy.Request(link.url)


process = AsyncCrawlerProcess(SETTINGS)
process.crawl(Links)
process.start()
OUTPUT.close()
