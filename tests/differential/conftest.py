"""The fixtures of the differential suite."""

import pytest

pytest.register_assert_rewrite("tests.differential.harness")

from tests.differential.harness import Comparison  # noqa: E402


def pytest_itemcollected(item: pytest.Item) -> None:
    item.add_marker("differential")


@pytest.fixture
def both(redis_installed, site, tmp_path) -> Comparison:
    return Comparison(site, tmp_path)
