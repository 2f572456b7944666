"""The dashboard in a real browser, on a real cluster."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import find_chromium, open_browser
from tests.support.rest import start_rest
from tests.support.sites import tree

TITLE = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"

expect.set_options(timeout=60_000)
pytestmark = [pytest.mark.timeout(600), pytest.mark.documented_rights]


@pytest.fixture(scope="module")
def chromium():
    return find_chromium()


@pytest.fixture
def page(chromium):
    with open_browser(chromium) as browser:
        page = browser.new_page()
        page.set_default_timeout(60_000)
        yield page


def test_a_crawl_is_started_watched_steered_and_stopped_from_the_page(page, make_fleet, site):
    fleet = make_fleet(rate="10/1")
    rest = start_rest(fleet, rest_token="secret")
    site.handler = tree(100_000)
    site.routes["/"] = f"<title>{TITLE}</title>"
    site.routes["/robots.txt"] = "User-agent: *\nDisallow: /private"
    errors, fetched = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: fetched.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())

    def click(name):
        page.get_by_role("button", name=name, exact=True).click()

    def start(crawlid, urls, depth):
        for name, value in {"crawlid": crawlid, "urls": urls, "maxdepth": depth}.items():
            page.fill(f"#start [name={name}]", value)
        click("Start crawl")
        return page.locator("#crawls tr", has_text=crawlid)

    page.goto(rest.url("/ui"))
    page.get_by_label("REST_TOKEN").fill("secret")
    click("Sign in")
    expect(page.locator("#crawls")).to_contain_text("No crawls yet")

    start("bad", "ftp://a.test/", "0")
    expect(page.locator("#notice")).to_contain_text("urls.0")

    small = start("<b>small</b>", f"{site.url()} {site.url('/private')}", "0")
    expect(small).to_contain_text("finished")
    expect(page.locator("#pages")).to_contain_text(TITLE)
    expect(page.locator("#failures")).to_contain_text("robots.txt disallows")
    assert page.evaluate("window.ran") is None
    assert page.locator("main :is(script, img, b)").count() == 0

    large = start("large", site.url("/p/0"), "")
    expect(large.locator("[data-label=Pages]")).to_have_text(re.compile(r"\d\d"))
    for button, state in (("Pause", "paused"), ("Resume", "running")):
        click(button)
        expect(large).to_contain_text(state)

    for button, shown in (("Set limit", "2/1"), ("Ban", "a ban")):
        page.fill("#rule [name=domain]", "a.test")
        page.fill("#rule [name=rate]", "2/1")
        click(button)
        expect(page.locator("#domains")).to_contain_text(shown)
    click("Lift")
    expect(page.locator("#domains")).to_contain_text("its own limit")

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    click("Stop")
    expect(large).to_contain_text("stopped")
    assert fleet.ask(appid="dashboard", crawlid="large")["state"] == "stopped"

    page.goto(rest.url("/docs"))
    expect(page.locator("[data-path='/feed']")).to_be_visible()
    assert errors == []
    assert [url for url in fetched if not url.startswith((rest.url("/"), "data:"))] == []
