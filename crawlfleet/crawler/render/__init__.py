"""Builds pages in a browser, whose every request goes through the crawler's own client."""
