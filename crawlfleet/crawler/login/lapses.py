"""Tells a session that has lapsed from a page that is closed even to a user who is logged in."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from urllib.parse import parse_qsl

from crawlfleet.crawler.fetch.redirects import is_respelling
from crawlfleet.crawler.job import Job
from crawlfleet.crawler.login.browsing import shows
from crawlfleet.crawler.login.logins import Logins
from crawlfleet.frontier.options import Login
from crawlfleet.net.errors import FetchError
from crawlfleet.utils.recent import Recent
from crawlfleet.web.document import Document
from crawlfleet.web.forms import asks_for_password
from crawlfleet.web.urls import parse_seed

# A site whose sessions last for only a few requests can turn one page away several times.
MOST_LOGINS_PER_PAGE = 10
# With no page to check, a page counts as closed once this many new logins have not opened it.
MOST_BLIND_LOGINS = 2
# On a site where most pages lack the text `success`, only one in this many of those is checked.
CHECK_ONE_IN = 10


class Verdict(Enum):
    """What a response in a crawl with a login amounts to."""

    PAGE = auto()
    """It is what a user who is logged in gets."""
    FETCH_AGAIN = auto()
    """The session had lapsed, and the crawl logs in again."""
    NOTICED_LATE = auto()
    """As the last, but pages that were published before it may be a stranger's too."""
    TURNED_AWAY = auto()
    """It was refused, and logging in again has not helped or was not tried."""


@dataclass(slots=True)
class _Experience:
    """What this crawler has learnt of one login."""

    good_url: str = ""
    """The first page that showed the text `success`."""
    private_url: str = ""
    """The first page that was turned away, and then served after a new login."""
    proves_login: dict[str, bool] = field(default_factory=dict)
    """By URL: a stranger does not see that text there."""
    pages_with_text: int = 0
    pages_without_text: int = 0
    unchecked: int = 0
    """The pages without that text that were taken on trust since the session was last seen good."""
    given_up: int = 0
    """The generation of the last session that was given up with no check."""
    useless_logins: int = 0
    refusals_to_pass: int = 0


