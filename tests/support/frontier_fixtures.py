"""Fixtures for tests of the frontier and of the request kinds."""

import pytest

from crawlfleet.frontier import store
from tests.support.hand_crawler import HandCrawler


@pytest.fixture(params=[1, 4], ids=["one partition", "four partitions"])
def partitions(request, monkeypatch):
    """Hash tags mean nothing to one Redis, so it can hold as many partitions as a cluster."""
    if request.config.getoption("redis_cluster", False):
        if request.param == 1:
            pytest.skip("Redis Cluster always has several partitions")
    elif request.param > 1:
        monkeypatch.setattr(store, "tags_for", lambda _: store.cluster_tags(request.param))


@pytest.fixture
async def idle(partitions, make_cluster):
    """A cluster with no crawler."""
    return await make_cluster(crawlers=0)


@pytest.fixture
def hand(idle):
    return HandCrawler(idle.store, idle.admission)
