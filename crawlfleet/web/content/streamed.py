"""Puts in place the parts of a page that React sends late, hidden at the page's end."""

from selectolax.lexbor import LexborNode

_PARTS = "div[hidden][id^='S:']"
_PLACES = "template[id^='B:'], template[id^='P:']"


def place_streamed_parts(body: LexborNode, html: bytes) -> None:
    """Do what the page's script would: the part `S:1` belongs at the template `B:1` or `P:1`."""
    if b'hidden id="S:' not in html:
        return
    places = {_number(place): place for place in body.css(_PLACES)}
    for part in body.css(_PARTS):
        del part.attrs["hidden"]
        place = places.get(_number(part))
        if place is not None and not _is_within(place, part):
            place.insert_before(part, move=True)


def _number(node: LexborNode) -> str:
    return (node.id or "")[2:]


def _is_within(inner: LexborNode, outer: LexborNode) -> bool:
    node = inner.parent
    while node is not None and node.mem_id != outer.mem_id:
        node = node.parent
    return node is not None
