"""Against SeaweedFS, a real S3 server, on loopback."""

import json
import os
import socket
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import pytest
import s3fs

from crawlfleet.local.child import Child
from crawlfleet.storage.destination import Destination
from crawlfleet.streams.errors import OutputError
from tests.support.archives import SERVED, bodies, page, warcio_check
from tests.support.kafka import write
from tests.support.processes import wait_for
from tests.support.servers import free_port, program

KEY, SECRET = "dummy-key", "dummy-secret"


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    """Those of a server that has the bucket `archive`."""
    weed, directory = program("weed", "seaweedfs"), tmp_path_factory.mktemp("s3")
    user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    config = directory / "s3.json"
    config.write_text(json.dumps({"identities": [user | {"actions": ["Admin"]}]}))
    ports = set()
    while len(ports) < 8:
        ports.add(free_port())
    parts = ("master", "volume", "filer", "s3")
    flags = {f"{part}.port{kind}": ports.pop() for part in parts for kind in ("", ".grpc")} | {
        "dir": directory,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 64,
        "volume.max": 32,
        "volume.minFreeSpace": 0,
        "s3": "true",
        "s3.config": config,
        "s3.port.iceberg": 0,
        "s3.localSocket": directory / "s",
        "filer.localSocket": directory / "f",
    }
    command = [weed, f"-logdir={directory}", "server", *(f"-{n}={v}" for n, v in flags.items())]
    server = Child("SeaweedFS", command, log=directory / "log")
    options = {"endpoint_url": f"http://127.0.0.1:{flags['s3.port']}", "key": KEY, "secret": SECRET}

    def listens():
        assert server.poll() is None, server.obituary()
        with suppress(OSError), socket.create_connection(("127.0.0.1", flags["s3.port"])):
            return True

    with pytest.MonkeyPatch.context() as patch:
        # Nothing of the developer's own account is read, and no metadata service is asked.
        for name in list(os.environ):
            if name.startswith(("AWS_", "FSSPEC_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_CONFIG_FILE", os.devnull)
        patch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
        try:
            server.launch()
            wait_for(listens, 120)
            s3fs.S3FileSystem(**options).mkdir("archive")
            yield options
        finally:
            server.finish(0)
            # No flag moves these.
            for part in parts:
                port = flags[f"{part}.port.grpc"]
                Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)


@pytest.fixture
def s3(options):
    return s3fs.S3FileSystem(**options, use_listings_cache=False)


def test_pages_reach_s3_as_warc_and_as_a_tree(options, s3, settings, topic, start_store, tmp_path):
    write(settings, topic, *(page(path, body) for path, body in SERVED.items()))
    flags = [f"--option={name}={value}" for name, value in options.items()]
    stores = [
        start_store("--to", f"s3://archive/{name}", "--format", name, "--rotate-seconds=1", *flags)
        for name in ("warc", "tree")
    ]

    def fetch_warcs():
        for name in s3.glob("archive/warc/*.warc.gz"):
            s3.get_file(name, tmp_path / name.rpartition("/")[2])
        return list(tmp_path.glob("*.warc.gz"))

    wait_for(lambda: all("Reading" in store.log.read_text() for store in stores))
    wait_for(lambda: len(s3.find("archive/tree/meta")) == len(SERVED))
    wait_for(lambda: dict(bodies(*fetch_warcs())) == SERVED)
    warcio_check(*fetch_warcs())
    assert sorted(map(s3.cat_file, s3.find("archive/tree/pages"))) == sorted(SERVED.values())
    assert not [name for name in s3.find("archive") if name.endswith(".part")]
    for store in stores:
        store.terminate()
    assert [store.wait() for store in stores] == [0, 0]


def test_a_large_upload_is_whole_or_absent(options, s3):
    class Failing(BytesIO):
        def read(self, size):
            if self.tell() > 17 * 2**20:
                raise OSError("the disk broke")
            return super().read(size)

    destination, content = Destination("s3://archive/large", options), os.urandom(2**20) * 19
    with pytest.raises(OutputError, match="the disk broke"):
        destination.write("file", Failing(content))
    assert destination.read("file") is None
    assert not s3.list_multipart_uploads("archive")
    destination.write("file", BytesIO(content))
    assert s3.cat_file("archive/large/file") == content


def test_a_wrong_secret_is_an_error_that_does_not_show_it(options):
    with pytest.raises(OutputError, match=r"cannot write to s3://archive: .*credentials") as error:
        Destination("s3://archive", options | {"secret": "hunter2"})
    assert "hunter2" not in str(error.value)
