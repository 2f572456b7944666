"""The Python client."""

from crawlfleet.client.client import Client
from crawlfleet.client.handle import CrawlHandle
from crawlfleet.client.page import Page

__all__ = ["Client", "CrawlHandle", "Page"]
