import pytest

from tests.support import js_apps
from tests.support.browser import find_chromium


@pytest.fixture(scope="session", autouse=True)
def chromium() -> str:
    return find_chromium(headless_shell=True)


@pytest.fixture(scope="session")
def libraries() -> None:
    js_apps.libraries()


@pytest.fixture
def make_renderer(make_cluster):
    """`await make_renderer(**settings)` gives a cluster whose one crawler has a browser."""

    async def make(**settings):
        cluster = await make_cluster(crawlers=0, **{"domain_concurrency": 8} | settings)
        cluster.start_crawler(render=True)
        return cluster

    return make
