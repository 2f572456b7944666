"""JSON as every reader accepts it: UTF-8, with no NaN and no unescaped lone surrogate."""

from typing import Any

import orjson
import ujson

Record = dict[str, Any]


def encode(value: object) -> bytes:
    """One line of JSON, without the newline."""
    text = ujson.dumps(value, ensure_ascii=False, escape_forward_slashes=False, allow_nan=False)
    # A lone surrogate can only stand inside a string, where `\\udXXX` is its JSON escape too.
    return text.encode("utf-8", "backslashreplace")


def encode_page(record: Record) -> bytes:
    """The same bytes as `encode`, made faster for a record that is mostly one long string."""
    # orjson gets only the strings, since it writes NaN as null and refuses large integers.
    fields = {
        name: value if type(value) is str else orjson.Fragment(encode(value))
        for name, value in record.items()
    }
    try:
        return orjson.dumps(fields)
    except orjson.JSONEncodeError:  # A lone surrogate, or a name that is no string.
        return encode(record)


def decode(data: bytes | str) -> Any:
    """Read JSON that crawlfleet wrote."""
    return ujson.loads(data)
