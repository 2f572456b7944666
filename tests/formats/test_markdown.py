import re
import unicodedata

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from crawlfleet.formats.markdown import markdown_file, path_for
from tests.support.archives import page


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("https://a.test/", "a.test/index.md"),
        ("https://a.test/guide/", "a.test/guide/index.md"),
        ("https://a.test/guide/intro.html", "a.test/guide/intro.html.md"),
        ("http://a.test/guide", "a.test+80/guide.md"),
        ("http://a.test:8000/guide", "a.test+8000/guide.md"),
        ("https://a.test/wiki/Caf%C3%A9?x=1", "a.test/wiki/Café_x_1~HASH.md"),
        ("https://a.test/#/guide", "a.test/index_guide~HASH.md"),
        ("https://a.test/%2e%2e/..%2f..%2fetc", "a.test/_/_.._etc~HASH.md"),
    ],
)
def test_a_path_spells_its_url(url, path):
    assert re.sub("~[0-9a-f]{12}", "~HASH", path_for(url)) == path


PIECES = ["/", "/", "a", "A", "index", ".md", "..", ".", "%2F", "%5C", "%00", "?", "#", "con", "_"]
URLS = st.builds(
    "{}/{}".format,
    st.sampled_from(["https://a.test", "http://a.test", "https://..", "http://[::1]:1"]),
    st.lists(st.sampled_from([*PIECES, "é" * 300, "/x" * 50]), max_size=5).map("".join),
)


@given(st.sets(URLS, min_size=20, max_size=40))
def test_no_url_leaves_the_folder_or_takes_the_place_of_another(urls):
    paths = [unicodedata.normalize("NFD", path_for(url)).lower() for url in urls]
    assert len(set(paths)) == len(urls)
    for path in map(path_for, urls):
        *folders, name = path.split("/")
        assert folders and len(path.encode()) < 1000
        assert not any(folder.endswith(".md") for folder in folders)
        for part in (*folders, name):
            assert re.fullmatch(r"\w[\w.+~-]*", part) and len(part.encode()) < 255
            assert part.partition(".")[0] != "con"


@given(st.text(st.sampled_from('a: "\\\n\r-#\0\x7f\x85\u2028\ufeff😀'), min_size=1))
def test_front_matter_gives_back_any_title(title):
    record = page(title=title, markdown="---\nText", metadata={"author": "A"}, attrs={"n": 1})
    _, front, text = markdown_file(record).content.decode().split("---\n", 2)
    assert yaml.safe_load(front) == {
        "url": "http://a.test/",
        "title": title,
        "author": "A",
        "timestamp": record["timestamp"],
        "attrs": {"n": 1},
    }
    assert text == "\n---\nText\n"


def test_only_a_page_with_markdown_of_its_own_has_a_file():
    assert markdown_file(page(markdown=None)) is None
    assert markdown_file(page(markdown="x", duplicate_of="http://a.test/2")) is None
    assert markdown_file(page(markdown=None, change="gone")).content is None
