"""A response as the page stages see it."""

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from parsel import Selector
from scrapy.http import Response

from crawlfleet.crawler.config import Headers
from crawlfleet.crawler.job import Job
from crawlfleet.crawler.link.admitter import NewLink
from crawlfleet.crawler.link.files import worth_asking
from crawlfleet.crawler.records import timestamp
from crawlfleet.crawler.scrapy.job_state import Download
from crawlfleet.frontier.requests import Kind
from crawlfleet.web.document import Document, Link, read_document
from crawlfleet.web.domains import site_at
from crawlfleet.web.routes import route_links, without_route
from crawlfleet.web.shells import is_shell
from crawlfleet.web.sitemaps import is_sitemap, is_url_list
from crawlfleet.web.urls import resolve

if TYPE_CHECKING:
    from crawlfleet.web.content.model import Extracted

# A body above this size is read in a thread, so that other fetches go on.
LARGE_BODY = 512 * 1024


class FetchedPage(NamedTuple):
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
    file_links: list[Link]
    """Those that are named like files, and are in scope if they prove to be pages."""
    is_sitemap: bool
    """It is a seed that is a sitemap, a sitemap index or a feed."""
    new_links: Sequence[NewLink] = ()
    """The links that are to be admitted, as the stages so far have left them."""
    dom: Selector | None = None
    is_shell: bool = False
    """Its scripts would build its content, and have not run."""
    rendered: bool = False
    """`body` is the DOM that a browser has built."""
    screenshot: str | None = None
    extracted: "Extracted | None" = None
    """What the stage `Extraction` has made of the page, for the stages after it."""

    def with_links(self, links: Sequence[NewLink]) -> "FetchedPage":
        return self._replace(new_links=links) if links or self.new_links else self


def read_page(job: Job, response: Response, download: Download | None) -> FetchedPage:
    """`download` is None if a middleware, such as a cache, made the response without one."""
    config, headers = job.config, dict(dict.items(response.headers))
    url = job.request.url
    if response.url != without_route(url):
        url = resolve(response.url) or url
    wants_links = config.follows_from(job.request)
    document = read_body(job, url, response.body, headers, want_links=wants_links)
    links, file_links = sort_links(job, document)
    reply = download.reply if download else None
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
        links=links,
        file_links=file_links,
        is_sitemap=job.request.kind is Kind.SEED and _lists_urls(url, response),
        is_shell=is_shell(document),
    )


def with_all_links(page: FetchedPage) -> FetchedPage:
    """A page at the depth limit is read without its links. This reads it again, with them."""
    document = read_body(page.job, page.document.url, page.body, page.headers, want_links=True)
    return page._replace(document=document, links=sort_links(page.job, document)[0])


def read_body(job: Job, url: str, body: bytes, headers: Headers, *, want_links: bool) -> Document:
    document = read_document(
        without_route(url),
        body,
        last_header(headers, b"Content-Type"),
        want_links=want_links,
        refresh=last_header(headers, b"Refresh"),
        robots_tag=b",".join(headers.get(b"X-Robots-Tag", ())),
        link=b",".join(headers.get(b"Link", ())),
    )
    if want_links and job.options.renders:
        document.links += route_links(document.html, document.url, document.encoding or "utf-8")
    document.url = url
    return document


def sort_links(job: Job, document: Document) -> tuple[list[Link], list[Link]]:
    config, site = job.config, site_at(document.url)
    refusals = config.refusals([link.url for link in document.links], site)
    links, file_links = [], []
    for link, refusal in zip(document.links, refusals, strict=True):
        if not refusal:
            links.append(link)
        elif refusal == "deny_extensions" and config.may_be_page(link.url, site):
            file_links.append(link)
    if len(document.html) > LARGE_BODY // 4:
        # A large page is read in a thread, but its record is made in the event loop.
        for link in (*links, *file_links):
            link.keep_text()
    return links, [link for link in file_links if worth_asking(job, link.url)]


def _lists_urls(url: str, response: Response) -> bool:
    # A text file of URLs may be just data, so its name must call it a sitemap.
    named = "sitemap" in url.lower() and is_url_list(response.body)
    return response.status == 200 and (named or is_sitemap(response.body))


def last_header(headers: Headers, name: bytes) -> bytes | None:
    values = headers.get(name)
    return values[-1] if values else None
