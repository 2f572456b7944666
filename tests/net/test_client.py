import asyncio
import contextlib
import random
import socket

import pytest

from crawlfleet.net import connection
from crawlfleet.net.errors import FetchError
from tests.net.fetching import client_with, failure, get, open_sockets, until
from tests.support.web_server import Raw, Response, WebServer, directory


@pytest.fixture
async def client():
    async with client_with() as client:
        yield client


@contextlib.contextmanager
def black_hole(port=0):
    """A listener whose backlog is full, so that the kernel ignores further connections."""
    with socket.socket() as listener, contextlib.ExitStack() as stack:
        listener.bind(("127.0.0.2", port))
        listener.listen(0)
        for _ in range(2):
            filler = stack.enter_context(socket.socket())
            filler.setblocking(False)
            filler.connect_ex(listener.getsockname())
        yield listener.getsockname()[1]


async def test_the_request_goes_exactly_as_given_and_a_redirect_is_not_followed(client, web):
    web.handler = lambda _: Response("moved", 302, {"Location": "/"})
    path = "/c%23/50%25/x%3By//?q=%zz|"
    url = web.url(path, "me:p%40ss@my_shop.a.test")
    headers = [(b"X-A", b"\xe9"), (b"Content-Length", b"99")]
    reply = await get(client, url, method="POST", body=b"x=1", headers=headers)
    (request,) = web.log
    assert (request.method, request.path, request.body) == ("POST", path, b"x=1")
    assert request.headers == {
        "host": f"my_shop.a.test:{web.port}",
        "x-a": "\xe9",
        "authorization": "Basic bWU6cEBzcw==",
        "content-length": "3",
    }
    assert (reply.status, reply.ip, reply.version) == (302, "127.0.0.1", "HTTP/1.1")
    assert reply.seconds > 0
    assert client.bytes_received == len(web.handler(None).encode("POST"))


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("/", {"headers": [(b"Cookie", b"secret\r\nX: 1")]}),
        ("/", {"headers": [(b"X\n", b"secret")]}),
        ("/", {"method": "GET / HTTP/1.1\r\n"}),
        ("/a\r\nX:secret", {}),
    ],
)
async def test_a_line_break_in_a_request_is_refused(client, web, path, options):
    error = await failure(get(client, web.url(path), **options))
    assert (error.kind, error.retry, web.connections) == ("protocol", False, 0)
    assert "secret" not in error.message


async def test_nothing_is_sent_when_on_send_raises(client, web):
    def refuse():
        raise TimeoutError("the lease is over")

    with pytest.raises(TimeoutError, match="lease"):
        await get(client, web.url("/never"), on_send=refuse)
    await get(client, web.url())
    assert [request.path for request in web.log] == ["/"]


async def test_replies_with_and_without_a_body_share_one_connection(client, web, tmp_path):
    (tmp_path / "big.png").write_bytes(big := bytes(range(256)) * 8192)
    web.handler = directory(tmp_path)
    web.routes |= {"/204": Response("x", 204), "/304": Response("x", 304)}
    for method, path in ("HEAD", "/"), ("GET", "/204"), ("GET", "/304"):
        assert (await get(client, web.url(path), method=method)).body == b""
    assert (await get(client, web.url("/big.png"))).body == big
    assert web.connections == 1
    cut = await get(client, web.url("/big.png"), max_bytes=10)
    assert (cut.body, cut.truncated, open_sockets(client)) == (big[:10], True, 0)


async def test_a_changed_address_gets_a_new_connection(client, web):
    with WebServer(lambda _: "moved", host="127.0.0.2", port=web.port):
        await get(client, web.url())
        assert (await get(client, web.url(), addresses=["127.0.0.2"])).body == b"moved"


async def test_idle_connections_are_capped_oldest_first(web):
    async with client_with(idle_connections=2) as client:
        for name in "abacab":
            await get(client, web.url(host=f"{name}.test"))
        assert (open_sockets(client), web.connections) == (2, 4)


async def test_a_connection_that_got_robots_txt_is_kept_for_the_page_that_follows(web):
    async with client_with(idle_connections=2) as client:
        for path in ("/robots.txt", "/"):
            for name in "abcd":
                await get(client, web.url(path, f"{name}.test"))
        assert (open_sockets(client), web.connections) == (2, 6)


async def test_idle_connections_expire(client, web, monkeypatch):
    monkeypatch.setattr(connection, "IDLE_SECONDS", 0.05)
    await get(client, web.url())
    assert open_sockets(client) == 1
    await until(lambda: open_sockets(client) == 0)


@pytest.mark.parametrize(
    ("method", "reused", "sends"), [("GET", True, 2), ("POST", True, 1), ("GET", False, 1)]
)
async def test_only_an_idempotent_request_on_a_reused_connection_is_sent_again(
    client, web, method, reused, sends
):
    web.routes["/drop"] = Raw(b"")
    if reused:
        await get(client, web.url())
    calls = []
    call = get(client, web.url("/drop"), method=method, on_send=lambda: calls.append(1))
    assert (await failure(call)).kind == "connect"
    assert len(calls) == len(web.log) - reused == sends


async def test_a_drip_fed_reply_times_out(web):
    async def drip():
        yield b"HTTP/1.1 200 OK\r\n\r\n"
        for _ in range(500):
            yield b"x"
            await asyncio.sleep(0.02)

    web.routes["/"] = Raw(drip())
    async with client_with(fetch_seconds=0.3) as client:
        error = await failure(get(client, web.url()))
        assert (error.kind, error.retry, open_sockets(client)) == ("timeout", True, 0)


async def test_cancelling_closes_the_socket(client, web):
    web.routes["/"] = Response(delay=60)
    task = asyncio.create_task(get(client, web.url()))
    await until(lambda: web.log)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    assert open_sockets(client) == 0


async def test_dead_and_silent_addresses_are_passed_over(client, web):
    with black_hole(web.port):
        reply = await get(client, web.url(), addresses=["127.0.0.3", "127.0.0.2", "127.0.0.1"])
        assert (reply.ip, len(web.log)) == ("127.0.0.1", 1)
        await until(lambda: open_sockets(client) == 1)


async def test_a_refused_or_silent_connection_says_so(client, web):
    error = await failure(get(client, web.url(), addresses=["127.0.0.2", "127.0.0.3"]))
    assert (error.kind, error.retry) == ("connect", True)
    assert "refused" in error.message
    with black_hole() as port:
        async with client_with(fetch_seconds=0.4) as hasty:
            error = await failure(get(hasty, f"http://a.test:{port}/", addresses=["127.0.0.2"]))
            assert (error.kind, open_sockets(hasty)) == ("timeout", 0)


async def test_an_ipv6_site_is_fetched(client):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with WebServer(lambda request: request.host, host="::1") as web:
        assert (await get(client, web.url(host="[::1]"), addresses=["::1"])).body == b"[::1]"


async def test_damaged_replies_raise_only_fetch_errors(client, web):
    chance, outcomes = random.Random(1), set()
    good = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
    for number in range(150):
        at = chance.randrange(len(good))
        data = good[:at] + chance.randbytes(number % 3) + good[at + chance.choice([0, 1, 99]) :]
        web.routes["/"] = Raw(data)
        try:
            outcomes.add((await get(client, web.url(host=f"h{number}.test"))).truncated)
        except FetchError as error:
            outcomes.add(error.kind)
    assert {True, False, "protocol"} <= outcomes <= {True, False, "protocol", "connect"}
