"""No 10 MB body may stall the event loop for more than 0.25 s, in any reader of pages.

A large body is read in a thread, but one call of `re` keeps the interpreter to itself. So the
stall is the most CPU time that the reading thread uses between two turns of another thread. That
is CPU time, so that a busy machine does not add to it. Readers that the crawler calls in the event
loop count with their whole time. Each reader gets as much of the body as the crawler gives it.
"""

import argparse
import gc
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from benchmarks.verdicts import Verdicts
from crawlfleet.crawler.login.browsing import MAX_BYTES as MAX_LOGIN_BYTES
from crawlfleet.web.document import Document, read_document
from crawlfleet.web.encodings import find_encoding
from crawlfleet.web.figures import figures_of
from crawlfleet.web.forms import NoSuchForm, asks_for_password, fill_form
from crawlfleet.web.markup import text_of
from crawlfleet.web.page_redirects import page_redirect
from crawlfleet.web.phrases import Phrases
from crawlfleet.web.robots import Robots
from crawlfleet.web.sitemaps import is_sitemap, read_sitemap

URL = "http://a.test/"
BODY_BYTES = 10_000_000
TARGET_SECONDS = 0.25
# What a body begins with, what is then repeated, and what it ends with.
BODIES = [
    *((b"", unit, b"") for unit in (b"<", b"<a", b"<a ", b"</", b"<!", b"<!--", b"<!-->", b"<b>")),
    *((b"", unit, b"") for unit in (b"&", b"1", b"1 ", b"\x81", b"<h1 ", b"<input ", b"<svg ")),
    *((b"<title>", unit, b"</title>") for unit in (b"&", b"&amp;", b"&#1", b"a ", b"<")),
    *((b"<a ", unit, b" href=/x>") for unit in (b"a ", b'a="" ', b"/", b"a=b ")),
    *((b"<div ", unit, b">") for unit in (b"a ", b'a="" ')),
    *((b'<a href="', unit, b'">') for unit in (b"&", b"&amp;", b"../", "é".encode())),
    (b'<a href=/x rel="nofollow', b" a", b'">'),
    (b'<meta name=robots content="', b"a,", b'">'),
    (b'<meta http-equiv=refresh content="0;', b" ", b'">'),
    (b"<script>", b"<!--", b"</script>"),
    (b"<script>", b"location", b"</script>"),
    (b"<script>location='", b"\\a", b"'</script>"),
    (b"<script>location='/x';", b"''", b"</script>"),
    (b"", b"<a href=/x><", b""),
    *((b"<urlset>", unit, b"") for unit in (b"<", b"<url ", b"<!--", b"<loc>&")),
    (b"<urlset><url ", b"a=", b">"),
    (b'{"version":"https://jsonfeed.org","items":["', b'"', b""),
    (b'{"version":"https://jsonfeed.org","items":["', b"\\a", b""),
]


def read(body: bytes) -> Document:
    return read_document(URL, body, b"text/html", want_links=True)


def links(body: bytes) -> None:
    for link in read(body).links:
        _ = link.text


def traps(body: bytes) -> None:
    document = Document(URL, read(b"").kind, body.decode("latin-1"))
    Phrases(document, from_same_pattern=False)
    figures_of(document)


def login(body: bytes) -> None:
    document = read(body[:MAX_LOGIN_BYTES])
    text_of(document.html)
    asks_for_password(body.decode("latin-1"), ["password"])
    with suppress(NoSuchForm):
        fill_form(document, {"password": "x"})


def sitemap(body: bytes) -> None:
    for _ in read_sitemap(body, URL):
        pass


def in_the_loop(body: bytes) -> None:
    find_encoding(body, html=True)
    page_redirect(URL, body, b"text/html", None)
    is_sitemap(body)


READERS: dict[str, Callable[[bytes], object]] = {
    "links": links,
    "traps": traps,
    "login": login,
    "sitemap": sitemap,
    "robots": lambda body: Robots(body, URL).allows(URL, "crawlfleet"),
    "loop": in_the_loop,
}


def stall_of(reader: Callable[[bytes], object], body: bytes) -> float:
    if reader is in_the_loop:
        started = time.thread_time()
        reader(body)
        return time.thread_time() - started
    thread = threading.Thread(target=reader, args=(body,))
    longest, last = 0.0, time.process_time()
    thread.start()
    while True:
        thread.join(0.005)
        now = time.process_time()
        longest, last = max(longest, now - last), now
        if not thread.is_alive():
            return longest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="bodies of 1 MB")
    parser.add_argument("--only", nargs="+", choices=READERS, default=list(READERS))
    args, verdicts = parser.parse_args(), Verdicts()
    size = BODY_BYTES // 10 if args.quick else BODY_BYTES
    gc.freeze()
    for name in args.only:
        stalls = []
        for start, unit, end in BODIES:
            body = start + unit * (size // len(unit)) + end
            stalls.append((stall_of(READERS[name], body), start + unit * 2))
        stalls.sort(reverse=True)
        worst = [stall for stall in stalls if stall[0] > TARGET_SECONDS] or stalls[:1]
        for seconds, start in worst:
            verdicts.report(name, f"{seconds:.2f} s on {start!r}...", seconds <= TARGET_SECONDS)
    verdicts.exit()


if __name__ == "__main__":
    main()
