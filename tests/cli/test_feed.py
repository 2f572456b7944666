import json
import subprocess
import sys

import pytest

from crawlfleet.client import batching
from crawlfleet.client.batching import Batcher
from crawlfleet.streams.topics import Topics
from crawlfleet.utils.config import as_environment
from crawlfleet.utils.settings import Settings
from tests.support.kafka import read, read_records, write
from tests.support.processes import wait_for
from tests.support.servers import free_port

IDS = {"appid": "app", "crawlid": "c", "spiderid": "link"}
CRAWL = IDS | {"url": "http://a.test/"}
INFO = IDS | {"action": "info", "uuid": "u"}


@pytest.fixture
def settings(kafka_hosts, topic_prefix):
    return Settings(kafka_hosts=kafka_hosts, topic_prefix=topic_prefix, kafka_incoming_partitions=2)


@pytest.fixture
def feed(settings):
    """Runs the command; `answer` gives the events that the cluster would send for the record."""

    def feed(source, *flags, stdin="", answer=None):
        source = source if isinstance(source, str) else json.dumps(source)
        with subprocess.Popen(
            [sys.executable, "-m", "crawlfleet", "feed", source, *flags],
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
            env=as_environment(settings),
            text=True,
        ) as process:
            try:
                if answer:
                    assert process.stderr.readline().startswith("Sent")
                    (record,) = wait_for(lambda: read_records(settings, Topics(settings).incoming))
                    write(settings, Topics(settings).outbound, *answer(record))
                out, err = process.communicate(stdin, timeout=60)
            finally:
                process.kill()
        assert "Traceback" not in err
        return process.returncode, [json.loads(line) for line in out.splitlines()], err

    return feed


@pytest.fixture
def sent(settings):
    return lambda: read(settings, Topics(settings).incoming)


def test_one_request_is_sent_as_it_is(feed, sent):
    assert feed(CRAWL)[:2] == (0, [])
    assert sent() == [CRAWL]


@pytest.mark.parametrize(
    ("arguments", "stdin", "code", "named"),
    [
        ([CRAWL | {"priority": 900}], "", 1, "priority"),
        (["{bad"], "", 1, "JSON"),
        (["absent.csv"], "", 1, "absent.csv"),
        (["-", "--appid", "app"], "a.test", 2, "--crawlid"),
        (["-", "--request", json.dumps(IDS | {"maxdepth": "x"})], "a.test", 2, "maxdepth"),
    ],
)
def test_invalid_input_is_named_and_nothing_is_sent(feed, sent, arguments, stdin, code, named):
    returned, _, err = feed(*arguments, stdin=stdin)
    assert (returned, sent()) == (code, [])
    assert named in err


def test_seeds_go_in_one_batch_and_a_bad_line_only_fails_the_exit(feed, sent):
    hosts = [f"h{n}.test" for n in range(2100)]
    text = "\n".join(["host,ip", "a.test,192.0.2.1", "no host", *hosts])
    flags = ("--appid", "app", "--crawlid", "c", "--request", '{"maxdepth": 2}')
    code, _, err = feed("-", *flags, stdin=text)
    records = sent()
    assert code == 1 and "line 3:" in err and "2,101 seeds" in err
    assert [url for record in records for url in record["urls"]] == [
        {"url": "http://a.test/", "ip": "192.0.2.1"},
        *(f"http://{host}/" for host in hosts),
    ]
    assert [record["batch"]["last"] for record in records] == [False, False, True]
    assert len({(record["batch"]["id"], record["maxdepth"]) for record in records}) == 1


def test_a_file_of_requests_keeps_its_order_past_an_invalid_one(feed, sent):
    lines = [CRAWL, CRAWL | {"maxdepth": "x"}, INFO]
    code, _, err = feed("-", stdin="\n".join(map(json.dumps, lines)))
    assert code == 1 and "line 2: maxdepth" in err
    assert [{k: v for k, v in r.items() if k != "batch"} for r in sent()] == [
        *(CRAWL, INFO),
        IDS | {"urls": []},
    ]


def test_interleaved_crawls_each_end_their_batch_before_a_stop(monkeypatch):
    monkeypatch.setattr(batching, "HELD_CRAWLS", 2)
    records = []
    batcher = Batcher({}, records.append)
    for crawlid in "abcdd":
        batcher.add_request(CRAWL | {"crawlid": crawlid})
    batcher.add_request(INFO | {"action": "stop", "crawlid": "d"})
    batcher.finish()
    marks = {
        crawlid: [r.get("batch", {}).get("last") for r in records if r["crawlid"] == crawlid]
        for crawlid in "acd"
    }
    assert marks == {"a": [False, True], "c": [None], "d": [False, True, None]}


def test_wait_prints_the_reply_to_its_own_question(feed):
    reply = INFO | {"total_pending": 1}
    others = [b"\xff", [1], reply | {"uuid": "v"}, reply | {"appid": "b"}]
    assert feed(INFO, "--wait", answer=lambda _: [*others, reply])[:2] == (0, [reply])


def test_wait_prints_the_end_of_the_crawl_and_explains_an_ended_crawlid(feed):
    end = IDS | {"action": "finished", "skipped": {"stopped": 2}}
    others = [IDS | {"action": "crawled"}, end | {"crawlid": "c:z"}]
    code, out, err = feed(CRAWL, "--wait", answer=lambda _: [*others, end])
    assert (code, out) == (0, [end])
    assert "Use a new crawlid" in err


def test_wait_fails_when_its_own_record_is_rejected(feed):
    def answer(record):
        event = {"action": "rejected", "partition": record.partition}
        return [event | {"offset": record.offset + 1}, event | {"offset": record.offset}]

    code, out, _ = feed(CRAWL, "--wait", answer=answer)
    assert (code, [event["offset"] for event in out]) == (1, [0])


def test_a_timeout_names_the_usual_causes(feed):
    code, _, err = feed(INFO, "--wait", "--timeout", "0.1")
    assert code == 1 and "redis-monitor" in err


def test_an_absent_kafka_is_named_with_the_remedy(feed):
    code, _, err = feed(CRAWL, "--kafka-hosts", f"127.0.0.1:{free_port()}")
    assert code == 1 and "connection refused" in err and "crawlfleet up" in err


def test_a_csvs_other_columns_are_sent_as_attrs(feed, sent):
    flags = ("--appid", "app", "--crawlid", "c", "--request", '{"attrs": {"shop": "s"}}')
    assert feed("-", *flags, stdin="url,sku\na.test,01\nb.test,02\n")[0] == 0
    [record] = sent()
    assert record["attrs"] == {"shop": "s"}
    assert record["urls"] == [
        {"url": "http://a.test/", "attrs": {"sku": "01"}},
        {"url": "http://b.test/", "attrs": {"sku": "02"}},
    ]
