"""Secrets stay out of archives and logs, and away from other users of the machine."""

import base64
import gzip
import stat

import pytest
import redis

from crawlfleet.formats.entries import read_entry
from crawlfleet.local.private_folder import make_private
from crawlfleet.local.redis_server import RedisServer
from crawlfleet.storage.drafts import JsonLinesDraft, RedactedJsonLinesDraft, WarcDraft
from crawlfleet.streams.consumer import Incoming
from crawlfleet.utils.jsonio import encode
from tests.support.fleet import command
from tests.support.replies import links, redirect
from tests.support.web_server import Response

SPIDER = """
from crawlfleet import LinkSpider

class Both(LinkSpider):
    async def parse(self, response):
        async for record in super().parse(response):
            yield record
        yield {"seen": [response.url]}
        if response.url.endswith("/2"):
            raise ValueError(response.url)
"""


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def serve(site):
    site.routes = {
        "/": redirect("/1"),
        "/1": Response(links("/2"), headers={"Set-Cookie": "session=SECRET; Path=/"}),
        "/2": "two",
    }
    return site.url().replace("//", "//me:SECRET@")


def test_a_warc_file_and_the_log_hold_no_secret_and_the_state_is_private(site, dns, tmp_path):
    (spider := tmp_path / "both.py").write_text(SPIDER)
    output, state = tmp_path / "pages.warc.gz", tmp_path / "state"
    flags = ("-H", "Cookie: a=SECRET", "-H", "X-Api-Key: SECRET", "--spider", spider)
    env = {"CRAWLFLEET_DNS_SERVERS": dns.address, "CRAWLFLEET_RATE": "none"}
    done = command("crawl", serve(site), *flags, "-o", output, "--state", state, env=env)
    assert site.log[-1].headers["cookie"] == "a=SECRET; session=SECRET"
    archive = gzip.decompress(output.read_bytes()).decode()
    for text in archive, done.stderr:
        assert f"ValueError: {site.url('/2')}" in text
        assert "SECRET" not in text
    assert base64.b64encode(b"me:SECRET").decode() not in archive
    assert f"WARC-Target-URI: {site.url('/1')}" in archive
    assert "Set-Cookie: session=[redacted]; Path=/" in archive
    assert mode(state) == 0o700


@pytest.mark.parametrize("redacts", [False, True])
async def test_other_records_keep_their_secrets_unless_told(make_cluster, site, redacts):
    cluster = await make_cluster(redact_secrets=redacts)
    await cluster.crawl(serve(site), maxdepth=1, headers={"Authorization": "Bearer SECRET"})
    page = cluster.pages[0]
    sent = "[redacted]" if redacts else "Bearer SECRET"
    assert page["request_headers"]["Authorization"] == [sent]
    assert ("SECRET" not in str(cluster.pages)) == redacts
    # This is what `store` makes of it; a tree is written from the entry.
    record = Incoming(**dict.fromkeys(Incoming._fields, 0) | {"value": encode(page)})
    assert b"SECRET" not in read_entry(record.value).value
    for kind in WarcDraft, RedactedJsonLinesDraft, JsonLinesDraft:
        draft = kind(record)
        draft.add(record)
        draft.end()
        with draft.file as file:
            file.seek(0)
            kept = b"SECRET" in gzip.decompress(file.read())
        assert kept == (kind is JsonLinesDraft and not redacts)


@pytest.mark.parametrize("shared", [False, True])
def test_a_folder_of_an_earlier_release_is_closed_but_not_one_of_the_users_own(tmp_path, shared):
    (folder := tmp_path / "state" / "redis").mkdir(parents=True)
    (folder.parent / ("notes.txt" if shared else "output.lock")).touch()
    for path in folder, folder.parent:
        path.chmod(0o755)
    make_private(folder.parent, "redis", "overflow")
    assert (mode(folder), mode(folder.with_name("overflow"))) == (0o700, 0o700)
    assert mode(folder.parent) == (0o755 if shared else 0o700)


def test_only_its_user_can_reach_the_redis_of_a_crawl(redis_installed, tmp_path):
    with RedisServer(tmp_path) as server, redis.Redis.from_url(server.url) as client:
        assert client.config_get("port") == {"port": "0"}
        socket = tmp_path / client.config_get("unixsocket")["unixsocket"]
        assert (mode(socket), mode(socket.parent)) == (0o600, 0o700)
