"""Tickets, which make `max_pages` exact over all crawlers and partitions."""

from crawlfleet.frontier import calls
from crawlfleet.frontier.requests import QueuedRequest
from crawlfleet.frontier.store import Store


async def claim_ticket(store: Store, request: QueuedRequest) -> str:
    """`granted`, `later` or `never`: may this request be one of its crawl's `max_pages`?"""
    home = store.home_of(request.run)
    reply = await calls.claim_ticket(store, home, run=request.run, request=_holder(request))
    return reply["answer"]


async def close_ticket(store: Store, request: QueuedRequest, *, spent: bool) -> None:
    home = store.home_of(request.run)
    await calls.close_ticket(store, home, run=request.run, request=_holder(request), spent=spent)


def _holder(request: QueuedRequest) -> str:
    """A request that the action `retry` has queued again keeps the ticket of its failure."""
    return request.retry_of or request.id
