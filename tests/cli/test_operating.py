"""`status`, `info`, `stop`, `pause`, `resume` and `health`."""

import json
import os
import signal
import subprocess

import pytest
from typer.testing import CliRunner

from crawlfleet.cli.main import build_app
from crawlfleet.utils.errors import CrawlfleetError
from tests.support.fleet import CRAWLFLEET, Fleet
from tests.support.processes import wait_for
from tests.support.servers import free_port

pytestmark = pytest.mark.documented_rights

CRAWLID = "[bold]x[/nope] :smile: \x1b[2J\x9b\u202e"
SHOWN = r"[bold]x[/nope] :smile: \x1b[2J\x9b\u202e"


def run(env, *arguments):
    """In this process, which saves starting one for each."""
    return CliRunner().invoke(build_app([arguments[0]]), arguments, env=env, catch_exceptions=False)


def test_a_crawl_is_shown_and_steered_and_its_id_stays_text(make_fleet):
    fleet = make_fleet(crawlers=0)
    fleet.feed(["a.test/1", "a.test/2", "b.test"], crawlid=CRAWLID, spiderid="nope")
    ids = ("--appid", "app", "--crawlid", CRAWLID, "--spiderid", "nope", "--timeout", "60")
    fleet.ask()

    def printed(*arguments):
        result = run(fleet.env, *arguments)
        assert result.exit_code == 0 and result.stdout.replace("\n", "").isprintable()
        return result.stdout

    status = printed("status")
    assert "STALL No crawler runs the spider nope" in status and SHOWN in status
    info = printed("info", *ids)
    assert f"{SHOWN} of app is running" in info and "3 waiting on 2 domains" in info
    assert SHOWN in printed("info", "--appid", "app", "--spiderid", "nope")
    for action in ("pause", "resume", "info", "stop"):
        with pytest.raises(CrawlfleetError, match="'typo' of 'app' is unknown"):
            run(fleet.env, action, "--appid", "app", "--crawlid", "typo", "--timeout", "60")
    for action, state in (("pause", "paused"), ("resume", "running")):
        printed(action, *ids)
        assert json.loads(printed("info", *ids, "--json"))["state"] == state
    assert "dropped 3 waiting requests" in printed("stop", *ids)
    assert "Nothing to pause" in printed("pause", *ids)
    (crawl,) = json.loads(printed("status", "--json"))["activity"]["crawls"]
    assert (crawl["crawlid"], crawl["state"]) == (CRAWLID, "stopped")

    assert "healthy" in printed("health", "redis-monitor")
    with pytest.raises(CrawlfleetError, match="no crawler on"):
        run(fleet.env, "health", "crawler")
    with pytest.raises(CrawlfleetError, match="--crawlid"):
        run(fleet.env, "stop", "--appid", "app")


def test_status_names_whatever_is_down(kafka_hosts, topic_prefix, redis_url, tmp_path):
    servers = {"kafka_hosts": kafka_hosts, "topic_prefix": topic_prefix, "redis_url": redis_url}
    with Fleet(tmp_path, **servers) as fleet:
        fleet.feed("a.test")
    result = run(fleet.env, "status")
    assert result.exit_code == 0 and f"{topic_prefix}.kafka-monitor 1" in result.stdout
    assert "No kafka-monitor is" in result.stdout and "No redis-monitor is" in result.stdout

    nowhere = f"127.0.0.1:{free_port()}"
    result = run(fleet.env | {"CRAWLFLEET_KAFKA_HOSTS": nowhere}, "status")
    assert result.exit_code == 1 and "Kafka is away" in result.stdout
    assert "0 open crawls" in result.stdout
    result = run(fleet.env | {"CRAWLFLEET_REDIS_URL": f"redis://{nowhere}"}, "status")
    assert result.exit_code == 1 and "Redis is away" in result.stdout
    assert "Kafka lag" in result.stdout


def test_watching_goes_on_through_an_outage_until_ctrl_c(redis_server):
    env = os.environ | {
        "CRAWLFLEET_REDIS_URL": redis_server.url,
        "CRAWLFLEET_KAFKA_HOSTS": f"127.0.0.1:{free_port()}",
    }
    watching = [*CRAWLFLEET, "status", "--watch", "--json"]
    redis_server.finish(0)
    with subprocess.Popen(watching, env=env, stdout=subprocess.PIPE) as process:
        try:
            assert not json.loads(process.stdout.readline())["redis_connected"]
            redis_server.start()
            wait_for(lambda: json.loads(process.stdout.readline())["redis_connected"])
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
