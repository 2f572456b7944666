import pytest

from crawlfleet.local.redis_server import RedisServer
from tests.support.servers import free_port


@pytest.fixture
def redis_server(redis_installed, tmp_path_factory):
    """A Redis that keeps its data when it is killed."""
    directory, extra = tmp_path_factory.mktemp("redis"), ["--appendfsync", "no"]
    server = RedisServer(directory, port=free_port(), persist=True, extra=extra)
    server.start()
    yield server
    server.finish(0)
