"""Reads seeds from a saved sitemap, sitemap index or feed."""

from collections.abc import Iterator
from typing import IO

from crawlfleet.seeds.entries import BadLine, Seed, link_seed
from crawlfleet.web.sitemaps import MAX_SITEMAP_BYTES, SitemapReader


def read_sitemap_file(stream: IO[bytes]) -> Iterator[Seed | BadLine]:
    body = stream.read(MAX_SITEMAP_BYTES + 1)
    reader = SitemapReader(body, None)
    for link in reader.written_links():
        yield from link_seed(link.line, link.href, link.base)
    if reader.stopped:
        last_line = body.count(b"\n") + 1
        yield BadLine(last_line, f"the sitemap {reader.stopped}, so some URLs may be missing")
