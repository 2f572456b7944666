"""Takes a crawler, or one of its proxies, out of the work while its own network fails."""

import asyncio
import logging
import math
import time
from dataclasses import dataclass, field, replace

from crawlfleet.crawler.job import Job
from crawlfleet.crawler.leases import LeaseManager
from crawlfleet.frontier.latest import read_latest
from crawlfleet.frontier.nodes import Awaited, Heartbeat, live_nodes
from crawlfleet.frontier.store import Store
from crawlfleet.net.errors import OwnFault
from crawlfleet.net.proxies import ProxyPool, parse_proxy
from crawlfleet.utils.settings import Settings
from crawlfleet.web.urls import host_of

logger = logging.getLogger(__name__)

LONGEST_PAUSE = 5.0
# A fault that was last met this long ago is not the same one any more.
FORGET_SECONDS = 300.0
# Hosts whose addresses are cached answer while the resolver fails, so the log waits this long to
# say that a fault is over.
SETTLE_SECONDS = 3.0
# The cluster is asked about its other crawlers at most this often.
ASK_SECONDS = 1.0
# With nothing known to have worked, it takes this many failing hosts to make waiting worthwhile.
SEVERAL_HOSTS = 3
_CERTAIN = (OwnFault.MACHINE, OwnFault.PROXY_DOWN)


@dataclass(slots=True)
class _Fault:
    """Trouble of the crawler's own, from its first sign until a site answers again."""

    began: float
    last_met: float
    hosts: set[str] = field(default_factory=set)
    asked_at: float = -math.inf
    others_are_well: bool = False


class SteppingBack:
    """While it is stepped back, the crawler leases one request now and then, as a trial."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        leases: LeaseManager,
        heartbeat: Heartbeat,
        proxies: ProxyPool,
    ) -> None:
        self._settings = settings
        self._store = store
        self._leases = leases
        self._heartbeat = heartbeat
        self._proxies = proxies
        self._fault: _Fault | None = None
        self._next_trial: asyncio.TimerHandle | None = None
        self._has_worked = False
        self._logged = False

    @property
    def active(self) -> bool:
        return self._next_trial is not None

    def note_answer(self, proxy: str) -> None:
        self._has_worked = True
        if proxy and self._proxies.is_down(proxy):
            self._proxies.mark_up(proxy)
            if not self._fault:
                logger.warning("the proxy %s works again", parse_proxy(proxy).name)
        if self._fault:
            self._fault = None
            self.resume()
            asyncio.get_running_loop().call_later(SETTLE_SECONDS, self._log_recovery)

    def resume(self) -> None:
        """Lease freely again. A fault that then shows itself again is still the same one."""
        if self._next_trial:
            self._next_trial.cancel()
            self._next_trial = None
            self._leases.allow(math.inf)
            self._heartbeat.change(replace(self._heartbeat.node, awaits=None))

    async def take_blame(self, job: Job, proxy: str, cause: str, kind: OwnFault | None) -> bool:
        """Step back. False if there has been enough waiting, so that the failure is to count."""
        if proxy and kind not in (OwnFault.MACHINE, OwnFault.RESOLVER):
            was_down = self._proxies.is_down(proxy)
            self._proxies.mark_down(proxy)
            if self._proxies.working_besides(proxy):
                if not was_down:
                    name = parse_proxy(proxy).name
                    logger.warning("leaving out the proxy %s until it works: %s", name, cause)
                return True
        now = time.time()
        if not self._fault or now - self._fault.last_met > FORGET_SECONDS:
            self._fault = _Fault(now, now)
        fault, fault.last_met = self._fault, now
        if len(fault.hosts) < SEVERAL_HOSTS:
            fault.hosts.add(host_of(job.request.url))
        await self._ask_cluster(fault)
        if fault is not self._fault:
            return True
        until = fault.began + self._patience(fault, kind, job)
        if now >= until:
            self.resume()
            return False
        self._step_back(fault, cause, until)
        return True

    def _patience(self, fault: _Fault, kind: OwnFault | None, job: Job) -> float:
        """A fault that is only inferred, or that may be a wrong setting, has a bounded wait."""
        if fault.others_are_well:
            return math.inf
        if self._has_worked or job.request.referer:
            return math.inf if kind in _CERTAIN else self._settings.outage_seconds
        worth_it = kind in _CERTAIN or len(fault.hosts) >= SEVERAL_HOSTS
        return self._settings.give_up_seconds if worth_it else 0

    async def _ask_cluster(self, fault: _Fault) -> None:
        if time.monotonic() - fault.asked_at < ASK_SECONDS:
            return
        own = self._heartbeat.node
        fault.others_are_well = any(
            node.spiderid == own.spiderid and node.id != own.id and not node.awaits
            for node in await live_nodes(self._store)
        )
        self._has_worked = self._has_worked or bool((await read_latest(self._store)).pages)
        fault.asked_at = time.monotonic()

    def _step_back(self, fault: _Fault, cause: str, until: float) -> None:
        node = self._heartbeat.node
        awaits = Awaited(
            kind="crawler",
            name=f"{node.host} (process {node.pid})",
            cause=cause,
            since=int(fault.began),
            until=None if until == math.inf else int(until),
        )
        self._heartbeat.change(replace(node, awaits=awaits))
        if self._next_trial:
            return
        self._pause(fault, allowed=0)
        if not self._logged:
            self._logged = True
            logger.warning("this crawler steps back until its network works: %s", cause)

    def _log_recovery(self) -> None:
        if self._logged and not self._fault:
            self._logged = False
            logger.warning("this crawler's network works again")

    def _pause(self, fault: _Fault, allowed: int = 1) -> None:
        self._leases.allow(allowed)
        seconds = max(self._settings.retry_seconds, (time.time() - fault.began) / 4)
        loop = asyncio.get_running_loop()
        self._next_trial = loop.call_later(min(seconds, LONGEST_PAUSE), self._pause, fault)
