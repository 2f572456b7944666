"""What a crawler and an extraction process send each other: parts, each after its length."""

import struct

LENGTH = struct.Struct("!Q")


def framed(*parts: bytes) -> list[bytes]:
    return [piece for part in parts for piece in (LENGTH.pack(len(part)), part)]
