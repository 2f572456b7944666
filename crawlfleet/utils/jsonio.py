"""JSON as every reader accepts it: UTF-8, with no NaN and no unescaped lone surrogate."""

from typing import Any

import orjson
import ujson

Record = dict[str, Any]

_SIMPLE_TYPES = frozenset((str, int, bool, type(None)))
_FIELDS_OF_TEXT = frozenset(("links", "redirect_urls", "request_headers", "response_headers"))


def encode(value: object) -> bytes:
    """One line of JSON, without the newline."""
    text = ujson.dumps(value, ensure_ascii=False, escape_forward_slashes=False, allow_nan=False)
    # A lone surrogate can only stand inside a string, where `\\udXXX` is its JSON escape too.
    return text.encode("utf-8", "backslashreplace")


def encode_page(record: Record) -> bytes:
    """The same bytes as `encode`, made faster for a record that is mostly one long string."""
    # orjson gets nothing that may hold a float, since it would write NaN as null.
    fields = {
        name: value
        if type(value) in _SIMPLE_TYPES or name in _FIELDS_OF_TEXT
        else orjson.Fragment(encode(value))
        for name, value in record.items()
    }
    try:
        return orjson.dumps(fields)
    except orjson.JSONEncodeError:  # A lone surrogate, a huge integer or a name of another type.
        return encode(record)


def decode(data: bytes | str) -> Any:
    """Read JSON that crawlfleet wrote."""
    return ujson.loads(data)
