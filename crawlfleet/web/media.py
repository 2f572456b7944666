"""Tells HTML from other text and from binary data, by the declared type and the first bytes."""

import codecs
import re
from enum import Enum, auto


class Kind(Enum):
    """How a body is to be read."""

    HTML = auto()
    XHTML = auto()
    TEXT = auto()
    BINARY = auto()


_SNIFFED_BYTES = 1445
_BINARY_BYTE = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_SIGNATURE = re.compile(
    rb"%PDF-|\x89PNG\r\n|GIF8[79]a|\xff\xd8\xff|RIFF....(?:WEBP|WAVE|AVI )|II\*\0|MM\0\*"
    rb"|\0\0..ftyp|OggS\0|ID3[\x02-\x04]|\x1aE\xdf\xa3|wOF[F2][\0O]|PK\x03\x04|\x1f\x8b\x08|Rar!\x1a"
    rb"|7z\xbc\xaf|\xfd7zXZ|\x28\xb5\x2f\xfd|\xd0\xcf\x11\xe0|\x7fELF",
    re.S,
)
_HTML_START = re.compile(
    rb"(?:\s|<\?xml[^>]*>|<!--.*?-->|(?!))*+<(?:!doctype\s+html|html|head|body|script|iframe|frameset"
    rb"|title|meta|style|table|font|div|h1|br|a|b|p)[\s/>]",
    re.I | re.S,
)
_XHTML_ROOT = re.compile(rb"<html\s[^>]*http://www\.w3\.org/1999/xhtml")
_MEDIA_TYPE = re.compile(rb"""[\s"']*([\w.+-]+/[\w.+-]+)""")
_UNKNOWN_TYPES = (b"", b"unknown/unknown", b"application/unknown")
_TEXT_TYPE = re.compile(rb"text/.*|.*[/+-](?:xml|json|ndjson|jsonl|javascript|ecmascript|yaml)")


def kind_of(body: bytes, content_type: bytes) -> Kind:
    """The declared type is believed unless the body plainly is something else."""
    match = _MEDIA_TYPE.match(content_type[:256].lower())
    media_type = match[1] if match else b""
    if _SIGNATURE.match(body):
        return Kind.BINARY
    if media_type == b"text/html":
        return Kind.HTML
    if media_type == b"application/xhtml+xml":
        return Kind.XHTML
    head = body[:_SNIFFED_BYTES].removeprefix(codecs.BOM_UTF8)
    wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if wide or b"utf-16" in content_type.lower():
        head = head[2 * wide :].replace(b"\0", b"")
    elif has_binary_bytes(head):
        return Kind.BINARY
    if _TEXT_TYPE.fullmatch(media_type):
        is_page = media_type.endswith(b"/xml") and _XHTML_ROOT.search(head)
        return Kind.XHTML if is_page else Kind.TEXT
    if _HTML_START.match(head):
        return Kind.HTML
    return Kind.TEXT if media_type in _UNKNOWN_TYPES else Kind.BINARY


def has_binary_bytes(body: bytes) -> bool:
    """Whether the start of `body` holds control bytes that text does not."""
    return _BINARY_BYTE.search(body, 0, _SNIFFED_BYTES) is not None
