"""The links that a crawl has left at its depth limit, kept so that its end can say so."""

from collections import defaultdict

from crawlfleet.frontier import calls
from crawlfleet.frontier.admission import Admission
from crawlfleet.frontier.store import Store

# In each partition. Beyond it the count is only a lower bound, and crawlers stop looking.
MOST_LINKS = 1000
# A URL is kept only as an example, so a longer one is cut.
MOST_CHARACTERS = 300


async def note_too_deep(store: Store, admission: Admission, run: str, urls: list[str]) -> bool:
    """Those that the run has seen are left out. Returns whether Redis has room for more."""
    shares = defaultdict(list)
    for url in urls:
        partition = store.partition_of(admission.domain_of(url))
        example = url if len(url) <= MOST_CHARACTERS else url[:MOST_CHARACTERS] + "..."
        shares[partition].append((admission.fingerprint(url), example))
    for partition, links in shares.items():
        for start in range(0, len(links), MOST_LINKS):
            part = links[start : start + MOST_LINKS]
            reply = await calls.note_too_deep(
                store, partition, run=run, most=MOST_LINKS, links=part
            )
            if reply["full"]:
                return False
    return True
