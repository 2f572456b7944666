"""What `crawl -o` does to a file that exists, or that something else is using."""

import asyncio
import gzip
import os
import subprocess
import threading

import pytest

from crawlfleet.local.output import Output, open_sink, refuse_inputs
from crawlfleet.utils.errors import UsageError
from tests.support.fleet import CRAWLFLEET, command, json_lines
from tests.support.processes import wait_for

OLD = b'{"yesterday": "with no end of line'
FAILURE = {"action": "failed", "url": "http://a.test/"}


@pytest.fixture
def env(dns, redis_installed):
    dns.records["mistyped.test"] = []
    return {"CRAWLFLEET_DNS_SERVERS": dns.address, "CRAWLFLEET_RATE": "none"}


def test_an_old_output_lasts_until_a_page_comes(env, site, tmp_path):
    (output := tmp_path / "pages.jsonl").write_bytes(OLD)
    flags = ("-o", output, "--state", tmp_path / "state")
    done = command("crawl", site.url(host="mistyped.test"), *flags, env=env)
    assert (done.returncode, output.read_bytes()) == (1, OLD)
    assert "Wrote" not in done.stderr
    assert f"{output} is left as it was" in done.stderr
    [failure] = json_lines((tmp_path / "pages.jsonl.failures").read_text())
    assert failure["error"]["kind"] == "dns"

    assert "Wrote" in command("crawl", site.url(), *flags, env=env).stderr
    assert [r["url"] for r in json_lines(output.read_text())] == [failure["url"], site.url()]

    again = command("crawl", site.url(), *flags[2:], "-o", tmp_path / "other.jsonl", env=env)
    assert again.returncode == 0
    assert "Wrote" not in again.stderr


@pytest.mark.parametrize("name", ["pages.jsonl", "pages.warc.gz"])
async def test_the_first_page_of_any_worker_replaces_the_file_and_no_failure_is_lost(
    name, tmp_path
):
    (path := tmp_path / name).write_bytes(OLD)
    output = Output(path, tmp_path, durable=True)
    output.claim("crawl", new_crawl=True)
    sinks = [open_sink(path, tmp_path, durable=True) for _ in range(2)]
    async with sinks[0] as one, sinks[1] as other:
        await one.event(FAILURE | {"mark": "early"})
        assert path.read_bytes() == OLD
        await other.page({"mark": "first"})
        await asyncio.gather(one.event(FAILURE | {"mark": "late"}), one.page({"mark": "second"}))
    output.close()
    data = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    counts = [
        data.count(b'"%b"' % w) for w in (b"yesterday", b"early", b"first", b"late", b"second")
    ]
    assert (counts, output.written) == ([0, 1, 1, 1, 1], True)


async def test_a_crawl_whose_pages_give_no_item_does_not_leave_the_old_items(tmp_path):
    (path := tmp_path / "items.jsonl").write_bytes(OLD)
    output = Output(path, tmp_path, durable=False)
    output.claim("crawl", new_crawl=True)
    await output.finish(has_pages=True)
    output.close()
    assert path.read_bytes() == b""


async def test_a_crawl_with_no_page_does_not_make_a_resumed_one_replace_its_file(tmp_path):
    (path := tmp_path / "pages.jsonl").write_text('{"n": 1}\n')
    mistyped, resumed = (Output(path, tmp_path, durable=True) for _ in range(2))
    mistyped.claim("mistyped", new_crawl=True)
    mistyped.close()
    resumed.claim("crawl", new_crawl=False)
    async with open_sink(path, tmp_path, durable=True) as sink:
        await sink.page({"n": 2})
    resumed.close()
    assert json_lines(path.read_text()) == [{"n": 1}, {"n": 2}]


def test_a_file_can_be_followed_while_it_is_written_and_has_one_writer(env, site, tmp_path):
    answer = threading.Event()
    site.routes = {"/": '<a href="/slow">x</a>', "/slow": lambda _: slow()}

    async def slow():
        await asyncio.to_thread(answer.wait, 60)
        return "at last"

    (output := tmp_path / "pages.jsonl").write_bytes(OLD)
    (link := tmp_path / "link.jsonl").symlink_to(output)
    arguments = [*CRAWLFLEET, "crawl", site.url(), "-o", output]
    with output.open() as tail, subprocess.Popen(arguments, env=os.environ | env) as first:
        try:
            wait_for(lambda: b"status_code" in os.pread(tail.fileno(), 10_000, 0))
            second = command("crawl", site.url("/other"), "-o", link, env=env)
        finally:
            answer.set()
    assert (first.returncode, second.returncode) == (0, 1)
    assert f"another crawl is writing {link}" in second.stderr
    assert [r["url"] for r in json_lines(output.read_text())] == [site.url(), site.url("/slow")]


def test_standard_output_by_its_name_is_not_emptied(env, site, tmp_path):
    (output := tmp_path / "all.jsonl").write_text('{"url": "old"}\n')
    with output.open("a") as file:
        command(
            "crawl", site.url(), "-o", "/dev/stdout", env=env, capture_output=False, stdout=file
        )
    assert [record["url"] for record in json_lines(output.read_text())] == ["old", site.url()]


@pytest.mark.parametrize("flag", ["--urls", "--cookies", "--spider"])
def test_an_input_is_never_the_output(flag, tmp_path):
    (source := tmp_path / "input.py").write_bytes(OLD)
    done = command("crawl", "a.test", flag, source, "-o", source)
    assert (done.returncode, source.read_bytes()) == (2, OLD)
    assert f"both {flag} and --output" in done.stderr
    (other_name := tmp_path / "output").hardlink_to(source)
    with pytest.raises(UsageError):
        refuse_inputs(other_name, {flag: source})
