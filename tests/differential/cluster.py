"""Runs a project of the differential suite in a cluster."""

import json
import subprocess

from tests.differential.harness import witnessed
from tests.support.fleet import CRAWLFLEET
from tests.support.processes import wait_for

CRAWLER = [*CRAWLFLEET, "crawler", "--spider", "case"]


class Cluster:
    """A fleet whose crawlers run one project, all in the same folder."""

    def __init__(self, fleet, both, project):
        self.fleet, self.folder = fleet, both.write(project)
        self._env = both.environment(project, self.folder) | fleet.env

    def add_crawler(self, command=CRAWLER):
        log = self.fleet.directory / f"{len(self.fleet.processes)}-crawler.log"
        with log.open("wb") as file:
            process = subprocess.Popen(command, cwd=self.folder, env=self._env, stderr=file)
        self.fleet.processes.append(process)
        return process

    def start(self, crawlid, **fields):
        ids = {"appid": "app", "crawlid": crawlid, "spiderid": "case"}
        self.fleet.send(ids | {"start": True} | fields)

    def event(self, crawlid, action="finished"):
        return wait_for(lambda: self.fleet.of_action(action, crawlid=crawlid))[0]

    def feeds(self, crawlid=""):
        paths = (self.folder / "out").glob(f"items-{crawlid}*.json")
        return [json.loads(path.read_text()) for path in paths]

    @property
    def reasons(self):
        return [event["reason"] for event in witnessed(self.folder) if "reason" in event]
