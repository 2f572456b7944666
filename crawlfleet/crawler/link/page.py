"""A response as the page stages see it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from parsel import Selector
from scrapy.http import Response

from crawlfleet.crawler.config import Headers
from crawlfleet.crawler.job import Job
from crawlfleet.crawler.link.admitter import NewLink
from crawlfleet.crawler.records import timestamp
from crawlfleet.crawler.scrapy.job_state import Download
from crawlfleet.web.document import Document, Link, read_document
from crawlfleet.web.domains import site_at
from crawlfleet.web.urls import resolve


@dataclass(frozen=True, slots=True)
class FetchedPage:
    """One page: what was sent, what came back, and what can be read from it."""

    job: Job
    status: int
    reason: str
    ip: str | None
    request_headers: Headers
    headers: Headers
    """The response's headers, with their names in title case."""
    body: bytes
    truncated: bool
    content_hash: str
    timestamp: str
    document: Document
    """The page's text, its title and all its links."""
    links: list[Link]
    """Those of its links that are in the crawl's scope."""
    new_links: Sequence[NewLink] = ()
    """The links that are to be admitted, as the stages so far have left them."""
    dom: Selector | None = None

    def with_links(self, links: Sequence[NewLink]) -> "FetchedPage":
        return replace(self, new_links=links) if links or self.new_links else self


def read_page(job: Job, response: Response, download: Download | None) -> FetchedPage:
    """`download` is None if a middleware, such as a cache, made the response without one."""
    config, headers = job.config, dict(dict.items(response.headers))
    url = job.request.url
    if response.url != url:
        url = resolve(response.url) or url
    document = read_document(
        url,
        response.body,
        last_header(headers, b"Content-Type"),
        want_links=config.follows_from(job.request),
        refresh=last_header(headers, b"Refresh"),
        robots_tag=b",".join(headers.get(b"X-Robots-Tag", ())),
    )
    site, reply = site_at(url), download.reply if download else None
    if download and download.content_encoding:
        headers[b"Content-Encoding"] = download.content_encoding
    assert response.request is not None
    return FetchedPage(
        job,
        response.status,
        reason=reply.reason if reply and reply.status == response.status else "",
        ip=reply.ip if reply else None,
        request_headers=download.request.headers if download else dict(response.request.headers),
        headers=headers,
        body=response.body,
        truncated="dataloss" in response.flags,
        content_hash=hashlib.sha256(response.body).hexdigest(),
        timestamp=timestamp(),
        document=document,
        links=[link for link in document.links if not config.refusal(link.url, site)],
    )


def last_header(headers: Headers, name: bytes) -> bytes | None:
    values = headers.get(name)
    return values[-1] if values else None
