"""A Scrapy extension that the harness copies into each project, to see what Scrapy signals."""

import json
import os

from scrapy import signals
from scrapy.utils.serialize import ScrapyJSONEncoder


class Witness:
    """Appends a line for each item and for the spider's closing to a file of this process's own."""

    def __init__(self, crawler):
        self._crawler = crawler
        crawler.signals.connect(self._scraped, signals.item_scraped)
        crawler.signals.connect(self._closed, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    def _scraped(self, item):
        self._write(ScrapyJSONEncoder().encode({"item": item}))

    def _closed(self, reason):
        stats = self._crawler.stats.get_stats()
        self._write(json.dumps({"reason": reason, "stats": stats}, default=str))

    def _write(self, line):
        with open(f"{os.environ['WITNESS']}/{os.getpid()}.jsonl", "a") as file:
            file.write(line + "\n")
