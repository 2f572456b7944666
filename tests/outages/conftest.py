import pytest

from tests.support.proxy_server import ProxyServer
from tests.support.servers import free_port
from tests.support.web_server import WebServer


@pytest.fixture
def site():
    """It can be stopped and started again, and answers any path but robots.txt."""
    with WebServer(lambda request: "page", port=free_port()) as server:
        server.routes["/robots.txt"] = "User-agent: *\nDisallow: /closed"
        yield server


@pytest.fixture
def proxy():
    with ProxyServer(port=free_port()) as server:
        yield server
