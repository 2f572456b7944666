import json
import subprocess
import sys

import pytest

from crawlfleet.streams.topics import Topics, ensure_topics
from crawlfleet.utils.config import as_environment
from crawlfleet.utils.settings import Settings
from tests.support.kafka import write
from tests.support.servers import free_port

PAGE = {"url": "http://a.test/é", "body": "text", "raw_body": "AA=="}


@pytest.fixture
def settings(kafka_hosts, topic_prefix):
    return Settings(kafka_hosts=kafka_hosts, topic_prefix=topic_prefix)


@pytest.fixture
def topic(settings):
    ensure_topics(settings, [Topics(settings).crawled])
    return Topics(settings).crawled


@pytest.fixture
def run(settings):
    """Runs a command; `then` is called once it has said something on stderr."""

    def run(*arguments, then=None):
        with subprocess.Popen(
            [sys.executable, "-m", "crawlfleet", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=as_environment(settings),
            encoding="utf-8",
        ) as process:
            try:
                if then:
                    process.stderr.readline()
                    then()
                out, err = process.communicate(timeout=60)
            finally:
                process.kill()
        assert "Traceback" not in err
        return process.returncode, out, err

    return run


def test_every_record_is_one_line_of_json_even_if_it_was_none(settings, topic, run):
    write(settings, topic, json.dumps(PAGE, indent=2).encode(), b"\xff", None, b"NaN")
    code, out, _ = run("dump", "-t", topic, "--from-beginning", "--timeout", "0")
    page, *others = map(json.loads, out.splitlines())
    assert (code, page) == (0, PAGE)
    assert [other["base64"] for other in others] == ["/w==", "", "TmFO"]


def test_only_new_records_are_shown_by_default(settings, topic, run):
    write(settings, topic, "old")
    flags = ("--max", "1", "--no-body", "--pretty")
    code, out, _ = run("dump", "-t", topic, *flags, then=lambda: write(settings, topic, PAGE, 2))
    assert (code, out) == (0, '{\n  "url": "http://a.test/é"\n}\n')


def test_a_topic_that_the_cluster_will_create_is_waited_for(settings, run):
    topic = Topics(settings).crawled_for("app")

    def create():
        ensure_topics(settings, [topic])
        write(settings, topic, 1)

    assert run("dump", "-t", topic, "--max", "1", then=create)[:2] == (0, "1\n")


def test_a_misspelt_topic_gets_a_suggestion(topic, run):
    code, _, err = run("dump", "-t", topic[:-1])
    assert code == 1 and f"did you mean {topic}?" in err


def test_topics_are_listed(topic, run):
    assert topic in run("topics")[1].splitlines()


@pytest.mark.parametrize("command", [["topics"], ["dump", "-t", "any"]])
def test_an_absent_kafka_is_named_with_the_remedy(run, command):
    code, _, err = run(*command, "--kafka-hosts", f"127.0.0.1:{free_port()}")
    assert code == 1 and "crawlfleet up" in err
