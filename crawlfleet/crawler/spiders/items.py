"""The last item pipeline, which publishes what a project's own have let through."""

import hashlib
import json
from typing import Any

from itemadapter import ItemAdapter
from scrapy.utils.serialize import ScrapyJSONEncoder

from crawlfleet.crawler.job import FATAL
from crawlfleet.crawler.records import identity, timestamp
from crawlfleet.crawler.spiders.values import NotStorable
from crawlfleet.crawler.spiders.visit import CURRENT

_ENCODER = ScrapyJSONEncoder(allow_nan=False)


class ItemSinkPipeline:
    async def process_item(self, item: Any) -> Any:
        visit = CURRENT.get()
        if visit is None:
            raise NotStorable("an item that no request led to belongs to no crawl")
        visit.items += 1
        number = f"{visit.job.request.id} {visit.items}"
        record = {
            **identity(visit.job),
            "result_id": hashlib.blake2b(number.encode(), digest_size=12).hexdigest(),
            "url": visit.request and visit.job.request.url,
            "timestamp": timestamp(),
            "item": _as_json(item),
        }
        try:
            await visit.runtime.sink.page(record)
        except FATAL as error:
            visit.job.error = error
            raise
        return item


def _as_json(item: Any) -> Any:
    if not ItemAdapter.is_item(item):
        return _field_as_json(item, "the item")
    return {
        str(k): _field_as_json(v, f"the item's field {k!r}") for k, v in ItemAdapter(item).items()
    }


def _field_as_json(value: Any, field: str) -> Any:
    try:
        return json.loads(_ENCODER.encode(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise NotStorable(f"{field} cannot be written as JSON: {error}") from None
