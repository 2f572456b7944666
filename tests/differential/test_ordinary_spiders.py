"""The kinds of spider that Scrapy's tutorial teaches."""

from tests.differential.harness import Project
from tests.differential.sites import PRODUCTS, SHOP_SPIDER, add_shop


def test_a_spider_pages_through_a_shop(both, site):
    add_shop(site)
    scrapy, *_ = both.agree(Project(SHOP_SPIDER))
    assert len(scrapy.items) == PRODUCTS
