"""Generated sites, as handlers for WebServer."""

import random
import re

from tests.support.web_server import Response

_WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprstvz" for b in "aeiou" for c in ("l", "n", "rt", "sk")]


def prose(seed: object, words: int = 60) -> str:
    """Text that differs for each seed."""
    return " ".join(random.Random(str(seed)).choices(_WORDS, k=words))


def tree(pages: int, fanout: int = 5, delay: float = 0):
    """`/p/0` to `/p/<pages - 1>` on every host; each links to its children and to the root."""

    def handler(request):
        match = re.fullmatch(r"/p/(\d+)", request.path)
        if not match or int(match[1]) >= pages:
            return None
        first = int(match[1]) * fanout + 1
        links = "".join(
            f'<a href="/p/{n}">{n}</a>' for n in [0, *range(first, first + fanout)] if n < pages
        )
        return Response(f"<p>{prose(request.host + request.path)}</p>{links}", delay=delay)

    return handler
