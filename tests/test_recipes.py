"""Each command of docs/recipes.md, as it is printed there, against a site on loopback."""

import csv
import gzip
import re
import shlex
from zipfile import ZipFile

import pytest

from tests.support import js_apps
from tests.support.asset_site import ASSETS, serve_page_with_assets
from tests.support.browser import find_chromium
from tests.support.fleet import command, json_lines
from tests.support.login_site import PRIVATE, LoginSite
from tests.support.servers import CHECKOUT
from tests.support.sites import prose

RECIPES = dict(
    re.findall(r"^## (.*)\n\n```sh\n([^`]*)```", (CHECKOUT / "docs/recipes.md").read_text(), re.M)
)


@pytest.fixture(scope="module")
def browser_and_apps():
    find_chromium(headless_shell=True)
    js_apps.libraries()


@pytest.fixture
def run(site, tmp_path):
    def run(title, status=0):
        text = RECIPES[title].replace("https://example.com", site.url("", "127.0.0.1"))
        result = command(*shlex.split(text)[1:], "--rate", "none", cwd=tmp_path)
        assert result.returncode == status, result.stderr
        return result

    return run


def article(text, footer="Today"):
    menu = "".join(f'<a href="/{name}">Menu</a>' for name in ("a", "b", "print"))
    return f"<title>A title</title><nav>{menu}</nav><main><p>{text}</main><footer>{footer}</footer>"


def markdown_files(folder):
    return {file.stem: file.read_text() for file in folder.rglob("*.md")}


def test_every_recipe_has_a_test():
    source = (CHECKOUT / "tests/test_recipes.py").read_text()
    assert set(re.findall(r'run\("(An? [^"]+)"', source)) == set(RECIPES)


def test_corpus(site, run, tmp_path):
    texts = [prose(n, 200) for n in range(3)]
    site.routes |= {
        path: article(text) for path, text in zip(("/", "/a", "/b"), texts, strict=True)
    }
    site.routes["/print"] = article(texts[0] + " Printed.")
    run("A corpus for search or a language model")
    files = markdown_files(tmp_path / "corpus")
    assert sorted(files) == ["a", "b", "index"]
    assert 'title: "A title"' in files["a"] and files["a"].split("---")[2].strip() == texts[1]


def test_price_table(site, run, tmp_path):
    product = '<div class="product"><h2>{}</h2><span class="price">{}</span></div>'.format
    site.routes["/"] = product("Mug", "$5") + product("Pot", "$9") + '<a href="/2">Next</a>'
    site.routes["/2"] = product("Cup, blue", "$3")
    run("A price table")
    with (tmp_path / "prices.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["name"], row["price"]) for row in csv.DictReader(file)]
    assert rows == [("Mug", "$5"), ("Pot", "$9"), ("Cup, blue", "$3")]


def test_archive(site, run, tmp_path):
    origin = site.url("", "127.0.0.1")
    serve_page_with_assets(site, origin)
    run("An archive")
    with ZipFile(tmp_path / "site.wacz") as archive:
        index = gzip.decompress(archive.read("indexes/index.cdx.gz"))
    assert [path for path in ("/", *ASSETS) if f'"{origin}{path}"'.encode() not in index] == []


def test_link_check(site, run):
    site.routes |= {"/": '<a href="/here">Here</a><a href="/gone">Our history</a>', "/here": "Here"}
    origin = site.url("", "127.0.0.1")
    assert run("A link check", status=3).stdout == f"404\t{origin}/gone\t{origin}/\tOur history\n"


def test_change_watch(site, run, tmp_path):
    paths = ("/", "/a", "/b", "/print")
    site.routes |= {path: article(prose(path, 100)) for path in paths}
    run("A change watch")
    site.routes |= {path: article(prose(path, 100), footer="Tomorrow") for path in paths}
    site.routes["/a"] = article(prose("another", 100))
    del site.routes["/b"]
    run("A change watch")
    pages = json_lines((tmp_path / "changes.jsonl").read_text())
    changes = {page["url"].rpartition("/")[2]: page["change"] for page in pages if page["run"] == 2}
    assert changes == {"": "unchanged", "a": "changed", "b": "gone", "print": "unchanged"}


def test_login(site, run, tmp_path):
    site.handler = LoginSite()
    site.handler.password = "secret"
    run("A site behind a login")
    text = "".join(markdown_files(tmp_path / "members").values())
    assert sorted(re.findall(r"secret of (\S+)", text)) == sorted(PRIVATE)


def test_javascript(browser_and_apps, site, run, tmp_path):
    site.handler = app = js_apps.App("docsify", 3)
    run("A site that needs JavaScript")
    files = markdown_files(tmp_path / "app").values()
    assert [sum(app.text(n) in text for text in files) for n in range(3)] == [1, 1, 1]
