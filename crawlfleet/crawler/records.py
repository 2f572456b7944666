"""The records that users get: pages and failures."""

import base64
import hashlib
from datetime import UTC, datetime

from scrapy.http import Headers, Response

from crawlfleet.crawler.job import Failed, Job
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.document import Document, Link


def page_record(
    job: Job, response: Response, document: Document, links: list[Link], *, as_base64: bool
) -> Record:
    request, reply = job.request, job.reply
    assert reply is not None and response.request is not None
    return {
        **identity(job),
        "url": request.url,
        "response_url": request.url,
        "requested_url": request.via[0] if request.via else request.url,
        "redirect_urls": request.via or [],
        "status_code": response.status,
        "status_msg": reply.reason,
        "title": document.title,
        "depth": request.depth,
        "ip": reply.ip,
        "timestamp": timestamp(),
        "content_hash": hashlib.sha256(response.body).hexdigest(),
        "truncated": reply.truncated,
        "encoding": document.encoding,
        "request_headers": _headers(response.request.headers),
        "response_headers": _headers(response.headers),
        "links": [_link(link) for link in links],
        **_body(response.body, document, as_base64),
    }


def failure_record(job: Job, failure: Failed) -> Record:
    request = job.request
    via = [*(request.via or ()), *([request.url] if failure.url else ())]
    return {
        "action": "failed",
        **identity(job),
        "url": failure.url or request.url,
        "requested_url": via[0] if via else request.url,
        "redirect_urls": via,
        "attempts": request.attempts + 1,
        "error": {"kind": failure.kind, "message": failure.message},
    }


def identity(job: Job) -> Record:
    return {**job.plan.crawl.ids, "attrs": job.plan.options.attrs, "result_id": job.request.id}


def timestamp() -> str:
    return datetime.now(UTC).replace(tzinfo=None).isoformat(timespec="microseconds")


def _link(link: Link) -> Record:
    if link.nofollow:
        return {"url": link.url, "text": link.text, "nofollow": True}
    return {"url": link.url, "text": link.text}


def _body(body: bytes, document: Document, as_base64: bool) -> Record:
    if as_base64 or document.text is None:
        return {"body_encoding": "base64", "body": base64.b64encode(body).decode()}
    fields = {"body_encoding": "text", "body": document.text}
    return fields if document.lossless else fields | {"raw_body": base64.b64encode(body).decode()}


def _headers(headers: Headers) -> dict[str, list[str]]:
    return {_text(name): [_text(v) for v in values] for name, values in dict.items(headers)}


def _text(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")
