"""Hashes by which the same content, and nearly the same, is known again."""

import re
from hashlib import blake2b
from zlib import crc32

from rensa import RMinHash

PHRASE_WORDS = 3
SIGNATURE_VALUES = 192
# Chinese, Japanese and Thai put no spaces between words, so each character counts as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\s{_UNSPACED}]+")


def text_hash(text: str) -> str:
    """White space does not count."""
    return blake2b(" ".join(text.split()).encode(), digest_size=16).hexdigest()


def signature(text: str, kept_apart_by: str) -> str:
    """A MinHash of the text's phrases, with two hex digits for each value.

    The share of values that are equal in two signatures is about that of the phrases which the two
    texts have in common. Signatures with a different `kept_apart_by` are unrelated.
    """
    words = _WORD.findall(text.casefold())
    phrases = zip(*(words[start:] for start in range(PHRASE_WORDS)), strict=False)
    hashes = RMinHash(num_perm=SIGNATURE_VALUES, seed=crc32(kept_apart_by.encode()))
    hashes.update(list(map(" ".join, phrases)) or [" ".join(words)])
    return bytes(value % 251 for value in hashes.digest()).hex()
