"""Cuts a record down to a size that Kafka accepts."""

from typing import Any

from crawlfleet.utils.jsonio import Record, encode

BULK = ("body", "raw_body", "links", "references", "anchors", "markdown", "text")


def truncate(record: Record, limit: int) -> bytes:
    """Encode the record in at most `limit` bytes, marked `truncated`.

    The body and links go first. Other fields are cut, largest first, only if they alone are too
    large. The result exceeds the limit only when nothing but short values is left.
    """
    cut = {**record, "truncated": True}
    rest = {name: type(value)() if name in BULK else value for name, value in cut.items()}
    names = list(cut) if len(encode(rest)) > limit else [name for name in BULK if name in cut]
    while len(data := encode(cut)) > limit:
        sizes = {name: len(encode(cut[name])) for name in names if _can_cut(name, cut[name])}
        if not sizes:
            break
        name = max(sizes, key=sizes.__getitem__)
        # By half at most, so that two large fields share the loss.
        cut[name] = _shorten(cut[name], max(0.5, 1 - (len(data) - limit) / sizes[name]))
    return data


def _can_cut(name: str, value: object) -> bool:
    if isinstance(value, str) and name not in BULK:
        return len(value) > 256
    return isinstance(value, str | list | tuple | dict) and len(value) > 0


def _shorten(value: Any, share: float) -> Any:
    """A strictly smaller value of the same type, of about that share of the size."""
    keep = min(int(len(value) * share), len(value) - 1)
    if isinstance(value, str):
        # Whole groups of four keep base64 valid.
        return value[: keep - keep % 4]
    if not isinstance(value, dict):
        return value[:keep]
    sizes = {name: len(encode(member)) for name, member in value.items()}
    largest = max(sizes, key=sizes.__getitem__)
    if sizes[largest] * 10 > sum(sizes.values()) and _can_cut(largest, value[largest]):
        return {**value, largest: _shorten(value[largest], share)}
    return dict(list(value.items())[:keep])
