"""The frontier against a simple model, with scripts run twice, reclaims and late settles."""

import asyncio
from contextlib import AsyncExitStack

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from crawlfleet.frontier import outbox
from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.crawls import Position
from crawlfleet.frontier.options import Crawl
from crawlfleet.frontier.runs import read_options
from crawlfleet.frontier.store import open_store
from crawlfleet.frontier.upkeep import reclaim
from crawlfleet.plugins.base import Context
from crawlfleet.plugins.info import crawl_info
from crawlfleet.plugins.registry import PLUGINS, validate
from crawlfleet.redis_monitor.review import review_run
from crawlfleet.streams.file_overflow import FileOverflow
from crawlfleet.utils.settings import Settings
from tests.frontier.model import ModelRun
from tests.support.hand_crawler import NO_ROBOTS, UNLIMITED, HandCrawler, count_queued
from tests.support.loop_cluster import IDS

DOMAIN_CAPS = {"job": 0, "job:capped": 3}
CRAWLS = st.sampled_from(list(DOMAIN_CAPS))
URLS = st.lists(
    st.sampled_from([f"http://{name}.test/{n}" for name in "abe" for n in range(4)]),
    min_size=1,
    max_size=4,
)
PICK = st.integers(0, 20)


class Frontier(RuleBasedStateMachine):
    def __init__(self, runner: asyncio.Runner, url: str, directory):
        super().__init__()
        self.call, self.stack = runner.run, AsyncExitStack()
        self.store = self.call(self.stack.enter_async_context(open_store(url)))
        self.context = Context(Settings(**UNLIMITED), self.store)
        self.admission = Admission(self.store, self.context.settings, FileOverflow(directory))
        self.hand = HandCrawler(self.store, self.admission)
        self.runs = {crawlid: ModelRun(crawlid, cap) for crawlid, cap in DOMAIN_CAPS.items()}
        self.records, self.held, self.stale, self.replies = [], [], [], []
        self.twice = False
        once = self.store.run

        async def run(script, *arguments, **fields):
            # Work whose reply is lost comes again only after seconds, too long to wait for here.
            if self.twice and script != "take_work":
                await once(script, *arguments, **fields)
            return await once(script, *arguments, **fields)

        self.store.run = run

    def teardown(self):
        try:
            self.stop_everything()
        finally:
            self.call(self.store.redis.flushall())
            self.call(self.stack.aclose())

    def stop_everything(self):
        for crawlid in self.runs:
            self.stop(crawlid)
        self.reclaim()
        self.monitor()
        assert self.call(count_queued(self.store)) == 0
        for name in ("shared", "turns/*", "places/*"):
            assert self.call(self.store.redis.keys(f"*cf/{name}")) == []

    def send(self, crawlid, **fields):
        self.records.append(IDS | {"crawlid": crawlid} | fields)
        self.apply(len(self.records) - 1)

    def apply(self, offset):
        record, position = self.records[offset], Position("topic/0", offset, 0)
        self.call(validate(record).handle(record, position, self.context, self.admission))

    def act(self, crawlid, action, **reply):
        uuid, run = str(len(self.records)), self.runs[crawlid]
        if not run.opened:
            reply["state"] = "unknown"
        elif action != "stop" and (run.stopped or run.finished):
            reply["state"] = run.info()["state"]
        self.send(crawlid, action=action, uuid=uuid)
        self.replies.append(self.records[-1] | reply)

    @rule()
    def toggle_lost_replies(self):
        self.twice = not self.twice

    @rule(crawlid=CRAWLS, urls=URLS, priority=st.sampled_from([1, 11, 50]))
    def feed(self, crawlid, urls, priority):
        cap = DOMAIN_CAPS[crawlid]
        self.send(crawlid, urls=urls, priority=priority, domain_max_pages=cap, **NO_ROBOTS)
        if self.runs[crawlid].stopped:
            self.runs[crawlid] = ModelRun(crawlid, cap, unfollowed=True)
        run = self.runs[crawlid]
        run.opened, run.finished = True, False
        run.admit(urls, priority, seeds=True)

    @precondition(lambda self: self.records)
    @rule(pick=PICK)
    def redeliver(self, pick):
        self.apply(pick % len(self.records))

    @rule(most=st.integers(1, 6))
    def lease(self, most):
        ready = [r for run in self.runs.values() if not run.paused for r in run.waiting]
        ready.sort(key=lambda request: (-request.priority, request.sequence))
        leases = self.call(self.hand.lease(most))
        assert len(leases) == min(most, len(ready))
        for lease in leases:
            queue = [r for r in ready if f"//{r.domain}/" in lease.request.url]
            # It is its crawl's first, and goes ahead of another's only if its seed was no lower.
            crawl, _ = self.call(read_options(self.store, lease.request.run, lease.request.options))
            request = next(r for r in queue if r.run.crawlid == crawl.crawlid)
            assert request.seed_priority >= queue[0].seed_priority
            assert (lease.request.url, lease.priority) == (request.url, request.priority)
            ready.remove(request)
            request.run.waiting.remove(request)
            request.run.in_flight += 1
            self.held.append((lease, request))

    @precondition(lambda self: self.held or self.stale)
    @rule(pick=PICK, urls=URLS)
    def follow(self, pick, urls):
        known = self.held + self.stale
        lease, request = known[pick % len(known)]
        self.call(self.hand.follow(lease, urls, request.run.domain_cap))
        request.run.admit(urls, request.priority - 10, seeds=False, depth=request.depth + 1)

    @precondition(lambda self: self.held)
    @rule(count=st.integers(1, 6), outcome=st.sampled_from(["crawled", "failed", "again"]))
    def settle(self, count, outcome):
        ending, self.held = self.held[:count], self.held[count:]
        report = {"again": 0} if outcome == "again" else {"counter": outcome}
        self.call(self.hand.settle(*(lease for lease, _ in ending), **report))
        for _, request in ending:
            if outcome == "again":
                request.run.give_back(request)
            else:
                request.run.in_flight -= 1
                request.run.outcomes[outcome] += 1
        self.stale += ending

    @precondition(lambda self: self.stale)
    @rule(pick=PICK, report=st.sampled_from([{"counter": "crawled"}, {"again": 0}]))
    def settle_late(self, pick, report):
        self.call(self.hand.settle(self.stale[pick % len(self.stale)][0], **report))

    @precondition(lambda self: self.held)
    @rule()
    def reclaim(self):
        for partition in self.store.partitions:
            self.call(reclaim(self.store, partition, 600, everything=True))
        for _, request in self.held:
            request.run.give_back(request)
        self.held, self.stale = [], self.stale + self.held

    @precondition(lambda self: len(self.records) > 2)
    @rule(crawlid=CRAWLS)
    def stop(self, crawlid):
        run = self.runs[crawlid]
        self.act(crawlid, "stop", total_purged=len(run.waiting))
        run.stopped, run.waiting = True, []

    @rule(crawlid=CRAWLS)
    def pause_or_resume(self, crawlid):
        run = self.runs[crawlid]
        self.act(crawlid, "resume" if run.paused else "pause")
        run.paused = not run.paused and not (run.opened and run.finished)
        if not run.paused:
            self.monitor()

    @rule()
    def monitor(self):
        """Each action is answered once, and a crawl finishes exactly when it has drained."""
        events = self.call(self.do_monitors_work())
        replies = sorted((e for e in events if "uuid" in e), key=lambda e: int(e["uuid"]))
        assert replies == self.replies
        self.replies = []
        finished = [event for event in events if "uuid" not in event]
        for run in self.runs.values():
            if not (run.finished or run.stopped or run.waiting or run.in_flight):
                run.finished = True
                [event] = [event for event in finished if event["crawlid"] == run.crawlid]
                assert event.items() >= run.totals().items()
                finished.remove(event)
        assert finished == []

    async def do_monitors_work(self):
        events, busy = [], True
        while busy:
            busy = False
            for partition in self.store.partitions:
                work = await outbox.take_work(self.store, partition, jobs=50, reviews=50)
                for job in work.jobs:
                    events.append(await PLUGINS[job.content["plugin"]].respond(job, self.context))
                    await outbox.finish_job(self.store, job)
                for review in work.reviews:
                    again = await review_run(self.context, review.run)
                    await outbox.finish_review(self.store, review, again)
                busy = busy or bool(work.jobs or work.reviews)
        return events

    @invariant()
    def info_matches(self):
        twice, self.twice = self.twice, False
        for crawlid, run in self.runs.items():
            info = self.call(crawl_info(self.context, Crawl("link", "app", crawlid)))
            assert {name: info[name] for name in run.info()} == run.info()
            assert run.domains() == {
                name: (domain["total"], domain["high_priority"], domain["low_priority"])
                for name, domain in info["domains"].items()
            }
        self.twice = twice


def test_the_frontier_behaves_as_its_model(partitions, redis_url, tmp_path):
    with asyncio.Runner() as runner:
        run_state_machine_as_test(
            lambda: Frontier(runner, redis_url, tmp_path),
            settings=settings(max_examples=settings().max_examples // 4, stateful_step_count=40),
        )
