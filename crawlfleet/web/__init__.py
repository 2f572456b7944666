"""Reads what the web serves, with no network I/O: URLs, text, links, robots.txt, sitemaps."""
