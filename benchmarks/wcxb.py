"""WCXB, Murrough Foley's web content extraction benchmark (CC BY 4.0): its pages and score."""

import hashlib
import json
import lzma
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

_WORD = re.compile(r"\w+")
_IMAGE = re.compile(r"!\[(?:\\.|[^\]\\])*\]\([^)]*\)")
_TARGET = re.compile(r"\]\([^)]*\)")


class Sample(NamedTuple):
    url: str
    type: str
    html: str
    main_content: str


def is_held_back(url: str) -> bool:
    """A quarter of the hosts, with all their pages. No rule may be tuned on these."""
    host = (urlsplit(url).hostname or "").removeprefix("www.")
    return hashlib.sha256(host.encode()).digest()[0] % 4 == 0


def read_samples(folder: Path, *, held_back: bool) -> Iterator[Sample]:
    for path in sorted(folder.glob("*.jsonl.xz")):
        with lzma.open(path, "rt", encoding="utf-8") as lines:
            for page in map(json.loads, lines):
                if is_held_back(page["url"] or "") == held_back:
                    answer = page["main_content"] or ""
                    yield Sample(page["url"] or "", page["type"], page["html"], answer)


def without_targets(markdown: str) -> str:
    return _TARGET.sub("]", _IMAGE.sub("", markdown))


def word_f1(found: str, answer: str) -> float:
    got, wanted = (Counter(_WORD.findall(text.lower())) for text in (found, answer))
    total = got.total() + wanted.total()
    return 2 * (got & wanted).total() / total if total else 1.0
