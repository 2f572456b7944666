"""Makes sure that a crawl is logged in before any of its requests is sent."""

import asyncio
import secrets
from typing import NoReturn

from crawlfleet.crawler.fetch.cookies import CookieStore
from crawlfleet.crawler.fetch.fetcher import Fetcher, NotSent
from crawlfleet.crawler.job import Again, Failed, Job
from crawlfleet.crawler.leases import LeaseManager
from crawlfleet.crawler.login.browsing import Tab
from crawlfleet.crawler.login.form import LoginRefused, log_in
from crawlfleet.crawler.outages.judge import OutageJudge
from crawlfleet.frontier.logins import LoginState, SharedLogin
from crawlfleet.frontier.options import Login
from crawlfleet.frontier.store import Store
from crawlfleet.net.errors import FetchError
from crawlfleet.utils.settings import Settings
from crawlfleet.utils.tasks import first_of

# How long a request waits in the frontier while another crawler logs in.
WAIT_SECONDS = 0.2


class Logins:
    """The first job that finds its crawl logged out logs in, and the others wait for that."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        leases: LeaseManager,
        fetcher: Fetcher,
        cookies: CookieStore,
        outages: OutageJudge,
    ) -> None:
        self._settings = settings
        self._store = store
        self._leases = leases
        self._fetcher = fetcher
        self._cookies = cookies
        self._outages = outages

    def shared(self, job: Job) -> SharedLogin:
        assert job.options.login is not None
        return SharedLogin(self._store, job.request.run, job.options.login)

    def tab(self, job: Job, *, as_stranger: bool = False) -> Tab:
        return Tab(self._settings, self._fetcher, job, None if as_stranger else self._cookies)

    async def ensure(self, job: Job, login: Login) -> LoginState | Again | Failed:
        """The state, if the crawl is logged in. Otherwise, what becomes of the job."""
        shared, owner = self.shared(job), secrets.token_urlsafe(6)
        state = await shared.claim(owner, self._settings.lease_seconds)
        if state.status == "in":
            return state
        if state.status == "failed":
            return Failed("login", f"the login failed: {state.message}")
        # The login's requests take permits of their own, perhaps the domain's only one.
        self._leases.report_fetched(job.lease.permit, {})
        if state.owner != owner:
            return await self._wait(job, shared)
        try:
            check_url = await first_of(self._log_in(job, login), self._keep_claim(shared, owner))
        except NotSent:
            # The site is down, so whoever comes after the outage is to log in.
            await shared.claim(owner, 0)
            raise
        except LoginRefused as error:
            await shared.fail(owner, str(error))
        else:
            await shared.succeed(owner, check_url)
        return Again()

    async def is_outdated(self, job: Job) -> bool:
        """Whether the session in which the job's request was sent has since been given up."""
        return await self.shared(job).read() != job.login

    async def _wait(self, job: Job, shared: SharedLogin) -> Again:
        """A page that was turned away is to be among the first of the new session."""
        for _ in range(20 if job.request.logins else 0):
            await asyncio.sleep(WAIT_SECONDS / 10)
            if (await shared.read()).status != "pending":
                return Again()
        return Again(0 if job.request.logins else WAIT_SECONDS)

    async def _log_in(self, job: Job, login: Login) -> str:
        attempts = 0
        while True:
            tab = self.tab(job)
            try:
                check_url = await log_in(tab, login)
            except FetchError as error:
                if not error.retry or attempts >= self._settings.retries:
                    await self._outages.judge_beside(job, error)
                    raise LoginRefused(error.message) from None
                await asyncio.sleep(self._settings.retry_seconds * 2 ** min(attempts, 6))
                attempts += 1
            else:
                for site, cookies in tab.received.items():
                    await self._cookies.keep(job, site, cookies)
                return check_url

    async def _keep_claim(self, shared: SharedLogin, owner: str) -> NoReturn:
        while True:
            await asyncio.sleep(self._settings.lease_seconds / 3)
            await shared.claim(owner, self._settings.lease_seconds)
