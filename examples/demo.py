"""Serves demo_site/ on loopback and crawls it.

python examples/demo.py crawl [FLAG...]   with `crawlfleet crawl`, into pages.jsonl
python examples/demo.py cluster           through Kafka and Redis, with `up`, `feed` and `dump`
"""

import json
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CRAWLFLEET = [sys.executable, "-m", "crawlfleet"]
RATE = "20/1"  # The site is our own, so it can take more than the default.


class Site(SimpleHTTPRequestHandler):
    def __init__(self, *args):
        super().__init__(*args, directory=Path(__file__).with_name("demo_site"))

    def log_message(self, *args):
        pass


def announce(*arguments: str) -> list[str]:
    print(f"\n$ crawlfleet {shlex.join(arguments)}", flush=True)
    return [*CRAWLFLEET, *arguments]


def crawl(url: str, flags: list[str]) -> None:
    subprocess.run(announce("crawl", url, "--rate", RATE, "-o", "pages.jsonl", *flags), check=True)


def cluster(url: str) -> None:
    # Free ports and a directory of its own keep the demo clear of any cluster that you run.
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
    kafka_port, redis_port, rest_port = (listener.getsockname()[1] for listener in listeners)
    for listener in listeners:
        listener.close()
    os.environ.update(
        CRAWLFLEET_KAFKA_HOSTS=f"127.0.0.1:{kafka_port}",
        CRAWLFLEET_REDIS_URL=f"redis://127.0.0.1:{redis_port}/0",
        CRAWLFLEET_REST_PORT=str(rest_port),
        CRAWLFLEET_TOPIC_PREFIX="demo",
        CRAWLFLEET_ALLOW_NETWORKS="127.0.0.1/32",
        CRAWLFLEET_RATE=RATE,
        CRAWLFLEET_LOG_LEVEL="WARNING",
    )
    with tempfile.TemporaryDirectory() as directory:
        ports = [f"--kafka-port={kafka_port}", f"--redis-port={redis_port}"]
        command = announce("up", "--crawlers=2", f"--dir={directory}", *ports)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as up:
            try:
                ready = up.stdout.readline()
                if not ready:
                    sys.exit(up.wait())
                print(ready, end="")
                use_cluster(url)
            finally:
                up.terminate()
                up.wait()


def use_cluster(url: str) -> None:
    ids = {"appid": "myapp", "crawlid": "birds", "spiderid": "link"}
    seed = {"url": url, **ids, "maxdepth": 3}
    subprocess.run(announce("feed", json.dumps(seed), "--wait"), check=True)

    dump = announce("dump", "-t", "demo.crawled_firehose", "--from-beginning", "--timeout", "2")
    for line in subprocess.check_output(dump).splitlines():
        page = json.loads(line)
        print(page["status_code"], page["url"], f"{page['title']!r}, {len(page['links'])} links")

    info = {"action": "info", **ids, "uuid": "question-1"}
    subprocess.run(announce("feed", json.dumps(info), "--wait"), check=True)


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Site)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/"
    try:
        match sys.argv[1:]:
            case ["crawl", *flags]:
                crawl(url, flags)
            case ["cluster"]:
                cluster(url)
            case _:
                sys.exit(__doc__)
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
