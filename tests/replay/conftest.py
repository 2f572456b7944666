"""pywb and the WACZ validator, from the environment that `make replay` builds."""

import http.client
import subprocess
from contextlib import ExitStack, closing, suppress

import pytest

from tests.support.processes import wait_for
from tests.support.servers import CHECKOUT, free_port, unavailable

BIN = CHECKOUT / "build/replay/bin"


def pytest_itemcollected(item):
    item.add_marker("replay")


@pytest.fixture(scope="session")
def tool():
    if not (BIN / "wb-manager").exists():
        unavailable("pywb is not installed; run `make replay`")

    def run(name, *arguments, **options) -> str:
        result = subprocess.run([BIN / name, *arguments], capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture
def replay(tool, tmp_path):
    """`replay(*archives)` starts pywb, and gives `get(url, time)`: status, location and body."""
    with ExitStack() as stack:

        def start(*archives):
            port = free_port()
            tool("wb-manager", "init", "c", cwd=tmp_path)
            tool("wb-manager", "add", "--unpack-wacz", "c", *archives, cwd=tmp_path)
            server = subprocess.Popen(
                [BIN / "wayback", "-b", "127.0.0.1", "-p", str(port)], cwd=tmp_path
            )
            stack.callback(server.wait)
            stack.callback(server.kill)

            def get(url, time="2999", mode="id_"):
                with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as pywb:
                    pywb.request("GET", f"/c/{time}{mode}/{url}")
                    reply = pywb.getresponse()
                    return reply.status, reply.getheader("Location"), reply.read()

            def is_up():
                with suppress(ConnectionError):
                    return get("http://none.test/")

            wait_for(is_up)
            return get

        yield start
