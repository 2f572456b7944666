"""Finds dead links in the records of a crawl that had `check_links`."""
