"""Reads sitemaps, sitemap indexes and feeds, as leniently as a feed reader does."""

from crawlfleet.web.sitemaps.content import MAX_SITEMAP_BYTES
from crawlfleet.web.sitemaps.entries import SitemapEntry, Stop
from crawlfleet.web.sitemaps.formats import is_sitemap, is_url_list
from crawlfleet.web.sitemaps.reader import SitemapReader, read_sitemap

__all__ = [
    "MAX_SITEMAP_BYTES",
    "SitemapEntry",
    "SitemapReader",
    "Stop",
    "is_sitemap",
    "is_url_list",
    "read_sitemap",
]
