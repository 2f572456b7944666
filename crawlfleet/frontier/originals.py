"""The contents that a run's pages have had, by which a copy finds its original."""

from hashlib import blake2b

from crawlfleet.frontier import calls
from crawlfleet.frontier.store import Store

# Two signatures are compared only if they are equal in one of these stretches of hex digits. With
# two digits a value, pages that share 85% of their phrases fail to meet once in a thousand times.
BANDS = 12
BAND_DIGITS = 10
LEAST_SIMILARITY = 0.85


async def find_original(
    store: Store, run: str, url: str, text_hash: str, signature: str | None
) -> str | None:
    """The URL of an earlier page with this content. If there is none, `url` becomes that page.

    With a `signature`, content that is nearly the same counts too.
    """
    starts = range(0, BANDS * BAND_DIGITS, BAND_DIGITS) if signature else ()
    reply = await calls.find_original(
        store,
        store.home_of(run),
        run=run,
        url=url,
        id=blake2b(text_hash.encode(), digest_size=10).hexdigest(),
        signature=signature or "",
        bands=[f"{start}:{(signature or '')[start : start + BAND_DIGITS]}" for start in starts],
        least_similarity=LEAST_SIMILARITY,
    )
    return reply.get("original")
