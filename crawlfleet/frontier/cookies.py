"""The cookies of a user's spider, which follow its crawl from crawler to crawler."""

from crawlfleet.frontier import calls
from crawlfleet.frontier.store import Store


async def swap_cookies(
    store: Store, run: str, jar: str, changes: dict[str, str | bool]
) -> dict[str, str]:
    """A jar's cookies by identity, after setting `changes`; False deletes one."""
    reply = await calls.swap_cookies(store, store.home_of(run), run=run, jar=jar, changes=changes)
    return reply["cookies"]
