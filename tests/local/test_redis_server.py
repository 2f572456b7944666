import os
import signal
import socket
import stat
import tempfile
from pathlib import Path

import psutil
import pytest
import redis

from crawlfleet.local.redis_server import RedisServer
from crawlfleet.utils.errors import CrawlfleetError
from tests.support.servers import free_port

pytestmark = pytest.mark.usefixtures("redis_installed")


def test_a_private_redis_has_no_port_and_a_socket_for_this_user_alone(tmp_path, monkeypatch):
    deep = tmp_path / ("long é name " * 12)
    deep.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(deep))
    with RedisServer(deep) as server, redis.from_url(server.url) as client:
        folder = Path(client.config_get("unixsocket")["unixsocket"]).parent
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert psutil.Process(server.pid).net_connections("inet") == []
    assert not folder.exists()


@pytest.mark.parametrize("tcp", [False, True])
def test_acknowledged_writes_survive_sigkill_and_are_loaded_when_start_returns(tmp_path, tcp):
    with RedisServer(tmp_path, port=free_port() if tcp else None, persist=True) as server:
        with redis.from_url(server.url) as client:
            client.eval("for i = 1, 20000 do redis.call('SET', i, i) end", 0)
        os.kill(server.pid, signal.SIGKILL)
        server.start()
        with redis.from_url(server.url) as client:
            assert client.dbsize() == 20000


def test_extra_arguments_apply_and_a_full_redis_evicts_nothing(tmp_path):
    with (
        RedisServer(tmp_path, extra=["--maxmemory", "1"]) as server,
        redis.from_url(server.url) as client,
        pytest.raises(redis.OutOfMemoryError),
    ):
        client.set("key", "value")


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        with pytest.raises(CrawlfleetError, match=f"127.0.0.1:{port}: Address already in use"):
            RedisServer(tmp_path, port=port).start()


def test_a_directory_serves_one_instance_at_a_time(tmp_path):
    second = RedisServer(tmp_path)
    with RedisServer(tmp_path), pytest.raises(CrawlfleetError, match="in use by another Redis"):
        second.start()
    with second, redis.from_url(second.url) as client:
        assert client.ping()


def test_a_failed_start_quotes_the_log(tmp_path):
    with pytest.raises(CrawlfleetError, match="no-such-option"):
        RedisServer(tmp_path, extra=["--no-such-option", "1"]).start()


def test_a_file_in_place_of_the_directory_is_an_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(CrawlfleetError, match="cannot keep Redis's files in"):
        RedisServer(tmp_path / "file").start()
