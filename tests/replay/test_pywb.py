"""Archives as pywb replays them, with the site no longer asked."""

import base64
import json
import time

import pytest

from crawlfleet.formats.cdxj import search_key
from tests.formats.test_tables import convert
from tests.released import stored_sites
from tests.released.test_stored_state import unpack
from tests.support.archives import ITEM, page, read_warc
from tests.support.asset_site import ASSETS, HOME, PNG, REDIRECTS, serve_page_with_assets
from tests.support.fleet import command


def crawl(url, archive, *flags):
    state = archive.with_name("state")
    result = command("crawl", url, "--rate", "none", "--state", state, "-o", archive, *flags)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", ["site.warc.gz", "site.wacz"])
@pytest.mark.parametrize("assets", [True, False])
def test_pages_redirects_revisits_and_assets_replay(site, replay, tool, tmp_path, name, assets):
    origin, archive = site.url("", "127.0.0.1"), tmp_path / name
    serve_page_with_assets(site, origin)
    crawl(origin + "/", archive, "--incremental", *["--assets"] * assets)
    # A replay tells captures apart by the second.
    time.sleep(1)
    crawl(origin + "/", archive, "--incremental", *["--assets"] * assets)
    assert any(request.status == 304 for request in site.log)
    if name.endswith(".wacz"):
        assert "the passed WACZ is valid" in tool("wacz", "validate", "-f", archive)
    site.log.clear()

    get = replay(archive)
    for when in ("2000", "2999"):
        assert get(origin + "/", when) == (200, None, HOME.format(cdn=origin).encode())
        assert get(origin + "/new", when) == (200, None, b"<p>The new page")
        # pywb takes these two for one URL, and redirects by itself.
        assert get(origin + "/docs", when)[1].endswith("/docs/")
        assert get(origin + "/docs/", when) == (200, None, b"<p>The docs")
        for path in ("/old", "/older", "/alias", *["/moved.png"] * assets):
            status, target = REDIRECTS[path]
            assert get(origin + path, when)[:2] == (status, origin + target)
        for path, (_, body) in ASSETS.items() if assets else ():
            assert get(origin + path, when) == (200, None, body)
    assert b"<h1" in get(origin + "/", mode="mp_")[2]
    assert not site.log


def test_nothing_of_our_own_stands_in_for_a_page(replay, tool, tmp_path):
    url = "http://a.test/b"
    route = page("/b#/guide", b"<p>built", day=9, rendered=True)
    records = [
        page("/b", b"<p>the page"),
        ITEM | {"timestamp": "2026-01-09T00:00:00"},
        {"action": "failed", "url": url},
        route | {"screenshot": base64.b64encode(PNG).decode()},
    ]
    (archive := tmp_path / "a.wacz").write_bytes(convert(".wacz", *records))
    assert "the passed WACZ is valid" in tool("wacz", "validate", "-f", archive)
    get = replay(archive)
    # The second index is pywb's own.
    for _ in range(2):
        assert get(url)[2] == b"<p>the page"
        assert get(f"urn:crawlfleet:route:{url}%23/guide")[2] == b"<p>built"
        tool("wb-manager", "reindex", "c", cwd=tmp_path)


def test_a_pass_that_is_added_to_an_archive_of_the_first_release_replays(replay, tmp_path):
    unpack("archived", tmp_path)
    archive = tmp_path / "pages.warc.gz"
    with stored_sites.incremental_site(making=False) as site:
        origin = site.url("", site.host)
        crawl(origin + "/", archive, "--incremental")
    assert any(record.kind == "revisit" for record in read_warc(archive))
    get = replay(archive)
    assert get(origin + "/page/0")[2] == b"Version 2 of /page/0"
    assert get(origin + "/page/2") == (200, None, b"Version 1 of /page/2")


def test_index_keys_are_those_that_pywb_computes(tool):
    hosts = ["http://WWW.a.test", "https://www2.b.a.test:443", "http://127.0.0.1:8000"]
    rests = [
        *(
            "/",
            "/A/b/",
            "//a//b",
            "/a%20b/%C3%A9",
            "/%7Ea%2Fb%2520",
            "/a?",
            "/a?b=2&a=1&a",
            "/100%",
        ),
        *("/a?B=%2F&a=x+y&&", "/a;b=1", "/a?x=%26y%3D1&c=%23", "/?a-b=1&a=2", "/a/%2e%2e/b"),
        *(f"/a?PHPSESSID={'a' * 32}&b=1", f"/a?b=1&sid={'0' * 32}", "/a?CFID=1&CFTOKEN=2"),
        f"/(S({'a' * 24}))/page.aspx",
    ]
    urls = [host + rest for host in hosts for rest in rests] + ["urn:view:http://a.test/A"]
    script = (
        "import json, sys; from pywb.utils.canonicalize import canonicalize;"
        "print(json.dumps([canonicalize(url) for url in sys.argv[1:]]))"
    )
    assert [search_key(url) for url in urls] == json.loads(tool("python", "-c", script, *urls))
