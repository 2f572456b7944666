"""What rendering costs, and how well `auto` chooses. Linux only.

speed   Pages per CPU-second of `crawl --render auto` and of Crawlee's PlaywrightCrawler, in turns,
        on real docsify, React and Vue apps, with the same browser and four pages at once. CPU is
        that of all processes, the browser's and Redis's too, start-up included. Only a page with
        its text counts. The site lets scripts and styles be cached.
memory  The memory (PSS) of all processes during one crawl of 2,000 pages. It is flat if the mean
        of the last quarter is at most 1.1 times that of the second.
auto    The share of pages that are rendered on the documentation sites of the other benchmarks,
        and on a site of which half is an app.
"""

import argparse
import ctypes
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.verdicts import Verdicts
from benchmarks.web import MANUALS, manual_root
from crawlfleet.web.markup import text_of
from tests.support.browser import find_chromium
from tests.support.dns_server import DnsServer
from tests.support.js_apps import App
from tests.support.replies import links
from tests.support.sites import prose
from tests.support.web_server import WebServer, directory

APPS = ("docsify", "react", "vue")
TABS, LONGEST_RUN_SECONDS = 4, 3000
PEER = Path(__file__).parents[1] / "build/peers/bin/python"
# The peer's browser can reach the site and nothing else.
PEER_FLAGS = [
    "--no-sandbox",
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PR_SET_CHILD_SUBREAPER = 36


def cacheable(app: App):
    def handler(request):
        reply = app(request)
        if reply and request.path.startswith("/lib/"):
            reply.headers = {**reply.headers, "Cache-Control": "max-age=3600"}
        return reply

    return handler


def our_command(site: WebServer, path: str, output: Path) -> list:
    scope = "^" + re.escape(site.url("/", "127.0.0.1"))
    crawl = [sys.executable, "-m", "crawlfleet", "crawl", site.url(path, "127.0.0.1")]
    return [*crawl, "--render", "auto", "--rate", "none", "--include", scope, "-o", output]


def peer_command(site: WebServer, output: Path) -> list:
    seed = site.url("/", "127.0.0.1")
    job = {"seeds": [seed], "scope": re.escape(seed), "deny_extensions": [], "output": str(output)}
    job |= {"concurrency": TABS, "selector": "article h1", "flags": PEER_FLAGS}
    job["browser"] = os.environ["CRAWLFLEET_BROWSER"]
    return [PEER, Path(__file__).with_name("peers") / "with_crawlee_browser.py", json.dumps(job)]


def cpu_of(command: list) -> float:
    """This process adopts the browser's orphans, so that their time is counted too."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, timeout=LONGEST_RUN_SECONDS, stderr=subprocess.DEVNULL)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def pages_in(output: Path) -> Iterator[dict]:
    with output.open() as lines:
        yield from (record for record in map(json.loads, lines) if "body" in record)


def whole_pages(app: App, site: WebServer, output: Path) -> int:
    texts = {page["url"]: text_of(page["body"], " ") for page in pages_in(output)}
    urls = (site.url(app.path(n), "127.0.0.1") for n in range(app.pages))
    return sum(app.text(n) in texts.get(url, "") for n, url in enumerate(urls))


def speed(verdicts: Verdicts, output: Path, pages: int, rounds: int) -> None:
    for kind in APPS:
        app, rates = App(kind, pages), {"crawlfleet": [], "crawlee": []}
        with WebServer(cacheable(app)) as site:
            commands = our_command(site, "/", output), peer_command(site, output)
            for _ in range(rounds):
                for name, command in zip(rates, commands, strict=True):
                    began, cpu = time.monotonic(), cpu_of(command)
                    whole, seconds = whole_pages(app, site, output), time.monotonic() - began
                    print(f"  {kind}, {name}: {whole} of {pages}, {cpu:.1f} CPU-s, {seconds:.0f} s")
                    rates[name].append(whole / cpu)
        ours, theirs = map(statistics.median, rates.values())
        figures = f"{ours:.1f} beside {theirs:.1f}: {ours / theirs:.2f} times; the target is 1.5"
        verdicts.report(f"Pages per CPU-second, {kind}", figures, ours >= 1.5 * theirs)


def memory(verdicts: Verdicts, output: Path, pages: int) -> None:
    app, samples = App("vue", pages), [[], [], [], []]
    with WebServer(app) as site, psutil.Popen(our_command(site, "/", output)) as crawl:
        while crawl.poll() is None:
            time.sleep(1)
            done = sum(request.path.startswith("/api/") for request in site.log)
            with suppress(psutil.Error):
                processes = [crawl, *crawl.children(recursive=True)]
                megabytes = sum(p.memory_full_info().pss for p in processes) / 2**20
                if 0 < done < pages:
                    samples[done * 4 // pages].append(megabytes)
    means, whole = list(map(statistics.mean, samples)), whole_pages(app, site, output)
    figures = ", ".join(f"{mean:.0f}" for mean in means) + f" MB; {whole} of {pages} pages"
    verdicts.report(
        "Memory in each quarter", figures, means[3] <= 1.1 * means[1] and whole == pages
    )


def auto(verdicts: Verdicts, output: Path) -> None:
    for package in MANUALS:
        with WebServer(directory(manual_root(package))) as site:
            cpu_of(our_command(site, "/index.html", output))
        html = (p for p in pages_in(output) if "html" in str(p["response_headers"]["Content-Type"]))
        counts = Counter(page["rendered"] for page in html if page["status_code"] == 200)
        share = counts[True] / counts.total()
        figures = f"{counts[True]} of {counts.total()}: {share:.1%}; the target is 5%"
        verdicts.report(f"Rendered, {package}", figures, share <= 0.05)

    app, posts = App("react", 100), [f"/blog/{n}" for n in range(100)]
    with WebServer(app) as site:
        counter = "<script>window.visits = 1</script>"
        site.routes = {path: f"<p>{prose(path, 200)}</p>{counter}" for path in posts}
        site.routes[posts[0]] += links("/", *posts)
        cpu_of(our_command(site, posts[0], output))
    pages = list(pages_in(output))
    whole = whole_pages(app, site, output) + sum("/blog/" in page["url"] for page in pages)
    share = sum(page["rendered"] for page in pages) / len(pages)
    figures = f"{share:.0%} rendered, {whole} of 200 pages whole; the target is 60%"
    verdicts.report("A site that is half plain", figures, share <= 0.6 and whole == 200)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=["speed", "memory", "auto"])
    parser.add_argument("--pages", type=int, default=150, help="of each app, for speed")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    verdicts = Verdicts()
    with tempfile.TemporaryDirectory() as folder, DnsServer() as dns:
        # No outside name that a page mentions is found.
        dns.default = []
        os.environ |= {
            "CRAWLFLEET_DNS_SERVERS": dns.address,
            "CRAWLFLEET_BROWSER": find_chromium(headless_shell=True),
            "CRAWLFLEET_RENDER_TABS": str(TABS),
            "CRAWLFLEET_DOMAIN_CONCURRENCY": "16",
        }
        output = Path(folder, "pages.jsonl")
        if "speed" in arguments.parts:
            speed(verdicts, output, arguments.pages, arguments.rounds)
        if "memory" in arguments.parts:
            memory(verdicts, output, 2000)
        if "auto" in arguments.parts:
            auto(verdicts, output)
    verdicts.exit()


if __name__ == "__main__":
    main()
