"""JSON as every reader accepts it: UTF-8, with no NaN and no unescaped lone surrogate."""

from typing import Any

import ujson

Record = dict[str, Any]


def encode(value: object) -> bytes:
    """One line of JSON, without the newline."""
    text = ujson.dumps(value, ensure_ascii=False, escape_forward_slashes=False, allow_nan=False)
    # A lone surrogate can only stand inside a string, where `\\udXXX` is its JSON escape too.
    return text.encode("utf-8", "backslashreplace")


def decode(data: bytes | str) -> Any:
    """Read JSON that crawlfleet wrote."""
    return ujson.loads(data)
