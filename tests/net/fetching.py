"""Short forms for the client's tests."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from crawlfleet.net.client import HttpClient
from crawlfleet.net.errors import FetchError
from crawlfleet.utils.settings import Settings


@asynccontextmanager
async def client_with(**settings):
    client = HttpClient(Settings(**settings))
    try:
        yield client
    finally:
        await client.close()
    assert open_sockets(client) == 0


def get(client, url, **options):
    usual = {"addresses": ["127.0.0.1"], "headers": [], "max_bytes": 2**22, "on_send": lambda: None}
    return client.fetch(url, **usual | options)


async def failure(call) -> FetchError:
    with pytest.raises(FetchError) as caught:
        await call
    return caught.value


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


def open_sockets(client) -> int:
    """Connecting, busy and idle."""
    return len(client._pool.open)
