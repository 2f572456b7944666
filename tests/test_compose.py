"""Checks docker-compose.yml and the Dockerfile as far as can be done without a Docker engine."""

import json
import os
import re
import subprocess
from contextlib import closing

import pytest
import typer
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource

from crawlfleet.cli.main import build_app
from crawlfleet.local import kafka_install, kafka_server, redis_server
from crawlfleet.utils.config import load_settings
from tests.support.servers import CHECKOUT, program

OURS = ("kafka-monitor", "redis-monitor", "crawler")


def configure(**variables) -> dict:
    compose = [program("docker-compose", "docker-compose"), "--env-file", os.devnull]
    env = {name: value for name, value in os.environ.items() if not name.startswith("CRAWLFLEET_")}
    command = [*compose, "--profile=store", "--profile=render", "config", "--format=json"]
    output = subprocess.check_output(command, cwd=CHECKOUT, env=env | variables)
    return json.loads(output)["services"]


@pytest.fixture(scope="module")
def services():
    return configure()


def broker_properties(services) -> dict[str, str]:
    """The image turns KAFKA_A_B into a.b."""
    return {
        name.removeprefix("KAFKA_").lower().replace("_", "."): value
        for name, value in services["kafka"]["environment"].items()
        if name.startswith("KAFKA_")
    }


@pytest.mark.parametrize("name", ["kafka", "redis"])
def test_a_server_is_pinned_checked_kept_in_a_volume_and_on_loopback(services, name):
    server = services[name]
    assert re.search(r":\d+\.\d+\.\d+", server["image"])
    assert server["healthcheck"]["test"]
    assert [volume["type"] for volume in server["volumes"]] == ["volume"]
    assert [port["host_ip"] for port in server["ports"]] == ["127.0.0.1"]


@pytest.mark.parametrize("name", OURS)
def test_a_service_can_be_scaled_and_waits_for_the_servers(services, name):
    assert not {"ports", "container_name"} & set(services[name])
    conditions = {key: value["condition"] for key, value in services[name]["depends_on"].items()}
    assert conditions == {"kafka": "service_healthy", "redis": "service_healthy"}


@pytest.mark.parametrize("name", [*OURS, "rest", "store", "renderer"])
def test_the_program_accepts_a_services_command_and_variables(services, name, monkeypatch):
    command, *arguments = services[name]["command"]
    typer.main.get_command(build_app([command])).commands[command].make_context(command, arguments)
    for variable, value in services[name]["environment"].items():
        assert variable.removeprefix("CRAWLFLEET_").lower() in type(load_settings()).model_fields
        if value is not None:
            monkeypatch.setenv(variable, value)
    settings = load_settings()
    assert (settings.outbound_results, settings.redis_url) == ("full", "redis://redis:6379/0")
    advertised = broker_properties(services)["advertised.listeners"].split(",")
    assert f"INTERNAL://{settings.kafka_hosts[0]}" in advertised


@pytest.mark.parametrize("name", [*OURS, "rest"])
def test_a_service_has_its_own_health_check(services, name):
    assert services[name]["healthcheck"]["test"] == ["CMD", "crawlfleet", "health", name]
    typer.main.get_command(build_app(["health"])).commands["health"].make_context("health", [name])


def test_rest_is_published_on_loopback_and_needs_no_token_to_be_given(services):
    (port,) = services["rest"]["ports"]
    assert (port["host_ip"], port["target"]) == ("127.0.0.1", load_settings().rest_port)
    assert "--token-file" in services["rest"]["command"]
    given = configure(CRAWLFLEET_REST_TOKEN="mine")
    assert given["rest"]["environment"]["CRAWLFLEET_REST_TOKEN"] == "mine"
    assert "CRAWLFLEET_REST_TOKEN" not in given["crawler"]["environment"]


@pytest.mark.parametrize("name", ["rest", "store"])
def test_the_image_gives_its_user_the_folder_of_a_services_volume(services, name):
    (volume,) = services[name]["volumes"]
    (owned,) = re.findall(r"install -d -o 10001 (.*)", (CHECKOUT / "Dockerfile").read_text())
    assert volume["target"] in owned.split()


def test_only_the_renderer_is_built_with_a_browser(services):
    assert services["renderer"]["command"] == ["crawler", "--render"]
    stages = (CHECKOUT / "Dockerfile").read_text().split("\nFROM ")
    (stage,) = [text for text in stages if "chromium" in text]
    assert stage.startswith(f"core AS {services['renderer']['build']['target']}\n")
    assert stages[-1] == "core\n" and "target" not in services["crawler"]["build"]


def test_settings_in_the_shell_reach_the_crawlers():
    assert configure(CRAWLFLEET_RATE="5/1")["crawler"]["environment"]["CRAWLFLEET_RATE"] == "5/1"


def test_the_host_reaches_kafka_with_the_default_settings(services):
    (port,) = services["kafka"]["ports"]
    properties = broker_properties(services)
    assert load_settings().kafka_hosts == (f"localhost:{port['published']}",)
    assert f"HOST://:{port['target']}" in properties["listeners"].split(",")
    assert f"HOST://127.0.0.1:{port['published']}" in properties["advertised.listeners"].split(",")


def test_kafka_is_set_up_as_under_up_with_properties_that_it_knows(services, kafka_hosts):
    properties = broker_properties(services)
    assert services["kafka"]["image"] == f"apache/kafka:{kafka_install.VERSION}"
    assert properties.items() >= kafka_server.SINGLE_NODE.items()
    assert properties["log.dirs"] == services["kafka"]["volumes"][0]["target"]
    with closing(KafkaAdminClient(bootstrap_servers=kafka_hosts)) as admin:
        known = admin.describe_configs([ConfigResource("BROKER", "1")], config_filter="all")
    assert set(properties) <= set(known["broker"]["1"])


def test_redis_is_set_up_as_under_up(services):
    expected = ["redis-server", *redis_server.OPTIONS, *redis_server.PERSISTENCE]
    assert services["redis"]["command"] == expected


def test_the_image_is_not_root_and_copies_only_what_the_build_context_holds():
    lines = [line.split() for line in (CHECKOUT / "Dockerfile").read_text().splitlines() if line]
    for stage in (CHECKOUT / "Dockerfile").read_text().split("\nFROM "):
        assert re.findall(r"USER (\w+)", stage)[-1:] in ([], ["10001"])
    assert ["USER", "10001"] in lines
    context = (CHECKOUT / ".dockerignore").read_text().split()
    for source in [source for words in lines if words[0] == "COPY" for source in words[1:-1]]:
        assert (CHECKOUT / source).exists()
        assert f"!{source}" in context
