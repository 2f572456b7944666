"""Undoes `Content-Encoding` in bounded memory, and keeps what came of a broken stream."""

import sys
import zlib
from collections.abc import Callable, Generator, Sequence

import brotli  # type: ignore[import-untyped]

from crawlfleet.web.media import has_binary_bytes

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPT_ENCODING = b"gzip, deflate, br, zstd"
GZIP_MAGIC = b"\x1f\x8b"

_MAX_CODINGS = 5
# Deflate expands about a thousandfold at most, so one step of input bounds one piece of output.
_STEP = 4096
_PIECE = 256 * 1024

Pieces = Generator[bytes, None, bool]
"""Yields the output, then returns whether the stream ended as it should."""


def decompress(body: bytes, content_encodings: Sequence[bytes], limit: int) -> tuple[bytes, bool]:
    """At most `limit` bytes of content, and whether some is missing.

    `content_encodings` are the header's values. A coding that is unknown, or that the body is
    not in, is passed over.
    """
    truncated = False
    for coding in reversed(known_codings(content_encodings)[-_MAX_CODINGS:]):
        body, cut = _undo(coding, body, limit)
        truncated |= cut
    return body[:limit], truncated or len(body) > limit


def known_codings(content_encodings: Sequence[bytes]) -> list[bytes]:
    """The codings in the header's values that can be undone."""
    names = (name.strip() for name in b",".join(content_encodings).lower().split(b","))
    return [name for name in names if name in _DECODERS]


def inflate(body: bytes) -> Pieces:
    """Stream gzip, with all its members, or deflate with or without its zlib wrapper."""
    wbits = zlib.MAX_WBITS | 32 if _is_wrapped(body) else -zlib.MAX_WBITS
    position = 0
    while True:
        stream = zlib.decompressobj(wbits)
        while not stream.eof and position < len(body):
            step = body[position : position + _STEP]
            before = stream.copy()
            try:
                yield stream.decompress(step)
            except zlib.error:
                # The failed call's output is lost, so go over that step again up to the fault.
                try:
                    for index in range(len(step)):
                        yield before.decompress(step[index : index + 1])
                except zlib.error:
                    pass
                return False
            position += len(step) - len(stream.unused_data)
        if not body.startswith(GZIP_MAGIC, position):
            return stream.eof and (wbits > 0 or position == len(body))


def _undo(coding: bytes, body: bytes, limit: int) -> tuple[bytes, bool]:
    decoder = inflate if body.startswith(GZIP_MAGIC) else _DECODERS[coding]
    pieces = decoder(body)
    output = bytearray()
    try:
        while len(output) <= limit:
            output += next(pieces)
    except StopIteration as end:
        if end.value:
            return bytes(output), False
        # Brotli and raw deflate have no signature, so plain text can pass for a broken stream.
        signed = body.startswith(GZIP_MAGIC) or _is_zstd(body)
        if not signed and not (output and has_binary_bytes(body)):
            return body, False
    return bytes(output[:limit]), True


def _gunzip(body: bytes) -> Pieces:
    return _is_wrapped(body) and (yield from inflate(body))


def _unbrotli(body: bytes) -> Pieces:
    stream = brotli.Decompressor()
    try:
        for position in range(0, len(body), _STEP):
            piece = stream.process(body[position : position + _STEP], output_buffer_limit=_PIECE)
            while piece:
                yield piece
                piece = stream.process(b"", output_buffer_limit=_PIECE)
    except brotli.error:
        return False
    return bool(stream.is_finished())


def _unzstd(body: bytes) -> Pieces:
    position = 0
    while _is_zstd(body[position : position + 4]):
        stream = zstd.ZstdDecompressor()
        while not stream.eof:
            step = b""
            if stream.needs_input:
                if position >= len(body):
                    return False
                step = body[position : position + _STEP]
                position += len(step)
            try:
                yield stream.decompress(step, _PIECE)
            except zstd.ZstdError:
                return False
        position -= len(stream.unused_data)
    return position > 0


def _is_wrapped(body: bytes) -> bool:
    is_zlib = len(body) > 1 and body[0] & 0x8F == 8 and int.from_bytes(body[:2]) % 31 == 0
    return is_zlib or body.startswith(GZIP_MAGIC)


def _is_zstd(body: bytes) -> bool:
    """A frame of content, or one to skip."""
    return body.startswith(b"\x28\xb5\x2f\xfd") or body[1:4] == b"\x2a\x4d\x18"


_DECODERS: dict[bytes, Callable[[bytes], Pieces]] = {
    b"gzip": _gunzip,
    b"x-gzip": _gunzip,
    b"deflate": inflate,
    b"br": _unbrotli,
    b"zstd": _unzstd,
}
