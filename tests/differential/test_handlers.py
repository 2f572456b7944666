"""A project's own download handlers fetch, inside crawlfleet's leases and limits."""

from dataclasses import replace

import pytest

from tests.differential.harness import Project
from tests.support.access_log import gaps
from tests.support.browser import FLAGS, find_chromium
from tests.support.web_server import Response

TOLD = "cannot see inside a handler"
# The browser looks up no name, so it reaches nothing but the site's address.
BROWSER_FLAGS = [*FLAGS, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

BUILT = """<link rel="icon" href="data:,"><body><script>
document.body.innerHTML = `<h1>${location.pathname}${location.hash}</h1>
  <a href="/next#part">next</a><button onclick="this.textContent = 'clicked'">click</button>`
</script>"""

RENDERING = """
from scrapy_playwright.page import PageMethod

class Case(scrapy.Spider):
    name = "case"

    async def start(self):
        for path in ("/a", "/b"):
            yield scrapy.Request(SITE + path, meta=self.meta())
        yield scrapy.Request(SITE + "/plain")

    def meta(self):
        return {"playwright": True} | MORE_META

    async def parse(self, response):
        item = {"h1": response.css("h1::text").get(), "button": response.css("button::text").get()}
        if page := response.meta.get("playwright_page"):
            item["evaluated"] = await page.evaluate("6 * 7")
            await page.close()
        yield item
        for link in response.css("a"):
            yield response.follow(link, meta=self.meta())
"""


def handlers(path):
    return {"DOWNLOAD_HANDLERS": {"http": path, "https": path}}


@pytest.fixture
def rendering(site):
    site.handler = lambda request: BUILT
    settings = handlers("scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler")
    options = {"executable_path": find_chromium(headless_shell=True), "args": BROWSER_FLAGS}
    settings["PLAYWRIGHT_LAUNCH_OPTIONS"] = options
    return lambda meta: Project(
        f"{RENDERING}\nMORE_META = {meta}", settings, needs=["scrapy_playwright"]
    )


def test_scrapy_playwright_renders_and_retries_the_same_pages(both, site, rendering):
    site.routes["/b"] = lambda request: (
        BUILT if sum(r.path == "/b" for r in site.log) > 1 else Response("busy", 500)
    )
    scrapy, *ours = both.agree(rendering("{'playwright_include_page': True}"))
    assert {item["h1"] for item in scrapy.items} == {"/a", "/b", "/next#part", None}
    assert [item.get("evaluated") for item in scrapy.items].count(42) == 3
    assert all(TOLD in result.stderr for result in ours)


def test_scrapy_playwrights_page_methods_run(both, rendering):
    scrapy, *_ = both.agree(
        rendering("{'playwright_page_methods': [PageMethod('click', 'button')]}")
    )
    assert [item["button"] for item in scrapy.items].count("clicked") == 3


OWN = """
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler

class Stamping(HTTP11DownloadHandler):
    async def download_request(self, request):
        response = await super().download_request(request)
        return response.replace(body=response.body + b" stamped")

class Addon:
    def update_settings(self, settings):
        settings["DOWNLOAD_HANDLERS"]["http"] = "shop.code.Stamping"

class Case(scrapy.Spider):
    name = "case"

    async def start(self):
        for number in range(4):
            yield scrapy.Request(f"{SITE}/{number}", meta=META, errback=self.failed)

    def parse(self, response):
        yield {"text": response.text, "flags": response.flags}

    def failed(self, failure):
        yield {"text": failure.type.__name__}
"""


@pytest.mark.parametrize(
    "settings", [handlers("shop.code.Stamping"), {"ADDONS": {"shop.code.Addon": 1}}]
)
def test_a_handler_of_the_project_or_of_an_add_on_keeps_our_rate(both, site, settings):
    site.handler = lambda request: "x" * (2000 if request.path == "/3" else 1)
    settings = settings | {"DOWNLOAD_MAXSIZE": 1000}
    project = Project("META = {}" + OWN, settings, env={"CRAWLFLEET_RATE": "1/0.5"})
    scrapy, *ours = both.agree(project)
    assert sorted(item["text"] for item in scrapy.items) == [
        "DownloadCancelledError",
        *["x stamped"] * 3,
    ]
    for result in ours:
        assert min(gaps(result.log)) > 0.35 and TOLD in result.stderr


def test_the_guard_refuses_a_private_address_before_the_handler_sees_it(both):
    project = Project("META = {}" + OWN, handlers("shop.code.Stamping"))
    ours = both.crawlfleet(replace(project, env={"CRAWLFLEET_ALLOW_NETWORKS": ""}))
    assert {failure["error"]["kind"] for failure in ours.failures} == {"private_address"}
    assert ours.log == []


def test_scrapy_impersonate_sends_a_browsers_headers(both, site):
    site.handler = lambda request: Response(request.headers.get("user-agent", ""))
    settings = handlers("scrapy_impersonate.ImpersonateDownloadHandler") | {"USER_AGENT": ""}
    project = Project(
        "META = {'impersonate': 'chrome'}" + OWN, settings, needs=["scrapy_impersonate"]
    )
    scrapy, *_ = both.agree(project)
    assert len(scrapy.items) == 4
    assert all(
        "Chrome/" in item["text"] and item["flags"] == ["impersonate"] for item in scrapy.items
    )
