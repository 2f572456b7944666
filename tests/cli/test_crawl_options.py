"""The everyday flags of `crawl`, and the kinds of file that `--urls` takes."""

import json
import re
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from crawlfleet.cli.crawl_flags import AddedOptions
from crawlfleet.cli.crawl_requests import CrawlRequests, SpiderKind
from crawlfleet.cli.main import COMMANDS, build_app
from crawlfleet.utils.errors import UsageError
from tests.support.fleet import command, json_lines


@pytest.fixture
def crawl(dns):
    def run(*arguments):
        env = {"CRAWLFLEET_DNS_SERVERS": dns.address, "CRAWLFLEET_ALLOW_NETWORKS": "127.0.0.0/8"}
        done = command("crawl", "--rate", "none", *arguments, env=env)
        assert done.returncode == 0, done.stderr
        return sorted((page["url"], page["attrs"]) for page in json_lines(done.stdout))

    return run


@pytest.mark.parametrize(
    "content",
    [
        '<?xml version="1.0"?><urlset><url><loc>{0}</loc></url><url><loc>{1}</loc></url></urlset>',
        '<!DOCTYPE NETSCAPE-Bookmark-file-1>\n<DL><DT><A HREF="{0}">a</A><DT><A HREF="{1}">b</A>',
        "# Reading\n\n- [One]({0})\n- <{1}>\n",
    ],
    ids=["sitemap", "bookmarks", "markdown"],
)
def test_the_urls_of_a_document_are_the_seeds(crawl, site, tmp_path, content):
    site.routes = {"/1": "one", "/2": "two"}
    urls = [site.url("/1"), site.url("/2")]
    (tmp_path / "seeds").write_text(content.format(*urls))
    assert crawl("--urls", tmp_path / "seeds") == [(url, None) for url in urls]


@pytest.mark.parametrize("name", ["pages.jsonl", "pages.warc.gz"])
def test_a_csvs_columns_reach_the_results_and_a_crawl_of_those(crawl, site, tmp_path, name):
    site.routes = {"/1": "one", "/2": "two"}
    table, output = tmp_path / "products.csv", tmp_path / name
    table.write_text(f"url,sku\n{site.url('/1')},001\n{site.url('/2')},002\n")
    crawl("--urls", table, "-o", output, "--request", '{"attrs": {"shop": "s", "sku": ""}}')
    expected = [(site.url(f"/{n}"), {"shop": "s", "sku": f"00{n}"}) for n in (1, 2)]
    if name == "pages.jsonl":
        assert sorted((p["url"], p["attrs"]) for p in json_lines(output.read_text())) == expected
    assert crawl("--urls", output) == expected


def test_the_flags_filter_links_send_headers_and_read_sitemaps(crawl, site, tmp_path):
    site.routes = dict.fromkeys(("/a", "/b", "/c", "/a-old", "/b-listed"), "page") | {
        "/": "".join(f'<a href="{path}">x</a>' for path in ("/a", "/b", "/c", "/a-old")),
        "/sitemap.xml": f"<urlset><url><loc>{site.url('/b-listed')}</loc></url></urlset>",
    }
    crawl(
        *(
            site.url("/"),
            "-o",
            tmp_path / "out",
            "--sitemaps",
            "--include",
            r"\d/a",
            "--exclude=old",
        ),
        *("-H", "X-Tag: 2", "--header", "x-tag:3: 4"),
        *("--request", '{"allow_regex": ["/b"], "headers": {"X-TAG": "1"}}'),
    )
    pages = json_lines((tmp_path / "out").read_text())
    assert {p["url"] for p in pages} == {site.url(path) for path in ("/", "/a", "/b", "/b-listed")}
    assert all(page["request_headers"]["X-Tag"] == ["1", "2", "3: 4"] for page in pages)


def test_flags_add_to_a_request_in_the_file_too(tmp_path):
    path = tmp_path / "requests"
    path.write_text(json.dumps({"url": "a.test", "deny_regex": ["a"], "cookie": "a=1"}))
    added = AddedOptions(exclude=["b"], headers=["Cookie: b=2"])
    (request,) = CrawlRequests([], "{}", {}, SpiderKind(), added).read(str(path), pytest.fail)
    assert (request["deny_regex"], request["headers"]) == (["a", "b"], {"Cookie": ["a=1; b=2"]})


def test_two_user_agents_or_a_bad_pattern_are_refused():
    with pytest.raises(UsageError, match="User-Agent"):
        CrawlRequests(
            [], '{"useragent": "a"}', {}, SpiderKind(), AddedOptions(headers=["user-agent: b"])
        )
    with pytest.raises(UsageError, match="--exclude"):
        AddedOptions(exclude=["("])


@pytest.mark.parametrize(
    "header",
    ["hunter2", "Key hunter2: x", "Key: hunter2\nb", ": hunter2", "Key:", "K: hunter2\udcff"],
)
def test_a_bad_header_is_refused_without_its_value(header):
    with pytest.raises(UsageError, match="--header") as caught:
        AddedOptions(headers=[header])
    assert "hunter2" not in str(caught.value)


def test_the_version_is_printed():
    done = command("--version")
    assert (done.returncode, done.stdout) == (0, f"crawlfleet {version('crawlfleet')}\n")


@pytest.mark.parametrize("name", ["", *COMMANDS, "dns load", "dns show"])
def test_no_help_shows_a_python_type(name):
    result = CliRunner().invoke(build_app(list(COMMANDS)), [*name.split(), "--help"])
    assert result.exit_code == 0 and "--help" in result.output
    assert not re.search(r"<\w|x[<>]=|\[\[|\bBOOL", result.output)
