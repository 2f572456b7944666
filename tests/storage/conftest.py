import os
import subprocess

import pytest

from crawlfleet.streams.topics import Topics, ensure_topics
from crawlfleet.utils.config import as_environment
from crawlfleet.utils.settings import Settings
from tests.support.fleet import CRAWLFLEET


@pytest.fixture
def settings(kafka_hosts, topic_prefix):
    return Settings(kafka_hosts=kafka_hosts, topic_prefix=topic_prefix, kafka_result_partitions=2)


@pytest.fixture
def topic(settings):
    name = Topics(settings).crawled
    ensure_topics(settings, [name])
    return name


@pytest.fixture
def start_store(settings, tmp_path):
    """Runs the command; the process has its log's path as `log`."""
    processes = []

    def start(*arguments):
        path = tmp_path / f"store-{len(processes)}.log"
        with path.open("wb") as log:
            process = subprocess.Popen(
                [*CRAWLFLEET, "store", *map(str, arguments)],
                env=os.environ | as_environment(settings),
                stderr=log,
            )
        process.log = path
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.kill()
        process.wait()
        print(process.log.read_text())
