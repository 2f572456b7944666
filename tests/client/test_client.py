import os
import subprocess
import sys

import pytest
from kafka import KafkaProducer

from crawlfleet import Client, CrawlfleetError, Page
from crawlfleet.utils.jsonio import encode
from tests.support.loop_cluster import IDS
from tests.support.servers import CHECKOUT, free_port
from tests.support.sites import tree


def test_it_gets_every_page_of_its_own_crawl_and_can_stop_one(make_fleet, site):
    fleet = make_fleet(kafka_result_partitions=3, outbound_results="full")
    site.handler = tree(60)
    with Client(**dict(fleet.settings)) as client:
        other = client.crawl(site.url("/p/1"), appid="other", crawlid="job", attrs={"uuid": "x"})
        crawl = client.crawl(
            [site.url("/p/0"), "http://10.0.0.1/"], appid="app", crawlid="job", maxdepth=-1
        )
        failures = []
        pages = list(crawl.pages(timeout=120, on_failure=failures.append))
        assert sorted(p["url"] for p in pages) == sorted(site.url(f"/p/{n}") for n in range(60))
        assert Page.__required_keys__ <= set(pages[0]) <= set(Page.__annotations__)
        assert [failure["error"]["kind"] for failure in failures] == ["private_address"]
        assert [page["appid"] for page in other.pages(timeout=120)] == ["other"]

        example = [sys.executable, CHECKOUT / "examples" / "consumer.py", site.url("/p/0")]
        lines = subprocess.check_output(example, env=os.environ | fleet.env, text=True).splitlines()
        assert (len(lines), lines[-1]) == (32, "finished: 31 pages, 0 failed")

        site.handler = tree(100_000, delay=0.2)
        endless, count = client.crawl(site.url("/p/0"), appid="app", maxdepth=-1), 0
        for count, _ in enumerate(endless.pages(timeout=120), 1):
            if count == 3:
                assert endless.stop()["total_purged"] > 0
        info = client.info("app", endless.crawlid)
        assert (info["state"], info["total_crawled"]) == ("stopped", count)


def test_pages_far_behind_the_finished_event_all_come_and_each_once(make_fleet):
    fleet = make_fleet(crawlers=0)
    with Client(**dict(fleet.settings)) as client:
        crawl = client.crawl("http://a.test/", appid="app", crawlid="job")
        client.stop("app", "job")
        records = [IDS | {"result_id": str(n % 1100)} for n in range(1200)]
        with KafkaProducer(bootstrap_servers=list(fleet.settings.kafka_hosts)) as producer:
            for value in [b'["job"]', *map(encode, records)]:
                producer.send(fleet.topics.crawled, value)
            producer.flush()
        assert [page["result_id"] for page in crawl.pages()] == [str(n) for n in range(1100)]


def test_a_silent_cluster_is_an_error_after_the_timeout(kafka_hosts, topic_prefix):
    with Client(kafka_hosts=kafka_hosts, topic_prefix=topic_prefix) as client:
        with pytest.raises(CrawlfleetError, match="redis-monitor"):
            client.ask({"appid": "app", "stats": "all"}, timeout=0)
        with pytest.raises(CrawlfleetError, match="crawlfleet status"):
            next(client.crawl("a.test", appid="app").pages(timeout=0))


def test_a_bad_request_is_named_before_kafka_is_needed():
    with Client(kafka_hosts=f"127.0.0.1:{free_port()}") as client:
        for fields, named in [({"maxdeph": 1}, "maxdepth"), ({"attrs": {"a": {1}}}, "JSON")]:
            with pytest.raises(CrawlfleetError, match=named):
                client.crawl("a.test", appid="app", **fields)
        with pytest.raises(CrawlfleetError, match="connection refused"):
            client.crawl("a.test", appid="app")
