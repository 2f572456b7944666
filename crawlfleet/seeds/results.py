"""Reads seeds from the records of an earlier crawl: pages, items and failures."""

import logging
import re
from collections.abc import Iterator

from crawlfleet.seeds.entries import BadLine, Seed, make_seed
from crawlfleet.utils.jsonio import Record

logger = logging.getLogger(__name__)


def is_result(record: Record) -> bool:
    """No request has these fields. The pages of Scrapy Cluster have no `result_id`."""
    return "crawlid" in record and ("result_id" in record or "status_code" in record)


def starts_with_result(head: str) -> bool:
    """Whether the start of a JSON file has a key that only results have."""
    return re.search(r'(?<!\\)"(?:result_id|status_code)"\s*:', head) is not None


def result_seed(line: int, record: Record) -> Iterator[Seed | BadLine]:
    """The record's own URL, with its `attrs`."""
    url, attrs = record.get("url"), record.get("attrs")
    if not isinstance(url, str):
        logger.warning("line %d is passed over, as its record has no URL", line)
    elif not isinstance(attrs, dict | None):
        yield BadLine(line, "the record's attrs are not an object")
    elif isinstance(seed := make_seed(line, url), Seed):
        yield seed._replace(attrs=attrs or None)
    else:
        yield seed
