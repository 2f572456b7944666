"""Fetches a job's request, and decides whose fault a failure is before it spends an attempt."""

import math
import time
from collections import defaultdict
from collections.abc import Container
from functools import partial
from typing import NoReturn

from crawlfleet.crawler.fetch.fetcher import Fetcher, NotSent
from crawlfleet.crawler.fetch.pace import pace_after, rest_after
from crawlfleet.crawler.fetch.transport import FetchRequest, Transport
from crawlfleet.crawler.job import Job
from crawlfleet.crawler.leases import LeaseManager
from crawlfleet.crawler.outages.attempts import Attempt
from crawlfleet.crawler.outages.checks import Checks
from crawlfleet.crawler.outages.evidence import Route
from crawlfleet.crawler.outages.news import news_of_new_origin, origin_outage, trouble_in
from crawlfleet.crawler.outages.served import is_good_page, refuse_first_broken_body
from crawlfleet.crawler.outages.sites import Sites
from crawlfleet.crawler.outages.stepping_back import SteppingBack
from crawlfleet.crawler.outages.suspects import CAUSED_OUTAGES
from crawlfleet.frontier.leases import Mode
from crawlfleet.frontier.reports import ErrorInfo, FetchReport
from crawlfleet.net.client import Reply
from crawlfleet.net.errors import FetchError, OwnFault
from crawlfleet.net.proxies import ProxyPool
from crawlfleet.utils.recent import Recent
from crawlfleet.utils.settings import Settings

# After this many failures in a row, even a first attempt is checked. The frontier counts those of
# an origin, and the crawler those of each route.
IN_A_ROW = 3
# A site that asks for a rest of this many milliseconds has said by itself that it is down.
DECLARED_OUTAGE = 30_000
# A check that comes late, or soon after an outage was seen elsewhere, may just have missed one.
# The request then gets one more try.
LATE_CHECK_SECONDS, AFTER_OUTAGE_SECONDS = 3, 15
_SAFE_METHODS = ("GET", "HEAD")
# A request that is not to be the trial leaves that to others for at most this many seconds.
_LONGEST_ASIDE = 30


