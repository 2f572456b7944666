"""Request kinds from other packages: examples/wiki_plugin.py."""

import json

import pytest
import redis

from crawlfleet import RequestPlugin
from crawlfleet.plugins.extensions import find_extensions
from crawlfleet.plugins.registry import validate
from crawlfleet.utils.errors import UsageError
from tests.support.servers import CHECKOUT

EXAMPLES = CHECKOUT / "examples"


def test_a_plugin_gives_both_monitors_a_new_request_kind(make_fleet, site):
    fleet = make_fleet(plugins=f"{EXAMPLES}/wiki_plugin.py:Articles")
    site.handler = lambda request: "article"
    request = {"action": "articles", "appid": "app", "uuid": "1", "wiki": site.url("")}

    done = fleet.command(
        "feed", json.dumps(request | {"titles": ["Heron", "Grey wagtail"]}), "--wait"
    )
    assert json.loads(done.stdout).items() >= {"uuid": "1", "titles_so_far": 2}.items()
    fleet.finished("articles")
    assert {page["url"] for page in fleet.pages} == {
        site.url("/wiki/Heron"),
        site.url("/wiki/Grey%20wagtail"),
    }
    assert fleet.reply_to(request | {"uuid": "2"})["error"]["field"] == "titles"
    stats = fleet.reply_to({"appid": "app", "uuid": "3", "stats": "kafka-monitor"})
    assert stats["plugins"]["Articles"]["lifetime"] == 1


def test_an_entry_point_is_found(tmp_path, monkeypatch):
    info = tmp_path / "wiki-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: wiki\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[crawlfleet.plugins]\nwiki = wiki_plugin:Articles\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    [extension] = find_extensions([], validate)
    assert extension.claims({"action": "articles"})


class Nameless(RequestPlugin):
    pass


class Malformed(RequestPlugin):
    action = "malformed"
    schema = {"type": "thing"}  # noqa: RUF012


@pytest.mark.parametrize(
    ("name", "cause"),
    [("Nameless", "needs an `action`"), ("Malformed", "bad schema"), ("json", "not a subclass")],
)
def test_a_bad_plugin_is_a_usage_error(name, cause):
    with pytest.raises(UsageError, match=cause):
        find_extensions([f"{__file__}:{name}"], validate)


def test_a_plugins_mistake_with_redis_is_its_requests_alone(make_fleet, redis_server, redis_url):
    fleet = make_fleet(crawlers=0, plugins=f"{EXAMPLES}/wiki_plugin.py:Articles")
    with redis.Redis.from_url(redis_url) as client:
        client.set("articles:app", "not a set")
    request = {"action": "articles", "appid": "app", "uuid": "1", "wiki": "a.test", "titles": ["x"]}
    assert fleet.reply_to(request)["action"] == "rejected"
    assert fleet.ask()["state"] == "unknown"
