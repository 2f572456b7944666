"""Runs users' own Scrapy spiders, unchanged, on the frontier."""
