"""Every recorded Scrapy Cluster request gets a reply with all the recorded fields and types."""

import json
import re
import socket
import time

from tests.support.processes import wait_for
from tests.support.web_server import Response

HOME = '<html><head><title>t</title></head><body>héllo <a href="/a">Link A</a></body></html>'
HEADERS = [
    ("Content-Type", "text/html; charset=utf-8"),
    ("Date", "Fri, 25 Dec 2026 09:05:00 GMT"),
    ("Server", "test"),
    ("Set-Cookie", "a=1"),
    ("Set-Cookie", "b=2"),
    ("x-lower-case", "v"),
]


def differences(recorded, ours, path=""):
    """Where `ours` lacks a field of `recorded`, or has it with another type."""
    if type(recorded) is not type(ours):
        return [f"{path}: {ours!r} is not like {recorded!r}"]
    if isinstance(recorded, dict):
        missing = [f"{path}.{name} is missing" for name in recorded if name not in ours]
        shared = (name for name in recorded if name in ours)
        return missing + [
            d for n in shared for d in differences(recorded[n], ours[n], f"{path}.{n}")
        ]
    if isinstance(recorded, list) and recorded:
        return differences(recorded[0], ours[0], f"{path}[0]") if ours else [f"{path} is empty"]
    return []


def load(shared_data, port):
    """The recording, with its hosts and machine renamed to ours."""
    text = (shared_data / "scrapy-cluster-messages.json").read_text()
    text = re.sub(r"(site\d+)\.com", r"\1.test", text).replace(":21080", f":{port}")
    return json.loads(text.replace('"vm"', json.dumps(socket.gethostname())))


def serve(site, recorded):
    gbk = recorded["crawl:gbk_depth1"]["replies"][0]["value"]["body"].encode("gbk")
    site.routes = {
        "/robots.txt": Response(status=404),
        "/redirect": Response(status=302, headers={"Location": "/landed"}),
        "/gbk": Response(gbk, headers=[("Content-Type", "text/html; charset=gbk"), *HEADERS[1:]]),
        **{f"/status/{code}": Response("status", code, HEADERS) for code in (404, 504)},
    }
    site.handler = lambda request: Response(HOME, headers=HEADERS)


def test_every_recorded_kafka_request_gets_the_recorded_fields(make_fleet, site, shared_data):
    recorded, fleet = load(shared_data, site.port), make_fleet()
    serve(site, recorded)
    checked = set()

    def check(name, replies):
        checked.add(name)
        expected = [reply["value"] for reply in recorded[name]["replies"]]
        assert len(replies) == len(expected)
        for theirs, ours in zip(expected, replies, strict=True):
            # The recording had REST services running, and this cluster has none.
            theirs.get("rest", theirs if name == "stats_rest" else {}).get("nodes", {}).clear()
            assert differences(theirs, ours, name) == []
        return zip(expected, replies, strict=True)

    def crawl(name, same):
        request = recorded[name]["request"]
        fleet.send(request)
        fleet.finished(request["crawlid"])
        pages = [page for page in fleet.pages if page["crawlid"] == request["crawlid"]]
        for theirs, ours in check(name, sorted(pages, key=lambda page: page["depth"])):
            assert {field: ours[field] for field in same} == {
                field: theirs[field] for field in same
            }

    for name in [name for name in recorded if name.startswith("crawl:")]:
        crawl(name, ("url", "response_url", "status_code", "encoding", "links", "attrs"))
    fleet.feed(site.url("/status/504"))
    fleet.finished()
    fleet.processes[-1].terminate()
    fleet.processes[-1].wait()
    fleet.start("crawler", body_base64=True)
    crawl("base64_mode:b64gbk", ("body", "encoding"))

    # The recorded replies describe these backlogs; the ban keeps them waiting.
    fleet.ask("blacklist-update", domain="test")
    later = {"expires": int(time.time()) + 600}
    for crawlid, number, fields in [("job1", 101, later), ("job2", 102, {}), ("x:y", 103, {})]:
        for priority in range(10, 18):
            url = site.url(f"/{priority}", f"site0{number}.test")
            fleet.feed(url, appid="testapp", crawlid=crawlid, priority=priority, **fields)
    for name in ("info_crawlid", "info_appid", "info_unknown_crawlid", "stop"):
        for theirs, ours in check(name, [fleet.reply_to(recorded[name]["request"])]):
            totals = [field for field in theirs if field.startswith("total")]
            assert [ours[field] for field in totals] == [theirs[field] for field in totals]

    expiring = recorded["expire"]["request"]
    for _ in range(4):
        fleet.send(expiring | {"expires": 0})
    fleet.send(expiring | {"expires": int(time.time()) + 1})
    [(theirs, ours)] = check("expire", wait_for(lambda: fleet.of_action("expired")))
    assert ours["total_expired"] == theirs["total_expired"]

    fleet.feed(site.url(host="site0045.test"), spiderid="nope")
    for name, exchange in recorded.items():
        if name.startswith(("stats_", "domain-", "blacklist-")):
            check(name, [fleet.reply_to(exchange["request"])])
    assert checked == {name for name, exchange in recorded.items() if "replies" in exchange}
