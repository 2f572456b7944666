"""No setting that a crawl reads under Scrapy is silently ignored under crawlfleet."""

import ssl

import pytest
import trustme

from crawlfleet.crawler.scrapy import unapplied
from tests.differential.harness import Project
from tests.differential.sites import PRODUCTS, SHOP_SPIDER, add_shop
from tests.spiders.test_scrapy_settings import APPLIED, DEFAULTS, NO_CRAWL
from tests.support.web_server import WebServer

# Notes each setting that is asked for by name, other than to copy, list or warn of it.
SPY = """
import sys
from scrapy.settings import BaseSettings

look_up = BaseSettings.__getitem__

def noting(self, name):
    frame, asked = sys._getframe(1), "get"
    while "/scrapy/settings/" in frame.f_code.co_filename:
        frame, asked = frame.f_back, frame.f_code.co_name
    if asked.startswith("get") and not any(
        part in frame.f_code.co_filename for part in ("_collections_abc", "unapplied.py")
    ):
        with open("read.txt", "a") as file:
            print(name, file=file)
    return look_up(self, name)

BaseSettings.__getitem__ = noting
"""
SWITCHED_ON = {
    **dict.fromkeys(("AUTOTHROTTLE_ENABLED", "HTTPCACHE_ENABLED", "ROBOTSTXT_OBEY"), True),
    **dict.fromkeys(("MEMDEBUG_ENABLED", "RANDOMIZE_DOWNLOAD_DELAY"), True),
    "AUTOTHROTTLE_START_DELAY": 0,
    "CONCURRENT_REQUESTS": 8,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 4,
    "DOWNLOAD_VERIFY_CERTIFICATES": True,
    "CLOSESPIDER_ITEMCOUNT": 1000,
    "LOG_FILE": "log.txt",
    "FEEDS": {"out/items.csv": {"format": "csv"}},
    "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
    "FILES_STORE": "out",
}


def test_what_scrapy_reads_is_read_here_too_or_warned_of(both, site):
    add_shop(site)
    project = Project(SHOP_SPIDER, SWITCHED_ON, files={"shop/__init__.py": SPY}, shared=False)
    results = both.agree(project)
    theirs, ours = (
        set((r.folder / "read.txt").read_text().split()) & DEFAULTS.keys() for r in results
    )
    warned = unapplied.UNAPPLIED | unapplied.ONLY_WITH_HANDLERS | unapplied.ONLY_IF_ENABLED
    assert len(theirs) > 100
    assert theirs - ours - warned.keys() - NO_CRAWL == set()
    # As in Scrapy, LOG_FILE takes the place of this one.
    assert APPLIED - ours == {"LOG_ENABLED"}


@pytest.mark.quick
def test_a_setting_that_cannot_apply_is_named_with_its_remedy(both, site):
    add_shop(site)
    settings = {"JOBDIR": "job", "DNS_TIMEOUT": 5, "DOWNLOAD_BIND_ADDRESS": "127.0.0.1"}
    ours = both.crawlfleet(Project(SHOP_SPIDER, settings, ["-s", "SCHEDULER_DEBUG=1"]))
    assert len(ours.items) == PRODUCTS
    assert ours.stderr.count(" does not apply: ") == 4
    assert "JOBDIR does not apply: use `crawl --state DIR`" in ours.stderr


def test_a_project_that_says_so_has_its_certificates_unverified(both):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    with WebServer(tls=context) as secure:
        add_shop(secure)
        code = f"SITE = {secure.url('', '127.0.0.1')!r}{SHOP_SPIDER}"
        scrapy, *_ = both.agree(Project(code, {"DOWNLOAD_VERIFY_CERTIFICATES": False}))
        assert len(scrapy.items) == PRODUCTS
        assert [f["error"]["kind"] for f in both.crawlfleet(Project(code)).failures] == ["tls"]
