from contextlib import closing

import pytest
from kafka import KafkaProducer

from crawlfleet.local.kafka_install import kafka_libs
from crawlfleet.local.kafka_server import KafkaServer
from crawlfleet.utils.errors import CrawlfleetError, UsageError
from crawlfleet.utils.settings import MIB
from tests.support.servers import free_port


def test_the_broker_takes_a_message_of_nearly_64_mib(kafka_hosts, topic_prefix):
    producer = KafkaProducer(bootstrap_servers=kafka_hosts, max_request_size=64 * MIB)
    with closing(producer):
        assert producer.send(topic_prefix, bytes(63 * MIB)).get(120).offset == 0


@pytest.mark.usefixtures("kafka_hosts")
def test_a_failed_start_quotes_the_log(tmp_path):
    server = KafkaServer(tmp_path, port=free_port(), extra={"num.io.threads": "many"})
    with pytest.raises(CrawlfleetError, match=r"Invalid value many for .*num\.io\.threads"):
        server.start()


def test_kafka_home_is_used_if_it_holds_kafka(tmp_path, monkeypatch):
    monkeypatch.setenv("KAFKA_HOME", str(tmp_path))
    with pytest.raises(UsageError, match="holds no Kafka"):
        kafka_libs()
    (tmp_path / "libs").mkdir()
    (tmp_path / "libs" / "kafka_2.13-4.3.2.jar").touch()
    assert kafka_libs() == tmp_path / "libs"
