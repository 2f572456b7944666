"""The record of a page, before the stages add to it."""

import base64

from crawlfleet.crawler.config import Headers
from crawlfleet.crawler.link.page import FetchedPage
from crawlfleet.crawler.records import identity, provenance, redirect_statuses
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.document import Link


def page_record(page: FetchedPage, *, as_base64: bool) -> Record:
    request, document = page.job.request, page.document
    return {
        **identity(page.job),
        "url": document.url,
        "response_url": document.url,
        "requested_url": request.first_url,
        "redirect_urls": request.via or [],
        **({"redirect_statuses": redirect_statuses(request)} if request.via else {}),
        **provenance(page.job),
        "status_code": page.status,
        "status_msg": page.reason,
        "title": document.title,
        "depth": request.depth,
        "ip": page.ip,
        "timestamp": page.timestamp,
        "content_hash": page.content_hash,
        "truncated": page.truncated,
        "encoding": document.encoding,
        "request_headers": _headers(page.request_headers),
        "response_headers": _headers(page.headers),
        "links": [link_entry(link) for link in page.links],
        **(_body(page, as_base64) if page.job.options.keep_body else {}),
        **_rendering(page),
    }


def _rendering(page: FetchedPage) -> Record:
    fields: Record = {"needs_render": True} if page.is_shell else {}
    if page.job.options.renders:
        fields["rendered"] = page.rendered
    return fields | {"screenshot": page.screenshot} if page.screenshot else fields


def link_entry(link: Link) -> Record:
    if link.nofollow:
        return {"url": link.url, "text": link.text, "nofollow": True}
    return {"url": link.url, "text": link.text}


def _body(page: FetchedPage, as_base64: bool) -> dict[str, str]:
    document = page.document
    if as_base64 or document.text is None:
        return {"body_encoding": "base64", "body": base64.b64encode(page.body).decode()}
    fields = {"body_encoding": "text", "body": document.text}
    if not document.lossless:
        fields["raw_body"] = base64.b64encode(page.body).decode()
    return fields


def _headers(headers: Headers) -> dict[str, list[str]]:
    try:
        return {name.decode(): list(map(bytes.decode, values)) for name, values in headers.items()}
    except UnicodeDecodeError:
        return {_text(name): list(map(_text, values)) for name, values in headers.items()}


def _text(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")
