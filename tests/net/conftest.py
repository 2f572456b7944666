import asyncio

import pytest
import uvloop

from tests.support.dns_server import DnsServer
from tests.support.web_server import WebServer


def pytest_asyncio_loop_factories():
    return {"asyncio": asyncio.new_event_loop, "uvloop": uvloop.new_event_loop}


@pytest.fixture
def web():
    with WebServer() as server:
        server.routes["/"] = "home"
        yield server


@pytest.fixture
def dns():
    with DnsServer() as server:
        yield server
