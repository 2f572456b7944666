"""Outages of full length, met by the real command at its default settings.

The cases run side by side, since they mostly wait. Each outage begins once its site has served a
few pages. A case holds if every page arrives with status 200, and nothing else does.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.stage import staged_fleet
from benchmarks.verdicts import Verdicts
from crawlfleet.utils.settings import Settings
from tests.support.dns_server import SERVFAIL, SILENT, DnsServer
from tests.support.processes import wait_for
from tests.support.proxy_server import ProxyServer
from tests.support.replies import asked, links
from tests.support.servers import free_port
from tests.support.web_server import Response, WebServer

PAGES_BEFORE, LONGEST_SECONDS = 30, 1500
DEFAULTS = Settings()
# The pages that are expected, and the results by status or by kind of failure.
Result = tuple[int, Counter]


def star(pages: int) -> WebServer:
    """A front page that links to all the others. It serves robots.txt apart from them."""
    hrefs = links(*(f"/{n}" for n in range(pages - 1)))
    site = WebServer(lambda request: hrefs if request.path == "/" else "page", port=free_port())
    site.routes["/robots.txt"] = ""
    return site


def hosts(site: WebServer, count: int) -> list[str]:
    return [site.url("/0", f"h{n}.test") for n in range(count)]


def tally(records: list[dict]) -> Counter:
    return Counter(record.get("status_code") or record["error"]["kind"] for record in records)


def crawl(
    site: WebServer,
    seeds: list[str],
    outage: Callable[[DnsServer], contextlib.AbstractContextManager],
    seconds: float,
    **settings: str,
) -> Counter:
    with tempfile.TemporaryDirectory() as folder, DnsServer() as dns:
        urls, output = Path(folder, "urls.txt"), Path(folder, "pages.jsonl")
        urls.write_text("\n".join(seeds))
        settings |= {"dns_servers": dns.address, "allow_networks": "127.0.0.0/8"}
        env = os.environ | {f"CRAWLFLEET_{name.upper()}": v for name, v in settings.items()}
        command = [sys.executable, "-m", "crawlfleet", "crawl", "--urls", urls, "-o", output]
        # The pages are all alike, which trap defence would rightly notice.
        with subprocess.Popen([*command, "--depth", "1", "--no-trap-defence"], env=env) as process:
            try:
                wait_for(lambda: len(asked(site)) >= PAGES_BEFORE, 300)
                with outage(dns):
                    time.sleep(seconds)
                process.wait(LONGEST_SECONDS)
            finally:
                process.terminate()
        return tally([json.loads(line) for line in output.read_bytes().splitlines()])


@contextlib.contextmanager
def changed(victim: object, name: str, value: object) -> Iterator[None]:
    usual = getattr(victim, name)
    setattr(victim, name, value)
    yield
    setattr(victim, name, usual)


def refused() -> Result:
    """The one case with another setting: at the default rate it would take three hours."""
    with star(1) as site:
        seeds = [site.url(f"/{n}") for n in range(10_001)]
        return 10_001, crawl(site, seeds, lambda _: site.stopped(), 180, rate="100/1")


def gateway() -> Result:
    def outage(_: DnsServer) -> contextlib.AbstractContextManager:
        return changed(site, "handler", lambda request: Response("Bad gateway", 502))

    with star(501) as site:
        return 501, crawl(site, [site.url()], outage, 60)


def resolver(code: int) -> Result:
    with star(1) as site:
        return 2000, crawl(site, hosts(site, 2000), lambda dns: changed(dns, "broken", code), 15)


def proxy_down() -> Result:
    with star(501) as site, ProxyServer(port=free_port()) as proxy:
        return 501, crawl(site, [site.url()], lambda _: proxy.stopped(), 60, proxies=proxy.url)


def broken_crawler() -> Result:
    """Its only way out takes each request and hangs up, so the fault has to be inferred."""
    usual = {"rate": DEFAULTS.rate, "retry_seconds": DEFAULTS.retry_seconds}
    with star(1) as site, ProxyServer() as proxy, staged_fleet(2, **usual) as fleet:
        proxy.hangs_up = True
        fleet.start("crawler", proxies=[proxy.url])
        fleet.wait_for_crawlers(3)
        fleet.feed(hosts(site, 300))
        fleet.finished(seconds=LONGEST_SECONDS)
        assert proxy.log, "the broken crawler took no request"
        return 300, tally(fleet.pages + fleet.of_action("failed"))


CASES: dict[str, Callable[[], Result]] = {
    "refused-180-s": refused,
    "gateway-60-s": gateway,
    "resolver-fails-15-s": lambda: resolver(SERVFAIL),
    "resolver-silent-15-s": lambda: resolver(SILENT),
    "proxy-60-s": proxy_down,
    "one-broken-crawler": broken_crawler,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    names, verdicts = parser.parse_args().cases, Verdicts()
    with ThreadPoolExecutor(len(names)) as pool:
        runs = {name: pool.submit(CASES[name]) for name in names}
    for name, run in runs.items():
        if error := run.exception():
            verdicts.report(name, f"broke down: {error!r}", False)
            continue
        expected, found = run.result()
        verdicts.report(name, f"{dict(found)} of {expected}", found == {200: expected})
    verdicts.exit()


if __name__ == "__main__":
    main()
