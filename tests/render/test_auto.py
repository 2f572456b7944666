"""Which pages `auto` renders, and who takes them."""

import re
import shutil

import pytest

from crawlfleet.overview.activity import read_activity
from crawlfleet.overview.causes import find_causes
from crawlfleet.plugins.registry import validate
from crawlfleet.utils.errors import InvalidRequest
from crawlfleet.web.document import read_document
from crawlfleet.web.routes import route_links
from crawlfleet.web.shells import is_shell
from tests.support.fleet import command
from tests.support.replies import links
from tests.support.scripted import by_path, hits, shell, shown, warnings_of
from tests.support.sites import prose
from tests.support.web_server import Response

SCRIPT = "<script src=/app.js></script>"


def article(path: str, more: str = "") -> str:
    return f"<h1>Title</h1><p>{prose(path, 200)}</p>{more}<script>window.visits = 1</script>"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (f'<title>App</title><div id="app"></div>{SCRIPT}', True),
        (f"<nav><a href=/a>About</a></nav><div class=x id=root> </div>{SCRIPT}", True),
        (f"<header>Shop</header><app-root>Loading...</app-root>{SCRIPT}", True),
        (f"<p>Loading…</p>{SCRIPT}", True),
        (f"<h1>Shop</h1><noscript>Please enable JavaScript.</noscript>{SCRIPT}", True),
        ("<div id=app></div>", False),
        ("<div id=app></div><script type=application/ld+json>{}</script>", False),
        (f"<p>Page 3</p><a href=/4>next</a>{SCRIPT}", False),
        (f"<img src=photo.jpg>{SCRIPT}", False),
        (f"<frameset><frame src=a.html></frameset>{SCRIPT}", False),
        ("<script>location.href = '/new'</script>", False),
        (f"<p>{prose(1, 200)}</p><div id=app></div>{SCRIPT}", False),
    ],
)
def test_what_counts_as_a_shell(html, expected):
    document = read_document("http://a.test/", html.encode(), b"text/html", want_links=True)
    assert is_shell(document) is expected


def test_hash_routes_are_links_and_anchors_are_not():
    hrefs = ["#/a", "#!/b?id=1", "#top", "#/", "/x#/c#part", "#/a", "#/é f", "mailto:a#/b"]
    html = "".join(f'<a href="{href}">x</a>' for href in hrefs)
    found = [link.url for link in route_links(html, "http://a.test/", "utf-8")]
    assert found == [f"http://a.test/{end}" for end in ("#/a", "#!/b?id=1", "x#/c", "#/%C3%A9%20f")]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"render": "yes"}, "auto"),
        ({"wait_for": "p"}, "needs a browser"),
        ({"screenshot": True, "render": "off"}, "needs a browser"),
        ({"render": "auto", "wait_for": "div["}, "not a CSS selector"),
        ({"render": "auto", "wait_for": "p::text"}, "must select an element"),
        ({"render": "auto", "scroll": 1001}, "1000"),
        ({"render": "auto", "spiderid": "mine"}, "only with the spider link"),
    ],
)
def test_an_option_that_cannot_work_is_rejected(fields, cause):
    with pytest.raises(InvalidRequest, match=cause):
        validate({"appid": "a", "crawlid": "c", "url": "a.test"} | fields)


def test_with_no_browser_the_command_that_gets_one_is_named(site, tmp_path, redis_installed):
    env = {"CRAWLFLEET_BROWSER": "", "PLAYWRIGHT_BROWSERS_PATH": str(tmp_path)}
    env["PATH"] = str(tmp_path)
    if redis := shutil.which("redis-server"):
        (tmp_path / "redis-server").symlink_to(redis)
    done = command("crawl", site.url("/", "127.0.0.1"), "--render", "auto", env=env)
    assert done.returncode == 2 and site.log == []
    assert re.search(r"needs a browser; get it with `.*install .*chromium", done.stderr)


