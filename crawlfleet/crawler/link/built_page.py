"""A fetched page as the browser is given it, and the browser's result as a page again."""

import hashlib

from crawlfleet.crawler.link.page import FetchedPage, read_body, sort_links
from crawlfleet.crawler.render.results import Built
from crawlfleet.net.client import Reply
from crawlfleet.web.media import Kind
from crawlfleet.web.shells import is_shell
from crawlfleet.web.urls import origin_of, resolve

# These describe the bytes that the site sent, and so not the built DOM.
_OF_THE_BYTES = (b"Content-Type", b"Content-Encoding", b"Content-Length", b"Transfer-Encoding")


def document_for_browser(page: FetchedPage) -> Reply:
    """Its cookies are in the jar already, and its real status stays with the page."""
    headers = [
        (name, value)
        for name, values in page.headers.items()
        for value in values
        if name not in (b"Content-Type", b"Set-Cookie")
    ]
    kind = b"application/xhtml+xml" if page.document.kind is Kind.XHTML else b"text/html"
    headers.append((b"Content-Type", kind + b"; charset=utf-8"))
    return Reply(200, "OK", "HTTP/1.1", headers, page.document.html.encode(errors="replace"))


def built_page(page: FetchedPage, built: Built) -> FetchedPage:
    job, url = page.job, page.document.url
    headers = {name: values for name, values in page.headers.items() if name not in _OF_THE_BYTES}
    headers[b"Content-Type"] = [b"text/html; charset=utf-8"]
    # Relative links start from the address that the page's router has put in place of its own.
    location = resolve(built.location) or url
    base = url if resolve(url) == location or origin_of(location) != origin_of(url) else location
    wants_links = job.config.follows_from(job.request)
    document = read_body(job, base, built.body, headers, want_links=wants_links)
    document.url = url
    links, file_links = sort_links(job, document)
    return page._replace(
        status=built.status or page.status,
        reason=page.reason if built.status in (None, page.status) else "",
        headers=headers,
        body=built.body,
        truncated=page.truncated or built.truncated,
        content_hash=hashlib.sha256(built.body).hexdigest(),
        document=document,
        links=links,
        file_links=file_links,
        is_shell=is_shell(document),
        rendered=True,
        screenshot=built.screenshot,
    )
