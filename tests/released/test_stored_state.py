"""What commit 5cf14a2 stored is finished by today's code, with nothing lost. See make.py."""

import asyncio
import os
import subprocess
import tarfile
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import redis

from crawlfleet.frontier.requests import QueuedRequest
from crawlfleet.seeds.reader import read_seeds
from crawlfleet.streams.kafka_overflow import KafkaOverflow
from tests.released import stored_sites as sites
from tests.support.archives import read_warc
from tests.support.fleet import CRAWLFLEET, command, json_lines
from tests.support.processes import wait_for

DATA = Path(__file__).with_name("data")


def unpack(name: str, folder: Path) -> None:
    with tarfile.open(DATA / f"{name}.tar.gz") as tar:
        for entry in filter(tarfile.TarInfo.isfile, tar):
            (folder / entry.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / entry.name).write_bytes(tar.extractfile(entry).read())


def resume(name: str, folder: Path, site, *flags: str) -> tuple[list[dict], list[dict]]:
    """The records that the stored crawl had written, and those that the same command adds."""
    unpack(name, folder)
    output = folder / "pages.jsonl"
    before = json_lines(output.read_text())
    flags = ("--rate", "none", "--state", folder / "state", "-o", output, *flags)
    result = command("crawl", site.url(host=site.host), *flags)
    assert result.returncode == 0, result.stderr
    after = json_lines(output.read_text())
    assert after[: len(before)] == before
    return before, after[len(before) :]


def paths(records: list[dict]) -> list[str]:
    return sorted(urlsplit(record["url"]).path for record in records)


def test_a_state_folder_that_was_stopped_in_mid_crawl_is_finished(redis_installed, tmp_path):
    with sites.stopped_site(making=False) as site:
        before, added = resume("stopped", tmp_path, site)

    assert paths(before) == ["/", *sites.PAGES[:4]]
    assert paths(added) == sorted(sites.PAGES[4:])
    assert {request.path for request in site.log} - {"/robots.txt"} == set(sites.PAGES[4:])


def test_the_next_pass_of_a_stored_incremental_crawl_tells_what_changed(redis_installed, tmp_path):
    with sites.incremental_site(making=False) as site:
        _, added = resume("incremental", tmp_path, site, "--incremental")

    found = {urlsplit(page["url"]).path: (page["change"], page["status_code"]) for page in added}
    assert len(added) == len(found)
    assert found == dict.fromkeys(["/", *sites.PAGES], ("unchanged", 304)) | {
        "/page/0": ("changed", 200),
        "/page/1": ("gone", 404),
    }


def test_a_stored_archive_is_read_as_seeds_and_takes_the_next_pass(redis_installed, tmp_path):
    unpack("archived", tmp_path)
    archive = tmp_path / "pages.warc.gz"
    stored, before = archive.read_bytes(), read_warc(archive)
    assert paths([seed._asdict() for seed in read_seeds(str(archive))]) == sorted(
        ["/", *sites.PAGES]
    )
    with sites.incremental_site(making=False) as site:
        flags = ("--rate", "none", "--state", tmp_path / "state", "-o", archive, "--incremental")
        result = command("crawl", site.url(host=site.host), *flags)
    assert result.returncode == 0, result.stderr

    assert archive.read_bytes().startswith(stored)
    layout, *added = read_warc(archive)[len(before) :]
    assert (
        b"crawlfleet-layout: 1" in before[0].payload and b"crawlfleet-layout: 2" in layout.payload
    )

    def captures(records, kind, date):
        return {
            (r.url, r.warc[date], r.warc["WARC-Payload-Digest"]) for r in records if r.kind == kind
        }

    revisits = captures(added, "revisit", "WARC-Refers-To-Date")
    assert len(revisits) == 11 and revisits < captures(before, "response", "WARC-Date")
    assert len(list(read_seeds(str(archive)))) == 13