class OutageJudge:
    """Lets a failure count only if something else works. Otherwise it raises NotSent.

    A failure that is neither a request's last nor one of a series is let through unchecked, and
    its attempt is given back if the site is found to be down later.
    """

    def __init__(
        self,
        settings: Settings,
        fetcher: Fetcher,
        leases: LeaseManager,
        proxies: ProxyPool,
        checks: Checks,
        stepping_back: SteppingBack,
    ) -> None:
        self._settings = settings
        self._fetcher = fetcher
        self._leases = leases
        self._proxies = proxies
        self._checks = checks
        self._stepping_back = stepping_back
        self._sites = Sites()
        self._tried_once_more: Recent[tuple[str, str], bool] = Recent(1000)
        self._outage_seen_at = -math.inf
        self._routes: defaultdict[str, Route] = defaultdict(Route)

    async def fetch(
        self,
        job: Job,
        request: FetchRequest,
        transport: Transport | None = None,
        *,
        is_last: bool,
        retried_statuses: Container[int] = (),
    ) -> Reply:
        """Spend the job's permit. `is_last` says that no failure would be tried again."""
        attempt = self._begin(job, request, own_route=not transport, is_last=is_last)
        suspects = attempt.site.suspects
        if suspects.gives_up(request.url):
            message = f"the site went down each of the {CAUSED_OUTAGES} times it was asked for it"
            raise FetchError("unavailable", message, retry=False)
        if job.lease.origin.down and (
            request.method not in _SAFE_METHODS or suspects.yields_to_check(request.url)
        ):
            await self._check_in_its_place(attempt)
        permit, report = job.lease.permit, partial(self._report, attempt)
        try:
            reply = await self._fetcher.fetch(permit, attempt.request, transport, report=report)
        except FetchError as error:
            await self._judge(attempt, error)
            raise
        if trouble_in(reply):
            attempt.is_last |= reply.status not in retried_statuses
            await self._judge(attempt, reply)
            return reply
        self._checks.note_answer(attempt, attempt.sent_at)
        self._stepping_back.note_answer(attempt.request.proxy)
        if job.lease.mode is Mode.PAGE:
            attempt.site.failing = ()
            suspects.note_answer(request.url)
            if is_good_page(attempt, reply):
                attempt.site.note_good_page(job, request)
            refuse_first_broken_body(attempt, reply)
        return reply

    async def judge_beside(self, job: Job, error: FetchError) -> None:
        """Judge the last failure of a request that a job made beside its own, such as to log in."""
        request = FetchRequest("", {}, 0, ip=job.request.ip, verify_tls=job.options.verify_tls)
        await self._judge(self._begin(job, request, own_route=True, is_last=True), error)

    def _begin(self, job: Job, request: FetchRequest, *, own_route: bool, is_last: bool) -> Attempt:
        route = None
        if own_route and not request.proxy:
            if proxy := self._proxies.next():
                request = request._replace(proxy=proxy)
            route = self._routes[proxy]
        site = self._sites.of(job.request.url)
        evidence = self._sites.evidence(site, request.proxy)
        return Attempt(job, request, site, evidence, route, is_last)

    def _report(self, attempt: Attempt, result: Reply | FetchError) -> FetchReport:
        """What the frontier is told at once, before any failure is judged."""
        if _own_fault(attempt, result):
            return {}
        likely_ours = isinstance(result, FetchError) and self._stepping_back.active
        report = {} if likely_ours else pace_after(result)
        if attempt.job.lease.mode is Mode.ROBOTS:
            return report
        if trouble_in(result) and (good_url := attempt.site.good_url(attempt.job)):
            return {**report, "good_url": good_url}
        if not attempt.site.good_page and is_good_page(attempt, result):
            report["good_page"] = True
        return {**report, **news_of_new_origin(result, self._settings)}

    async def _judge(self, attempt: Attempt, result: Reply | FetchError) -> None:
        """Returns if the failure is to count."""
        if trouble := trouble_in(result):
            if not attempt.job.lease.permit.deadline:
                # The lease is over, as when the crawler stops and closes its connections.
                raise NotSent
            if kind := _own_fault(attempt, result):
                await self._blame_crawler(attempt, trouble, kind)
            url, suspects = attempt.request.url, attempt.site.suspects
            attempt.site.note_failure(url)
            if attempt.job.lease.mode is Mode.PAGE:
                suspects.note_failure(url)
            if attempt.route:
                attempt.route.failures_in_a_row += 1
            good_url = attempt.site.good_url(attempt.job)
            rest = rest_after(result).get("retry_after", 0)
            if good_url and rest >= DECLARED_OUTAGE and suspects.believes_declaration(url):
                self._blame_site(attempt, trouble, good_url, rest)
            if not self._needs_check(attempt, result):
                return
            failed_at = time.monotonic()
            if good_url:
                await self._judge_known_site(attempt, result, trouble, good_url)
            elif attempt.route and (isinstance(result, FetchError) or attempt.request.proxy):
                await self._judge_new_site(attempt, attempt.route, trouble)
            failure = url, trouble["message"]
            if attempt.is_last and self._gets_one_more_try(
                failure, failed_at, known=bool(good_url)
            ):
                raise NotSent
        self._stepping_back.resume()

    def _gets_one_more_try(
        self, failure: tuple[str, str], failed_at: float, *, known: bool
    ) -> bool:
        """Once for each URL and way of failing. `known` says that its site has answered before."""
        is_late = time.monotonic() - failed_at > LATE_CHECK_SECONDS
        follows_outage = known and failed_at - self._outage_seen_at < AFTER_OUTAGE_SECONDS
        if (is_late or follows_outage) and not self._tried_once_more.get(failure):
            return self._tried_once_more.put(failure, True)
        return False

    def _needs_check(self, attempt: Attempt, result: Reply | FetchError) -> bool:
        never_retried = attempt.is_last and not attempt.job.request.attempts
        if never_retried and attempt.request.method not in _SAFE_METHODS:
            # Whoever has switched retries off does not want a POST to arrive twice.
            return isinstance(result, FetchError) and result.refused
        return (
            attempt.is_last
            or attempt.job.lease.origin.fails >= IN_A_ROW
            or attempt.evidence.last_check_failed
            or (attempt.route is not None and attempt.route.failures_in_a_row >= IN_A_ROW)
            or self._stepping_back.active
        )

    async def _judge_known_site(
        self, attempt: Attempt, result: Reply | FetchError, trouble: ErrorInfo, good_url: str
    ) -> None:
        lease, evidence, route = attempt.job.lease, attempt.evidence, attempt.route
        # The site has failed here before, and yet the frontier has had an answer from it since.
        answers_others = evidence.last_check_failed and not lease.origin.fails
        doubted = lease.origin.down or evidence.last_check_failed or self._stepping_back.active
        if not await self._checks.site_fails(attempt, good_url):
            if evidence.answered_at >= attempt.sent_at and lease.mode is Mode.PAGE:
                self._leases.report_checked(lease.permit, {"answered": True})
                if doubted:
                    # The outage has ended between the failure and the check.
                    self._stepping_back.note_answer(attempt.request.proxy)
                    raise NotSent
            return
        if route and (other := self._proxies.working_besides(attempt.request.proxy)):
            second = await self._checks.ask_site(attempt, good_url, other)
            if isinstance(second, Reply) and not trouble_in(second):
                await self._blame_crawler(attempt, trouble)
        elif route and answers_others and isinstance(result, FetchError):
            if route.answered_at > attempt.sent_at:
                # Only this site turns this crawler away, so it goes on with the other sites.
                raise NotSent(self._checks.answer_seconds)
            await self._blame_crawler(attempt, trouble)
        self._blame_site(attempt, trouble, good_url)

    async def _judge_new_site(self, attempt: Attempt, route: Route, trouble: ErrorInfo) -> None:
        doubted = self._stepping_back.active
        if await self._checks.network_fails(attempt, route, doubted=doubted):
            await self._blame_crawler(attempt, trouble)
        elif doubted and route.answered_at >= attempt.sent_at:
            # Our own fault has ended between the failure and the check.
            self._stepping_back.note_answer(attempt.request.proxy)
            raise NotSent

    async def _check_in_its_place(self, attempt: Attempt) -> NoReturn:
        """The trial for a request that may change something, or may have caused the outage."""
        permit, origin = attempt.job.lease.permit, attempt.job.lease.origin
        good_url = attempt.site.good_url(attempt.job) or origin.good_url
        self._leases.report_fetched(permit, {})
        result = await self._checks.ask_site(attempt, good_url, attempt.request.proxy)
        if result and (trouble := trouble_in(result)):
            aside = min(time.time() - origin.outage / 1000, _LONGEST_ASIDE)
            rest = rest_after(result).get("retry_after", 0)
            self._blame_site(attempt, trouble, good_url, rest, aside=max(aside, 0))
        if result:
            attempt.site.suspects.note_answer()
        self._leases.report_checked(permit, {"answered": True})
        raise NotSent

    async def _blame_crawler(
        self, attempt: Attempt, trouble: ErrorInfo, kind: OwnFault | None = None
    ) -> None:
        """Raises NotSent, unless the crawler has waited long enough."""
        self._outage_seen_at = time.monotonic()
        cause = trouble["message"] + ("" if kind else ", and what is known to work fails here too")
        proxy = attempt.request.proxy if attempt.route else ""
        if await self._stepping_back.take_blame(attempt.job, proxy, cause, kind):
            raise NotSent

    def _blame_site(
        self, attempt: Attempt, trouble: ErrorInfo, good_url: str, rest: int = 0, aside: float = 0
    ) -> NoReturn:
        """Pause the site for at least `rest` milliseconds, and the request for `aside` seconds."""
        self._outage_seen_at = time.monotonic()
        attempt.site.suspects.note_outage(declared=rest >= DECLARED_OUTAGE)
        news = origin_outage(trouble, good_url, self._settings)
        self._leases.report_checked(attempt.job.lease.permit, news | {"retry_after": rest})
        raise NotSent(aside)


def _own_fault(attempt: Attempt, result: Reply | FetchError) -> OwnFault | None:
    kind = result.own_fault if isinstance(result, FetchError) else None
    return kind if attempt.route or kind in (OwnFault.MACHINE, OwnFault.RESOLVER) else None
