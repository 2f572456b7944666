"""The `dns load` and `dns show` commands."""

import asyncio
import itertools
import math
import sys
from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated

import typer

from crawlfleet.cli.redis_errors import repeatable
from crawlfleet.net import dns_store
from crawlfleet.seeds.reader import BadLine, Request, Seed, read_seeds
from crawlfleet.utils import jsonio
from crawlfleet.utils.config import load_settings
from crawlfleet.utils.errors import CrawlfleetError, UsageError
from crawlfleet.utils.redis_client import Redis, connect
from crawlfleet.web.urls import host_of, normal_host

DAY = 86400

group = typer.Typer(help="Fill and inspect the DNS hash that crawlers share.", no_args_is_help=True)


@group.command()
def load(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="Lines of `host,ip`; `-` is standard input.")
    ],
    ttl: Annotated[
        int, typer.Option(min=1, max=3650 * DAY, help="Seconds for which the entries stay.")
    ] = 7 * DAY,
) -> None:
    """Load known addresses, so that crawlers need not ask DNS for them."""
    bad = 0

    def pairs() -> Iterator[tuple[str, str]]:
        nonlocal bad
        for entry in read_seeds(file):
            if isinstance(entry, Seed) and entry.ip:
                yield host_of(entry.url).removesuffix("."), entry.ip
            else:
                bad += 1
                print(f"line {entry.line}: {_fault(entry)}", file=sys.stderr)

    async def write(redis: Redis) -> None:
        loader, source, loaded = dns_store.Loader(redis, ttl), pairs(), 0
        while batch := list(itertools.islice(source, dns_store.BATCH)):
            await loader.add(batch)
            loaded += len(batch)
        print(f"Addresses loaded: {loaded:,}", file=sys.stderr)
        if bad:
            raise CrawlfleetError(f"lines left out: {bad:,}; see above, and write each as host,ip")

    _run(write)


@group.command()
def show(
    host: Annotated[str | None, typer.Argument(help="One host; all of them if left out.")] = None,
) -> None:
    """Print entries as JSON Lines: host, addresses, error, and seconds left as ttl."""
    try:
        name = None if host is None else normal_host(host).removesuffix(".")
    except ValueError as error:
        raise UsageError(str(error)) from None

    async def read(redis: Redis) -> None:
        if name is None:
            async for entry in dns_store.entries(redis):
                _print(*entry)
        elif answer := await dns_store.read(redis, name):
            _print(name, answer)
        else:
            raise CrawlfleetError(f"{name} is not in the DNS hash; `dns load` adds hosts")

    _run(read)


def _fault(entry: Seed | Request | BadLine) -> str:
    if isinstance(entry, BadLine):
        return entry.reason
    what = "a request, not a host" if isinstance(entry, Request) else "no address"
    return f"{what}; write it as host,ip"


def _print(host: str, answer: dns_store.Answer) -> None:
    record = {
        "host": host,
        "addresses": answer.addresses,
        "error": "a crawler is asking DNS" if answer.awaited else answer.failure or None,
        "ttl": math.ceil(answer.seconds),
    }
    print(jsonio.encode(record).decode())


def _run(job: Callable[[Redis], Awaitable[None]]) -> None:
    async def main() -> None:
        async with connect(load_settings().redis_url) as redis:
            with repeatable():
                await job(redis)

    asyncio.run(main())
