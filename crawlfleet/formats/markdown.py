"""A page as a Markdown file with front matter, and that file's path within a folder."""

import hashlib
import json
import re
from typing import NamedTuple
from urllib.parse import unquote

from crawlfleet.utils.jsonio import Record
from crawlfleet.utils.redaction import redact

_URL = re.compile(r"(https?)://([^/?#]+)(/[^?#]*)?(.*)", re.S)
_PLAIN_HOST = re.compile(r"[a-z0-9][a-z0-9._-]{0,100}(?::[0-9]{1,5})?")
_NOT_IN_NAME = re.compile(r"[^\w.-]+")
# Windows takes these for devices, with any ending.
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.I)
_NAME_BYTES = 80
_MAX_FOLDERS = 8
# YAML refuses these in a quoted string, or reads them as line breaks.
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_FROM_METADATA = ("description", "author", "published", "modified", "language", "canonical")
_TIMESTAMP = re.compile(rb'^timestamp: "(.*)"$', re.M)


class MarkdownFile(NamedTuple):
    """What a folder is to hold for one page."""

    path: str
    """Relative, and made only of names that every file system takes."""
    content: bytes | None
    """None if the page is gone, and so is to have no file."""
    timestamp: str

    def is_older_than(self, stored: bytes) -> bool:
        found = _TIMESTAMP.search(stored)
        return found is not None and found[1].decode("utf-8", "replace") > self.timestamp


def markdown_file(record: Record) -> MarkdownFile | None:
    """None for a result that has no Markdown, and for a copy of another page."""
    record = redact(record)
    url, markdown, timestamp = record.get("url"), record.get("markdown"), record.get("timestamp")
    if not isinstance(url, str) or not (path := path_for(url)) or record.get("duplicate_of"):
        return None
    if record.get("change") == "gone":
        return MarkdownFile(path, None, str(timestamp))
    if not isinstance(markdown, str):
        return None
    metadata = found if isinstance(found := record.get("metadata"), dict) else {}
    front = {"url": url, "title": metadata.get("title") or record.get("title")}
    front |= {name: metadata.get(name) for name in _FROM_METADATA}
    front |= {name: record.get(name) for name in ("timestamp", "attrs", "fields")}
    front["truncated"] = record.get("truncated") or None
    lines = [f"{name}: {_yaml(value)}\n" for name, value in front.items() if value is not None]
    text = f"---\n{''.join(lines)}---\n\n{markdown.rstrip()}\n"
    return MarkdownFile(path, text.encode("utf-8", "replace"), str(timestamp))


def path_for(url: str) -> str | None:
    """No two URLs share a path, even where names are compared without case.

    A name that does not spell its URL exactly ends in `~` and a hash of that URL.
    """
    parts = _URL.fullmatch(url)
    if parts is None:
        return None
    scheme, host, path, rest = parts.groups("")
    *folders, name = (path or "/")[1:].split("/")
    exact = not rest and name != "index" and len(folders) <= _MAX_FOLDERS
    if _PLAIN_HOST.fullmatch(host) and not _DEVICE.match(host):
        site = f"{host}+80" if scheme == "http" and ":" not in host else host.replace(":", "+")
    else:
        site, exact = _safe(host), False
    spelt = [*folders[:_MAX_FOLDERS], name or "index"]
    # A folder named like a file would keep that file from being written.
    names = [re.sub(r"(?i)\.(md)$", r"_\1", _safe(folder)) for folder in spelt[:-1]]
    names.append(_safe(spelt[-1] + rest))
    if not exact or names != spelt or path != path.lower() or not path.isascii():
        names[-1] += "~" + hashlib.sha256(url.encode("utf-8", "surrogatepass")).hexdigest()[:12]
    return "/".join([site, *names]) + ".md"


def _safe(segment: str) -> str:
    name = _NOT_IN_NAME.sub("_", unquote(segment))
    name = name.encode()[:_NAME_BYTES].decode("utf-8", "ignore").strip(".").lstrip("-.")
    return f"_{name}" if not name or _DEVICE.match(name) else name


def _yaml(value: object) -> str:
    """JSON is YAML, but for a few characters."""
    text = json.dumps(value, ensure_ascii=False)
    return _NOT_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
