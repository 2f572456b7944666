"""The kinds of spider that Scrapy's tutorial teaches."""

from tests.differential.harness import Project
from tests.differential.sites import PRODUCTS, SHOP_SPIDER, add_shop

# The close reason is compared once a crawl has a spider of its own.
IGNORE = ["reasons"]


def test_a_spider_pages_through_a_shop(both, site):
    add_shop(site)
    scrapy, *_ = both.agree(Project(SHOP_SPIDER), ignore=IGNORE)
    assert len(scrapy.items) == PRODUCTS