class LapseDetector:
    """Suspects a lapse from a response, and then checks a page that shows the text `success`."""

    def __init__(self, logins: Logins) -> None:
        self._logins = logins
        self._experience: Recent[tuple[str, str], _Experience] = Recent(1000)

    async def judge(self, job: Job, status: int, page: Document, redirect: str | None) -> Verdict:
        """`redirect` is where the response leads, if anywhere."""
        login = job.options.login
        assert login is not None and job.login is not None
        key = (job.request.run, login["url"])
        experience = self._experience.get(key) or self._experience.put(key, _Experience())
        if not await _is_refusal(job, login, status, page, redirect):
            if job.request.logins and status == 200:
                experience.useless_logins = experience.refusals_to_pass = 0
                if not experience.private_url and _is_plain_get(job):
                    experience.private_url = page.url
            if redirect or 400 <= status < 500:
                return await self._judge_unclear(job, login, status, page, redirect, experience)
            return await self._judge_served(job, login, status, page, experience)
        logged_in = await self._is_logged_in(job, login, experience)
        if logged_in:
            return Verdict.PAGE
        if logged_in is None and not _worth_a_login(job, experience):
            return Verdict.TURNED_AWAY
        return await self._give_up_session(job)

    async def _judge_unclear(
        self,
        job: Job,
        login: Login,
        status: int,
        page: Document,
        redirect: str | None,
        experience: _Experience,
    ) -> Verdict:
        """Some sites answer a stranger with a 404, or with a redirect to the front page."""
        if status == 429 or await shows(page, login["success"]):
            return Verdict.PAGE
        if redirect and is_respelling(page.url, redirect):
            return Verdict.PAGE
        if await self._is_logged_in(job, login, experience) is False:
            return await self._give_up_session(job)
        return Verdict.PAGE

    async def _judge_served(
        self, job: Job, login: Login, status: int, page: Document, experience: _Experience
    ) -> Verdict:
        """Some sites turn nobody away, but show strangers less."""
        if status != 200 or not page.html:
            return Verdict.PAGE
        if await shows(page, login["success"]):
            experience.pages_with_text += 1
            experience.unchecked = 0
            if not experience.good_url and _is_plain_get(job):
                experience.good_url = page.url
            return Verdict.PAGE
        if not experience.good_url:
            return Verdict.PAGE
        lack_is_usual = experience.pages_without_text > CHECK_ONE_IN + experience.pages_with_text
        if lack_is_usual and experience.unchecked < CHECK_ONE_IN - 1:
            experience.pages_without_text += 1
            experience.unchecked += 1
            return Verdict.PAGE
        unchecked, experience.unchecked = experience.unchecked, 0
        if await self._is_logged_in(job, login, experience) is not False:
            experience.pages_without_text += 1
            return Verdict.PAGE
        verdict = await self._give_up_session(job)
        if verdict is Verdict.FETCH_AGAIN and unchecked:
            # On a site whose sessions are known to lapse, each page is worth its check again.
            experience.pages_without_text = 0
            return Verdict.NOTICED_LATE
        return verdict

    async def _is_logged_in(self, job: Job, login: Login, experience: _Experience) -> bool | None:
        """Whether the session of the job's request is still good; None if no page can tell."""
        assert job.login is not None
        if await self._logins.is_outdated(job):
            return False
        for url in filter(None, (experience.good_url, job.login.check_url)):
            try:
                if url not in experience.proves_login:
                    public = await self._logins.tab(job, as_stranger=True).open(url)
                    experience.proves_login[url] = not await shows(
                        public.document, login["success"]
                    )
                if not experience.proves_login[url]:
                    continue
                page = await self._logins.tab(job).open(url)
            except FetchError:
                continue
            if await shows(page.document, login["success"]):
                # Another crawler may have logged in again while that page was fetched.
                return not await self._logins.is_outdated(job)
            if page.status != 429 and page.status < 500:
                return False
        if experience.private_url:
            with suppress(FetchError):
                page = await self._logins.tab(job).open(experience.private_url)
                if page.status in (401, 403) or asks_for_password(
                    page.document.html, login["fields"]
                ):
                    return False
                if page.status == 200 and page.document.url == experience.private_url:
                    return not await self._logins.is_outdated(job)
        return False if await self._logins.is_outdated(job) else None

    async def _give_up_session(self, job: Job) -> Verdict:
        assert job.login is not None
        if job.request.logins >= MOST_LOGINS_PER_PAGE:
            return Verdict.TURNED_AWAY
        await self._logins.shared(job).lapse(job.login.generation)
        return Verdict.FETCH_AGAIN


def _worth_a_login(job: Job, experience: _Experience) -> bool:
    """With no page to check, logging in again is the test. It is tried ever more rarely in vain."""
    assert job.login is not None
    if job.request.logins >= MOST_BLIND_LOGINS:
        return False
    if job.login.generation == experience.given_up:
        return True
    if experience.refusals_to_pass:
        experience.refusals_to_pass -= 1
        return False
    # The count goes back to 0 as soon as a new login opens a page.
    experience.given_up = job.login.generation
    experience.useless_logins += 1
    experience.refusals_to_pass = max(0, 2 ** (experience.useless_logins - 1) - 2)
    return True


def _is_plain_get(job: Job) -> bool:
    """Only such a page is safe to fetch again as a check."""
    return job.options.method.upper() == "GET" and "method" not in (job.request.payload or {})


async def _is_refusal(
    job: Job, login: Login, status: int, page: Document, redirect: str | None
) -> bool:
    if status in (401, 403):
        return True
    if redirect:
        return _is_login_page(redirect, login)
    is_linked_login_page = not job.request.via and _is_login_page(page.url, login)
    return not is_linked_login_page and await asyncio.to_thread(
        asks_for_password, page.html, login["fields"]
    )


def _is_login_page(url: str, login: Login) -> bool:
    """Sites add to the login page's query, to say where to return to."""
    address, _, query = url.partition("?")
    own_address, _, own_query = parse_seed(login["url"]).partition("?")
    return address == own_address and set(parse_qsl(own_query)) <= set(parse_qsl(query))
