"""Keeps a tab's cookies for its site the same as those in the crawl's jar."""

import contextlib
import time

from playwright.async_api import CDPSession, Error

from crawlfleet.crawler.job import Job
from crawlfleet.crawler.runtime import Runtime
from crawlfleet.utils.jsonio import Record
from crawlfleet.web.cookies import Cookie
from crawlfleet.web.domains import site_at, site_of


class TabCookies:
    """Gives the jar's cookies to the tab before each page, and stores its changes after it."""

    def __init__(self, runtime: Runtime, session: CDPSession) -> None:
        self._runtime = runtime
        self._session = session
        self._in_tab: dict[str, Cookie] = {}

    async def give(self, job: Job) -> None:
        now, given = time.time(), await self._runtime.cookies.cookies_for(job, job.request.url)
        wanted = {cookie.identity: cookie for cookie in given}
        wanted = {name: cookie for name, cookie in wanted.items() if not cookie.has_expired(now)}
        if wanted == self._in_tab:
            return
        gone = [c._replace(expires=1) for name, c in self._in_tab.items() if name not in wanted]
        changed = [cookie for name, cookie in wanted.items() if self._in_tab.get(name) != cookie]
        for cookie in [*gone, *changed]:
            # One by one, since a single cookie that the browser dislikes would fail a whole list.
            with contextlib.suppress(Error):
                await self._session.send("Network.setCookie", _for_browser(cookie))
        self._in_tab = await self._read(job)

    async def take(self, job: Job) -> None:
        runtime, url = self._runtime, job.request.url
        before, self._in_tab = self._in_tab, await self._read(job)
        changes = [c for name, c in self._in_tab.items() if before.get(name) != c]
        changes += [c._replace(expires=0) for n, c in before.items() if n not in self._in_tab]
        if not changes or not job.options.keep_cookies or job.config.lacks_tls(job.request, url):
            return
        # A late page of a lapsed session must not replace the new session's cookie.
        if not (job.login and await runtime.logins.is_outdated(job)):
            changes = await runtime.cookies.changes_among(job, url, changes)
            await runtime.cookies.keep(job, site_at(url), changes)

    async def _read(self, job: Job) -> dict[str, Cookie]:
        site = site_at(job.request.url)
        cookies = map(_from_browser, (await self._session.send("Network.getAllCookies"))["cookies"])
        return {cookie.identity: cookie for cookie in cookies if site_of(cookie.domain) == site}


def _for_browser(cookie: Cookie) -> Record:
    host = f"[{cookie.domain}]" if ":" in cookie.domain else cookie.domain
    return {
        "name": cookie.name.encode("latin-1").decode(errors="replace"),
        "value": cookie.value.encode("latin-1").decode(errors="replace"),
        "url": f"{'https' if cookie.secure else 'http'}://{host}/",
        "path": cookie.path,
        "secure": cookie.secure,
        **({"domain": "." + cookie.domain} if cookie.subdomains else {}),
        **({} if cookie.expires is None else {"expires": cookie.expires}),
    }


def _from_browser(cookie: Record) -> Cookie:
    name, value = (cookie[k].encode(errors="replace").decode("latin-1") for k in ("name", "value"))
    return Cookie(
        name,
        value,
        cookie["domain"].strip(".[]"),
        cookie["path"],
        subdomains=cookie["domain"].startswith("."),
        secure=cookie["secure"],
        expires=None if cookie["session"] else cookie["expires"],
    )
