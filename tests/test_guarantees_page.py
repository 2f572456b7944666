import re

from tests.support.servers import CHECKOUT


def test_every_test_that_the_page_names_exists():
    named = re.findall(r"`(\S+\.py)::(\w+)`", (CHECKOUT / "docs/guarantees.md").read_text())
    assert named
    for file, test in named:
        assert f"def {test}(" in (CHECKOUT / "tests" / file).read_text(), f"{file}::{test}"
