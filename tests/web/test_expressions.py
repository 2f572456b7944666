import re
from pathlib import Path

import crawlfleet


def test_no_possessive_group_is_one_that_early_python_3_11_misreads():
    """crawlfleet/web/__init__.py gives the rule."""
    unguarded = re.compile(r"(?<!\|\(\?!\))(?<!\\)\)[*+?]\+")
    sources = Path(crawlfleet.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if unguarded.search(path.read_text("utf-8"))] == []
