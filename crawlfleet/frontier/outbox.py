"""The Redis monitor's work: jobs to answer and runs to review, each offered until it is done."""

from dataclasses import dataclass

from crawlfleet.frontier import calls
from crawlfleet.frontier.store import Store
from crawlfleet.utils import jsonio
from crawlfleet.utils.jsonio import Record

# Work that is not done this long after a monitor took it is offered again, in case that one died.
CLAIM_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Job:
    """A question to answer or an event to announce."""

    partition: int
    id: str
    content: Record
    ended_run: str | None
    """The run that this job's request ended."""
    crawl_state: str | None = None
    """For a stop, pause or resume that met no crawl under way: `unknown`, or how it had ended."""


@dataclass(frozen=True, slots=True)
class Review:
    """A monitor's claim to check whether a run has finished, has expired or can be deleted."""

    partition: int
    run: str
    claim: str


@dataclass(frozen=True, slots=True)
class Work:
    """What one partition has given a Redis monitor to do."""

    jobs: list[Job]
    reviews: list[Review]
    wait: float
    """Seconds until the next review is due."""


async def post_job(store: Store, name: str, content: Record) -> None:
    """Jobs of one name go to one partition, and so are taken in order."""
    await calls.post_job(store, store.partition_of(name), job=jsonio.encode(content).decode())


async def take_work(store: Store, partition: int, *, jobs: int, reviews: int) -> Work:
    claim_ms = CLAIM_SECONDS * 1000
    reply = await calls.take_work(store, partition, jobs=jobs, reviews=reviews, claim_ms=claim_ms)
    return Work(
        [
            Job(
                partition,
                j["id"],
                jsonio.decode(j["job"]),
                j["run"] or None,
                j.get("state") or None,
            )
            for j in reply["jobs"]
        ],
        [Review(partition, run, reply["claim"]) for run in reply["runs"]],
        reply["wait"] / 1000,
    )


async def renew_jobs(store: Store, partition: int, ids: list[str]) -> None:
    """Keep them from being offered again for another CLAIM_SECONDS."""
    await calls.renew_jobs(store, partition, jobs=ids)


async def finish_job(store: Store, job: Job) -> None:
    await calls.finish_work(store, job.partition, job=job.id)


async def finish_review(store: Store, review: Review, again: float | None) -> None:
    """`again` is when the run next needs a review, on Redis's clock."""
    await calls.finish_work(
        store, review.partition, run=review.run, claim=review.claim, again=again
    )
