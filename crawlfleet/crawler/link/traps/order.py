"""Postpones doubtful links until a crawl has no ordinary ones left."""

from enum import IntEnum

from crawlfleet.crawler.job import LEVEL_STEP, Job

# More than the priorities of a million levels, so that a rank counts before any depth.
RANK_STEP = 10_000_000


class Rank(IntEnum):
    """The order in which a domain's links are fetched."""

    ORDINARY = 0
    PROMISING = 1
    """On a stale page, but nothing is known against its pattern. The deepest go first, so that
    the files under a tree of folders are soon found and speak for the other folders."""
    UNPROMISING = 2
    """Pages of its pattern have been stale, or it is marked `rel=nofollow`."""
    VIEW = 3


def demotion(job: Job, rank: Rank) -> int:
    """How far below its usual priority a link of the job's page goes.

    It is negative for a link that ranks above a postponed page, which so gets its place back.
    """
    depth = job.request.depth
    if 0 <= job.options.maxdepth < LEVEL_STEP:
        # Only within its level: a page that was first reached by a longer path than its shortest
        # would have its links cut off by the depth limit.
        return int(rank is not Rank.ORDINARY)
    page_rank = round(-job.lease.priority / RANK_STEP)
    return _offset(rank, depth + 1) - _offset(page_rank, depth)


def _offset(rank: int, depth: int) -> int:
    return rank * RANK_STEP - (2 * LEVEL_STEP * depth if rank == Rank.PROMISING else 0)
