"""Python values as JSON and back, for `meta` and `cb_kwargs`. Never pickle, which runs code."""

import base64
import dataclasses
import math
import sys
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

TAG = "__crawlfleet__"
MAX_NESTING = 32
# Most requests for scrapy-playwright carry these in `meta`.
_PAGE_METHOD = "scrapy_playwright.page:PageMethod"


class NotStorable(Exception):
    """The message names the field."""


_SCALARS: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    bytes: (lambda value: base64.b64encode(value).decode(), base64.b64decode),
    float: (repr, float),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    date: (date.isoformat, date.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (timedelta.total_seconds, lambda seconds: timedelta(seconds=seconds)),
}
_READERS = {kind.__name__: read for kind, (_, read) in _SCALARS.items()}
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset, dict)}


def store_value(value: Any, field: str, depth: int = 0) -> Any:
    kind = type(value)
    if value is None or kind in (str, bool, int) or (kind is float and math.isfinite(value)):
        return value
    if depth > MAX_NESTING:
        raise NotStorable(f"{field[:200]} is nested too deeply, or holds itself")

    def inner(item: Any, key: object) -> Any:
        return store_value(item, f"{field}[{key!r}]", depth + 1)

    if kind in _SCALARS:
        return {TAG: kind.__name__, "value": _SCALARS[kind][0](value)}
    if isinstance(value, Enum) and loaded_class(_name_of(kind)) is kind:
        return {TAG: _name_of(kind), "value": inner(value.value, "value")}
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, list):
        return [inner(item, index) for index, item in enumerate(value)]
    if kind in (tuple, set, frozenset):
        return {TAG: kind.__name__, "value": [inner(v, i) for i, v in enumerate(value)]}
    if isinstance(value, dict):
        if TAG not in value and all(type(key) is str for key in value):
            return {key: inner(item, key) for key, item in value.items()}
        return {TAG: "dict", "value": [[inner(k, k), inner(v, k)] for k, v in value.items()]}
    if kind is loaded_class(_PAGE_METHOD):
        call = {name: inner(getattr(value, name), name) for name in ("method", "args", "kwargs")}
        return {TAG: _PAGE_METHOD, "value": call}
    # Importing this is slow, and most requests carry no item.
    from itemadapter import ItemAdapter

    if ItemAdapter.is_item(value) and _item_class(name := _name_of(kind)):
        return {TAG: name, "value": {key: inner(v, key) for key, v in ItemAdapter(value).items()}}
    raise NotStorable(f"{field} is a {kind.__name__}, which cannot be stored as JSON")


def load_value(stored: Any) -> Any:
    if isinstance(stored, list):
        return [load_value(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if TAG not in stored:
        return {key: load_value(item) for key, item in stored.items()}
    name, value = stored[TAG], load_value(stored["value"])
    if name in _READERS or name in _COLLECTIONS:
        return (_READERS.get(name) or _COLLECTIONS[name])(value)
    if name == _PAGE_METHOD and (kind := loaded_class(name)):
        return kind(value["method"], *value["args"], **value["kwargs"])
    if (kind := loaded_class(name)) and issubclass(kind, Enum):
        return kind(value)
    if not (kind := _item_class(name)):
        raise NotStorable(f"the item class {name} is not loaded in this crawler")
    if not dataclasses.is_dataclass(kind):
        return kind(**value)
    later = {
        f.name: value.pop(f.name)
        for f in dataclasses.fields(kind)
        if not f.init and f.name in value
    }
    item = kind(**value)
    for key, field_value in later.items():
        object.__setattr__(item, key, field_value)
    return item


def loaded_class(name: str) -> type | None:
    """The class `module:name`, only from a module that the spider has already imported."""
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, part, None)
    return found if isinstance(found, type) else None


def _name_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _item_class(name: str) -> type | None:
    from itemadapter import ItemAdapter

    found = loaded_class(name)
    return found if found and ItemAdapter.is_item_class(found) else None
