"""The `queue` command."""

import asyncio
import sys
from typing import Annotated

import typer

from crawlfleet.frontier.backlog import queue_head
from crawlfleet.frontier.options import LINK_SPIDER
from crawlfleet.frontier.runs import read_options
from crawlfleet.frontier.store import open_store
from crawlfleet.utils import jsonio
from crawlfleet.utils.config import load_settings
from crawlfleet.utils.errors import UsageError
from crawlfleet.web.domains import domain_pattern, queue_domain


def queue(
    domain: Annotated[str, typer.Argument(help="A domain, or a host or URL in it.")],
    spiderid: Annotated[str, typer.Option(help="Whose queue.")] = LINK_SPIDER,
    count: Annotated[int, typer.Option("--max", min=1, max=10000, help="Requests to show.")] = 20,
) -> None:
    """Print the head of a domain's queue as JSON Lines, by priority."""
    settings = load_settings()
    try:
        name = queue_domain(domain_pattern(domain), settings.split_domains)
    except ValueError as error:
        raise UsageError(f"bad domain: {error}") from None

    async def show() -> None:
        async with open_store(settings.redis_url) as store:
            head = await queue_head(store, spiderid, name, count)
            if not head:
                print(f"Nothing is queued for {name} and the spider {spiderid}", file=sys.stderr)
            for request, priority in head:
                if found := await read_options(store, request.run, request.options):
                    crawl, options = found
                    shown = options.shown()
                    if request.attrs:
                        shown["attrs"] = (options.attrs or {}) | request.attrs
                    record = {"url": request.url, **crawl.ids, "priority": priority}
                    record |= {"depth": request.depth, "attempts": request.attempts}
                    print(jsonio.encode(record | {"ip": request.ip or None} | shown).decode())

    asyncio.run(show())
