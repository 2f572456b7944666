"""Main content beside trafilatura: word F1 and CPU on WCXB, and what survives of five manuals.

Run with `make extraction`; docs/performance.md has the method.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import mean

import trafilatura

from benchmarks import manual_structure
from benchmarks.verdicts import Verdicts
from benchmarks.wcxb import read_samples, without_targets, word_f1
from benchmarks.web import MANUALS
from crawlfleet.web.content.extract import extract
from crawlfleet.web.content.model import Source, Wanted
from tests.support.servers import CHECKOUT

Extractor = Callable[[str, str], str]


def ours(*formats: str) -> Extractor:
    def run(html: str, url: str) -> str:
        wanted = Wanted(list(formats))
        return extract(html.encode(), Source("html", url), wanted).record[formats[0]]

    return run


def theirs(**options: object) -> Extractor:
    return lambda html, url: trafilatura.extract(html, url=url, **options) or ""


EXTRACTORS = {"markdown": ours("markdown"), "text": ours("text"), "trafilatura": theirs()}


def score(folder: Path, verdicts: Verdicts, *, held_back: bool) -> None:
    """The extractors take turns on each page, so that all meet the same machine."""
    scores = defaultdict(lambda: defaultdict(list))
    seconds = defaultdict(list)
    for run in EXTRACTORS.values():
        run("<p>This page loads whatever is loaded once.</p>", "http://example.com/")
    for sample in read_samples(folder, held_back=held_back):
        for name, run in EXTRACTORS.items():
            started = time.process_time()
            found = run(sample.html, sample.url)
            seconds[name].append(time.process_time() - started)
            f1 = word_f1(
                without_targets(found) if name == "markdown" else found, sample.main_content
            )
            scores[sample.type][name].append(f1)
            scores["all"][name].append(f1)
    print(f"{'Word F1':16}{'pages':>6}" + "".join(f"{name:>13}" for name in EXTRACTORS))
    for kind in sorted(scores, key=lambda kind: (kind == "all", kind)):
        row = "".join(f"{mean(values):13.3f}" for values in scores[kind].values())
        print(f"{kind:16}{len(scores[kind]['text']):6}{row}")
    print(f"{'CPU ms a page':22}" + "".join(f"{mean(s) * 1000:13.1f}" for s in seconds.values()))
    peer = mean(scores["all"]["trafilatura"])
    for name in ("markdown", "text"):
        f1, cost = mean(scores["all"][name]), sum(seconds[name]) / sum(seconds["trafilatura"])
        verdicts.report(f"F1 of {name}", f"{f1:.3f}, at least 0.85", f1 >= 0.85)
        verdicts.report(
            "  above trafilatura", f"{f1 - peer:+.3f}, at least 0.02", f1 >= peer + 0.02
        )
        verdicts.report("  share of its CPU", f"{cost:.2f}, at most 0.2", cost <= 0.2)


def count_structure(verdicts: Verdicts, step: int) -> None:
    peer = theirs(output_format="markdown", include_formatting=True)
    for package in MANUALS:
        totals = manual_structure.survivors(package, [ours("markdown"), peer], step)
        for what, (total, kept, peer_kept) in totals.items():
            if total:
                shares = f"{kept / total:.1%} of {total:,}; trafilatura {peer_kept / total:.1%}"
                verdicts.report(f"{package}, {what}", shares, kept >= 0.95 * total)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=CHECKOUT.parent / "shared/data/wcxb")
    parser.add_argument("--tuning", action="store_true", help="score the pages that are for tuning")
    parser.add_argument("--quick", action="store_true", help="read fewer pages of the manuals")
    arguments = parser.parse_args()
    verdicts = Verdicts()
    if arguments.data.is_dir():
        score(arguments.data, verdicts, held_back=not arguments.tuning)
    else:
        print(f"F1 and CPU are skipped: WCXB is not in {arguments.data}")
    count_structure(verdicts, 50 if arguments.quick else 5)
    verdicts.exit()


if __name__ == "__main__":
    main()
