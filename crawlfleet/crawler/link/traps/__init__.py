"""Trap defence: ends the crawl of endless pages, and leaves the rest of a site alone."""
