"""Tickets, which make `max_pages` exact over all crawlers and partitions."""

from crawlfleet.frontier import calls
from crawlfleet.frontier.requests import QueuedRequest
from crawlfleet.frontier.store import Store


async def claim_ticket(store: Store, request: QueuedRequest) -> str:
    """`granted`, `later` or `never`: may this request be one of its crawl's `max_pages`?"""
    home = store.home_of(request.run)
    reply = await calls.claim_ticket(store, home, run=request.run, request=request.id)
    return reply["answer"]


async def close_ticket(store: Store, request: QueuedRequest, *, spent: bool) -> None:
    home = store.home_of(request.run)
    await calls.close_ticket(store, home, run=request.run, request=request.id, spent=spent)
