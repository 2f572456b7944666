"""What every peer is given, and the record that each writes: the fields of a crawlfleet page."""

import json
import re
import sys

import ujson

JOB = json.loads(sys.argv[1])
SCOPE = re.compile(JOB["scope"])
DENIED = tuple("." + extension for extension in JOB["deny_extensions"])
OUTPUT = open(JOB["output"], "w", encoding="utf-8", errors="replace")  # noqa: SIM115


def follows(url: str) -> bool:
    return bool(SCOPE.match(url)) and not url.partition("?")[0].lower().endswith(DENIED)


def write_page(url, status, headers, title, body, links) -> None:
    record = {"url": url, "status_code": status, "response_headers": headers, "title": title}
    record |= {"body": body, "links": [{"url": link, "text": text} for link, text in links]}
    OUTPUT.write(ujson.dumps(record, ensure_ascii=False) + "\n")
