import json
import os
import subprocess
import sys

import pytest


@pytest.fixture
def dns_command(redis_url, tmp_path):
    def run(*arguments, text=""):
        return subprocess.run(
            [sys.executable, "-m", "crawlfleet", "dns", *arguments],
            env=os.environ | {"CRAWLFLEET_REDIS_URL": redis_url},
            cwd=tmp_path,
            input=text,
            capture_output=True,
            text=True,
        )

    return run


def test_a_list_is_loaded_past_its_bad_lines_and_a_new_list_replaces_entries(dns_command):
    lines = ["host,ip", "A.test,127.0.0.1", "b.test,999.1.1.1", "c.test,"]
    lines += [f"h{n}.test,127.0.0.1" for n in range(1200)] + ["a.test,::1", "a.test,127.0.0.1"]
    loaded = dns_command("load", "-", "--ttl", "600", text="\n".join(lines))
    assert loaded.returncode == 1
    assert [line.split(":")[0] for line in loaded.stderr.splitlines()[:2]] == ["line 3", "line 4"]
    shown = {row["host"]: row for row in map(json.loads, dns_command("show").stdout.splitlines())}
    assert len(shown) == 1201
    assert shown["a.test"]["addresses"] == ["127.0.0.1", "::1"]
    assert 0 < shown["a.test"]["ttl"] <= 600

    dns_command("load", "-", text="a.test,127.0.0.2\n").check_returncode()
    assert json.loads(dns_command("show", "A.TEST").stdout)["addresses"] == ["127.0.0.2"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["show", "a.test"], "not in"), (["load", "-"], "host,ip"), (["load", "no.csv"], "no.csv")],
)
def test_a_failure_names_its_cause(dns_command, arguments, cause):
    result = dns_command(*arguments, text="a.test\n")
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
