"""The REST service on a real cluster."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import redis
from prometheus_client.parser import text_string_to_metric_families

from tests.support.fleet import Fleet
from tests.support.loop_cluster import IDS
from tests.support.processes import wait_for
from tests.support.rest import start_rest
from tests.support.sites import tree

INFO = IDS | {"action": "info", "uuid": "same"}


def test_the_recorded_exchanges_hold(shared_data, kafka_hosts, topic_prefix, redis_url, tmp_path):
    recorded = json.loads((shared_data / "scrapy-cluster-messages.json").read_text())
    checked = set()

    def replay(name, rest):
        exchange = recorded[name]
        body = exchange["request"]
        send = rest.get if exchange["method"] == "GET" else lambda path: rest.post(path, body)
        return send(exchange["path"])

    def check(name, reply, varying=("server_time", "my_id", "uptime_sec", "cause")):
        def compare(theirs, ours):
            for field, value in theirs.items():
                assert type(ours[field]) is type(value), (name, field)
                if isinstance(value, dict):
                    compare(value, ours[field])
                elif field not in varying:
                    assert ours[field] == value, (name, field)

        checked.add(name)
        assert reply.status == recorded[name]["status"]
        compare(recorded[name]["reply"], reply.json)

    servers = {"kafka_hosts": kafka_hosts, "topic_prefix": topic_prefix, "redis_url": redis_url}
    with Fleet(tmp_path, **servers) as fleet:
        first = start_rest(fleet)
        for name in ("index", "feed_crawl", "feed_badjson", "poll_bad", "404", "feed_timeout"):
            check(f"rest_{name}", replay(f"rest_{name}", first))

        # The reply outlives the service that took the question.
        fleet.processes[0].kill()
        fleet.start("kafka-monitor", "redis-monitor")
        second = start_rest(fleet)
        with redis.Redis.from_url(redis_url) as client:
            (kept,) = wait_for(lambda: client.keys("cf/replies/*"))
            assert all(client.ttl(key) > 0 for key in [kept, *client.keys("cf/asked/*")])
        for name in ("poll_hit", "poll_again", "feed_info"):
            check(f"rest_{name}", replay(f"rest_{name}", second))
    assert checked == {name for name in recorded if name.startswith("rest_")}


def test_it_answers_reports_and_rides_out_redis(make_fleet, redis_server, site):
    fleet = make_fleet(log_format="json")
    rest = start_rest(fleet)
    site.handler = tree(3)
    seeds = [site.url("/p/0"), site.url("/none"), "http://10.0.0.1/"]
    assert rest.post("/feed", IDS | {"urls": seeds, "maxdepth": 1}).json["data"] is None
    fleet.finished()

    # Callers that share a uuid each get the reply to their own question.
    crawlids = ["job", *map(str, range(8))]
    with ThreadPoolExecutor(len(crawlids)) as pool:
        replies = list(pool.map(lambda id: rest.ask(INFO | {"crawlid": id}), crawlids))
    assert [reply["crawlid"] for reply in replies] == crawlids
    assert (replies[0]["state"], replies[0]["total_crawled"]) == ("finished", 4)

    stats = rest.ask({"appid": "app", "uuid": "stats", "stats": "rest"})
    assert stats["nodes"] == {socket.gethostname(): [rest.get("/").json["my_id"]]}

    def samples():
        families = text_string_to_metric_families(rest.get("/metrics").text)
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}

    expected = {
        ("crawlfleet_pages_total", "200"): 3,
        ("crawlfleet_pages_total", "404"): 1,
        ("crawlfleet_failures_total", "private_address"): 1,
        ("crawlfleet_services", "crawler"): 1,
        ("crawlfleet_open_crawls",): 0,
        (
            "crawlfleet_kafka_lag",
            f"{fleet.settings.topic_prefix}.kafka-monitor",
            fleet.topics.incoming,
        ): 0,
    }
    wait_for(lambda: expected.items() <= samples().items())

    redis_server.finish(0)
    health = rest.get("/").json
    assert (health["node_health"], health["redis_connected"]) == ("YELLOW", False)
    assert rest.post("/feed", INFO).status == 503
    assert rest.post("/feed", IDS | {"url": site.url("/p/1"), "crawlid": "late"}).status == 200
    redis_server.start()
    wait_for(lambda: rest.get("/").json["node_health"] == "GREEN")
    assert fleet.finished("late")["total_crawled"] == 1
    assert rest.ask(INFO | {"crawlid": "late"})["state"] == "finished"

    logged = [json.loads(line) for line in fleet.logs().splitlines()]
    assert {line["service"] for line in logged} == {
        *("kafka-monitor", "redis-monitor", "crawler", "rest")
    }
