"""Tickets, which make `max_pages` exact over all crawlers and partitions."""

from crawlfleet.frontier.requests import QueuedRequest
from crawlfleet.frontier.store import Store


async def claim_ticket(store: Store, request: QueuedRequest) -> str:
    """`granted`, `later` or `never`: may this request be one of its crawl's `max_pages`?"""
    home = store.home_of(request.run)
    return str(
        (await store.run("claim_ticket", home, run=request.run, request=request.id))["answer"]
    )


async def close_ticket(store: Store, request: QueuedRequest, *, spent: bool) -> None:
    home = store.home_of(request.run)
    await store.run("close_ticket", home, run=request.run, request=request.id, spent=spent)
