import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka.admin import ConfigResource

from crawlfleet.streams.errors import KafkaUnavailable
from crawlfleet.streams.topics import Topics, crawl_key, ensure_topics, list_topics
from crawlfleet.utils.settings import Settings
from tests.support.kafka import admin


def test_a_plain_appid_names_its_topics():
    topics = Topics(Settings())
    assert topics.crawled_for("my_app-1") == "demo.crawled_my_app-1"
    assert topics.outbound_for("myapp") == "demo.outbound_myapp"


@given(st.sets(st.text()))
def test_every_appid_gets_a_legal_topic_of_its_own(appids):
    topics = Topics(Settings(topic_prefix="p" * 100))
    lookalike = topics.outbound_for("a.b").partition("outbound_")[2]
    appids |= {"", "firehose", "a.b", "a_b", "a b", "x" * 140, "x" * 141, "\ud800", lookalike}
    names = [topics.outbound, *map(topics.outbound_for, appids)]
    assert all(re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) for name in names)
    assert len({name.replace(".", "_") for name in names}) == len(names)


def test_a_crawls_seeds_and_actions_share_a_key():
    seed = {"appid": "a", "crawlid": "c", "url": "http://a.test/"}
    assert crawl_key(seed) == crawl_key({**seed, "spiderid": "link", "action": "stop"})
    assert crawl_key(seed) != crawl_key({**seed, "crawlid": "d"})


def test_missing_topics_are_created_and_the_overflow_never_expires(settings, topics):
    ensure_topics(settings)
    ensure_topics(settings)
    assert set(topics.standard) <= set(list_topics(settings))
    with admin(settings) as client:
        described = client.describe_topics(list(topics.standard))
        configs = client.describe_configs([ConfigResource("TOPIC", topics.overflow)])
    assert {t["name"] for t in described if len(t["partitions"]) > 1} == {topics.incoming}
    assert configs["topic"][topics.overflow]["retention.ms"]["value"] == "-1"


def test_a_topic_that_cannot_be_created_names_the_setting(settings):
    with pytest.raises(KafkaUnavailable, match="KAFKA_REPLICATION"):
        ensure_topics(settings.model_copy(update={"kafka_replication": 3}))