def test_a_stored_cluster_finishes_every_kind_of_work(redis_server, dns, make_fleet):
    with redis.Redis.from_url(redis_server.url) as client:
        for words in json_lines((DATA / "cluster.jsonl").read_text()):
            client.execute_command(words[0], *(word.encode("latin-1") for word in words[1:]))
    delivered = json_lines((DATA / "delivered.jsonl").read_text())
    dns.default = [sites.CLUSTER_HOST]

    with sites.cluster_site(making=False) as site:
        fleet = make_fleet(redis_url=redis_server.url, lease_seconds=5)
        spider = ["crawler", "--spider", Path(__file__).with_name("shop_spider.py")]
        fleet.processes.append(subprocess.Popen(CRAWLFLEET + spider, env=os.environ | fleet.env))
        asyncio.run(put_into_overflow(fleet.settings, (DATA / "overflow.json").read_bytes()))

        def finish(crawlid: str, pages: int) -> tuple[dict, list[dict]]:
            """The finished event, and the crawl's records from both sides of the upgrade."""

            def records():
                return [r for r in delivered + fleet.pages if r["crawlid"] == crawlid]

            event = wait_for(lambda: fleet.of_action("finished", crawlid=crawlid), 120)[0]
            wait_for(lambda: len(records()) >= pages)
            return event, records()

        event, pages = finish("queued", 13)
        assert paths(pages) == sorted(["/", *sites.PAGES]) and event["total_crawled"] == 13
        assert pages[-1]["attrs"] == {"kept": True}

        event, pages = finish("stale", 1 + 2 * sites.LISTINGS)
        assert len(set(paths(pages))) == len(pages) == event["total_crawled"] == 221

        _, (page,) = finish("redirect", 1)
        assert (page["status_code"], page["url"]) == (200, site.url("/end", "redirect.test"))
        assert page["requested_url"] == site.url("/start", "redirect.test")

        _, (record,) = finish("shop", 1)
        assert record["item"] == {
            "echo": "POST year=2026",
            "since": "datetime.date(2026, 1, 2)",
            "shelf": "('a', 1)",
        }

        assert paths(finish("overflow", 3)[1]) == sites.PAGES[:3]
        assert finish("retry", 1)[1][0]["status_code"] == 500
        assert finish("crashed", 0)[0]["total_failed"] == 1
        (failure,) = fleet.of_action("failed")
        assert (failure["crawlid"], failure["error"]["kind"]) == ("crashed", "crashed_worker")

        revisit = wait_for(lambda: [p for p in fleet.pages if p["crawlid"] == "recrawl"])[0]
        assert (revisit["change"], revisit["status_code"]) == ("unchanged", 304)
        assert revisit["result_id"] not in {record["result_id"] for record in delivered}

        hits = Counter(request.host for request in site.log if request.path != "/robots.txt")
        # One of the three attempts was made before the upgrade.
        assert (hits["retry.test"], hits["banned.test"], hits["crashed.test"]) == (2, 0, 0)

        paused = fleet.ask(crawlid="paused")
        assert (paused["state"], paused["total_pending"]) == ("paused", 3)
        assert paused["domains"]["queued.test"]["rate"] == "500/1"
        fleet.ask("resume", crawlid="paused")
        assert paths(finish("paused", 3)[1]) == sites.PAGES[:3]

        fleet.ask("blacklist-remove", domain="banned.test")
        assert paths(finish("banned", 2)[1]) == sites.PAGES[:2]


async def put_into_overflow(settings, batch: bytes) -> None:
    async with KafkaOverflow(settings) as overflow:
        await overflow.put(batch)


def test_a_stored_request_is_written_back_as_it_was_stored():
    commands = json_lines((DATA / "cluster.jsonl").read_text())
    members = [words[3] for words in commands if words[1].endswith(":queue")]
    requests = [QueuedRequest.decode(member) for member in members]

    assert sum(bool(request.stale_template) for request in requests) > 50
    # The eleventh character says whether the request has been leased, which `encode` decides anew.
    assert [request.encode()[11:] for request in requests] == [member[11:] for member in members]