async def test_a_half_plain_site_misses_nothing_and_its_plain_half_is_hardly_rendered(
    make_renderer, site
):
    """Both halves have URLs of one pattern, and some pages look built but lack a part."""
    reviews = "<div id=reviews></div><script>reviews.append('built ' + location.pathname)</script>"

    def handler(request):
        if not request.path.startswith("/page/"):
            return None
        if (n := int(request.path[6:])) % 2:
            return article(request.path)
        return article(request.path, reviews) if n % 4 else shell(f"show('built {request.path}')")

    paths = [f"/page/{n}" for n in range(30)]
    site.handler, site.routes["/"] = handler, links(*paths)
    cluster = await make_renderer()
    cluster.start_crawler()
    event = await cluster.crawl(site.url("/"), render="auto", maxdepth=1)
    pages = by_path(cluster)
    assert (len(cluster.pages), event["warnings"]) == (31, [])
    assert [path for path in paths[::2] if f"built {path}" not in shown(pages[path])] == []
    assert 1 <= sum(pages[path]["rendered"] for path in paths[1::2]) <= 3
    assert not pages["/"]["rendered"]


async def test_what_scripts_add_to_every_page_does_not_keep_a_site_rendered(make_renderer, site):
    notice = "<script>document.body.append('We use cookies')</script>"
    site.handler = lambda r: article(r.path, notice + links(f"/{int(r.path[1:]) + 1}"))
    cluster = await make_renderer()
    await cluster.crawl(site.url("/0"), render="auto", maxdepth=11, obey_robots=False)
    rendered = [page["rendered"] for page in cluster.pages]
    assert rendered[:3] == [True] * 3 and sum(rendered) <= 5 and len(rendered) == 12


@pytest.mark.parametrize(("status", "all_rendered"), [(404, False), (403, True)])
async def test_a_script_that_is_gone_does_not_keep_a_site_rendered(
    make_renderer, site, status, all_rendered
):
    site.routes["/app.js"] = Response(status=status)
    site.handler = lambda r: article(r.path, SCRIPT + links(f"/{int(r.path[1:]) + 1}"))
    cluster = await make_renderer()
    await cluster.crawl(site.url("/0"), render="auto", maxdepth=4, obey_robots=False)
    assert f"status {status}" in by_path(cluster)["/0"]["render_warnings"][0]
    assert all(page["rendered"] for page in cluster.pages) is all_rendered


async def test_work_waits_for_a_renderer_and_holds_up_no_plain_crawl(cluster, site):
    site.routes = {"/app": shell("show('built')"), "/plain": "plain"}
    await cluster.feed(site.url("/app"), crawlid="job", render="auto")
    await cluster.feed(site.url("/app?2"), crawlid="all", render="always")
    await cluster.feed(site.url("/app?3"), crawlid="stopped", render="always")

    async def awaited():
        return (await cluster.ask("info"))["waiting_for"]

    [renderer] = await cluster.until(awaited)
    assert renderer["kind"] == "renderer" and "crawler --render" in renderer["cause"]
    causes = find_causes(await read_activity(cluster.settings, cluster.store))
    assert [c.kind for c in causes if c.stalls and c.kind != "no_monitor"] == ["no_renderer"]
    assert warnings_of(await cluster.crawl(site.url("/plain"), crawlid="plain")) == {}
    assert (await cluster.ask("stop", crawlid="stopped"))["total_purged"] == 1

    async def swept():
        return await cluster.redis.zcard("link+render:a.test:queue") == 2

    await cluster.until(swept)
    assert (cluster.paths, hits(site, "/app"), hits(site, "/app?2")) == (["/plain"], 1, 0)
    cluster.start_crawler(render=True)
    await cluster.finished("job")
    await cluster.finished("all")
    assert [shown(page) for page in cluster.pages[1:]] == ["built", "built"]
    assert await awaited() == [] and hits(site, "/app?3") == 0
