"""`crawlfleet crawl` as it is typed."""

import os
import pty
import subprocess

import pytest

from tests.support.fleet import CRAWLFLEET, command, json_lines
from tests.support.servers import free_port
from tests.support.sites import tree
from tests.support.web_server import Response


@pytest.fixture
def crawl(dns):
    def run(*arguments, **options):
        env = {"CRAWLFLEET_DNS_SERVERS": dns.address, "CRAWLFLEET_RETRY_SECONDS": "0.05"}
        return command("crawl", "--rate", "none", *arguments, env=env, **options)

    return run


def test_it_stays_on_the_site_that_the_seed_moves_to(crawl, site):
    site.routes = {
        "/old": Response(status=301, headers={"Location": site.url("/", "b.test")}),
        "/": f'<a href="/1">in</a><a href="{site.url("/out", "a.test")}">out</a>',
        "/1": "one",
        "/robots.txt": "",
    }
    done = crawl(site.url("/old", "a.test"), site.url("/1?typed", "b.test"))
    urls = sorted(page["url"] for page in json_lines(done.stdout))
    assert urls == [site.url(path, "b.test") for path in ("/", "/1", "/1?typed")]
    assert done.returncode == 0
    assert done.stderr.startswith("Done: 3 pages in ")


def test_a_file_is_crawled_to_depth_0_and_may_not_name_private_hosts(crawl, site, tmp_path):
    site.handler = tree(10)
    lines = [site.url("/p/1"), "http://[oops", site.url("/p/2", "untyped.test")]
    output = tmp_path / "pages.jsonl"
    output.write_text("old\n")
    done = crawl(
        site.url("/p/9"),
        "--urls",
        "-",
        "-o",
        output,
        "--max-pages",
        "0",
        "--depth",
        "0",
        input="\n".join(lines),
    )
    records = {r["url"]: r.get("error", {}).get("kind") for r in json_lines(output.read_text())}
    assert records == {site.url("/p/9"): None, lines[0]: None, lines[2]: "private_address"}
    assert "line 2:" in done.stderr
    assert (done.returncode, done.stdout) == (0, "")


def test_max_pages_is_exact_with_several_workers(crawl, site):
    site.handler = tree(200)
    done = crawl(site.url("/p/0"), "--workers", "2", "--max-pages", "17")
    assert len({page["url"] for page in json_lines(done.stdout)}) == done.stdout.count("\n") == 17


def test_no_page_at_all_is_exit_1_with_the_cause(crawl):
    done = crawl(f"http://127.0.0.1:{free_port()}/")
    assert [record["error"]["kind"] for record in json_lines(done.stdout)] == ["connect"]
    assert (done.returncode, "refused" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give a URL"),
        (["ftp://a.test/"], "bad URL"),
        (["a.test", "--rate", "fast"], "--rate"),
        (["a.test", "--request", '{"maxdeph": 1}'], "did you mean maxdepth"),
        (["a.test", "--incremental"], "needs --state"),
    ],
)
def test_bad_usage_is_exit_2_with_the_cause(crawl, arguments, cause):
    done = crawl(*arguments)
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_a_terminal_shows_progress_and_a_reader_may_leave_early(site):
    site.handler = tree(10**6)
    ours, theirs = pty.openpty()
    arguments = [*CRAWLFLEET, "crawl", site.url("/p/0", "127.0.0.1"), "--rate", "none"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=theirs) as process:
        assert process.stdout.readline().startswith(b"{")
        process.stdout.close()
        assert process.wait(60) == 0
    shown = os.read(ours, 10**6)
    os.close(ours)
    os.close(theirs)
    assert b" to go" in shown
    assert b"Traceback" not in shown


def test_a_urls_password_stays_out_of_the_log(crawl):
    done = crawl(f"http://user:hunter2@127.0.0.1:{free_port()}/")
    assert "failed: " in done.stderr
    assert "hunter2" not in done.stderr
