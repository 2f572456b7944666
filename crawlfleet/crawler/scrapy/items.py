"""Any kind of Scrapy item as plain JSON values."""

import json
from typing import Any

from itemadapter import ItemAdapter
from scrapy.utils.serialize import ScrapyJSONEncoder

from crawlfleet.crawler.scrapy.values import NotStorable

_ENCODER = ScrapyJSONEncoder(allow_nan=False)
_REMEDY = "make it text or remove it in a last pipeline, or read the item from the project's feeds"


def as_json(item: Any) -> Any:
    """Raises NotStorable, which names the field."""
    if not ItemAdapter.is_item(item):
        return _field_as_json(item, "the item")
    return {
        str(k): _field_as_json(v, f"the item's field {k!r}") for k, v in ItemAdapter(item).items()
    }


def _field_as_json(value: Any, field: str) -> Any:
    if type(value) is str:
        return value
    try:
        return json.loads(_ENCODER.encode(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise NotStorable(f"{field} cannot be written as JSON: {error}; {_REMEDY}") from None
