"""Crawls under random faults, and checks the guarantees against a ledger: `make chaos`."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from crawlfleet.local.kafka_server import KafkaServer
from tests.chaos.run import run_seed
from tests.support.servers import free_port

SHOWN_PROBLEMS = 10
LEAST_PAGES = 2000


def seeds(text: str) -> list[int]:
    spans = [[int(end) for end in span.split("-", 1)] for span in text.split(",")]
    found = [seed for span in spans for seed in range(span[0], span[-1] + 1)]
    if not found:
        raise ValueError(text)
    return found


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seeds", type=seeds, default=[1], help="such as 7, 1-20 or 3,5")
    parser.add_argument("--pages", type=int, default=20_000, help=f"at least {LEAST_PAGES}")
    arguments = parser.parse_args()
    if arguments.pages < LEAST_PAGES:
        parser.error(f"--pages must be at least {LEAST_PAGES}, to leave room for every fault")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    root, failed = Path(tempfile.mkdtemp(prefix="crawlfleet-chaos-")), []
    broker = KafkaServer(root / "kafka", port=free_port())
    try:
        broker.start()
        for seed in arguments.seeds:
            directory, began = Path(tempfile.mkdtemp(prefix=f"seed-{seed}-", dir=root)), time.time()
            try:
                problems, figures = run_seed(seed, arguments.pages, broker, directory)
            except Exception:
                problems, figures = [traceback.format_exc()], "the run itself broke down"
                broker.start()
            verdict = f"FAILED, logs in {directory}" if problems else "ok"
            print(f"seed {seed}: {verdict}: {figures}, {time.time() - began:.0f} s", flush=True)
            for problem in problems[:SHOWN_PROBLEMS]:
                print(f"  {problem}", flush=True)
            if problems:
                failed.append(seed)
                (directory / "problems.txt").write_text("\n".join(problems))
            else:
                shutil.rmtree(directory)
    finally:
        broker.finish(0)
        shutil.rmtree(broker.directory / "data", ignore_errors=True)
        if not any(root.glob("seed-*")):
            shutil.rmtree(root)
    print(f"{len(arguments.seeds) - len(failed)} of {len(arguments.seeds)} seeds passed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
