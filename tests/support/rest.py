"""The REST service as a process, and plain HTTP to it."""

import http.client
import json
from contextlib import closing, suppress
from dataclasses import dataclass

from tests.support.processes import wait_for
from tests.support.servers import free_port


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


@dataclass
class Rest:
    port: int
    token: str = ""

    def url(self, path: str) -> str:
        return f"http://127.0.0.1:{self.port}{path}"

    def get(self, path: str, headers=None) -> Reply:
        return self.call("GET", path, None, headers)

    def post(self, path: str, body, headers=None) -> Reply:
        data = json.dumps(body) if isinstance(body, dict) else body
        return self.call("POST", path, data, {"Content-Type": "application/json"} | (headers or {}))

    def call(self, method: str, path: str, body=None, headers=None) -> Reply:
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body, bearer | (headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())

    def ask(self, request: dict) -> dict:
        """The reply, polled for if it is late."""
        data = self.post("/feed", request).json["data"]
        return data if "poll_id" not in data else self.poll(data["poll_id"]).json["data"]

    def poll(self, poll_id: str) -> Reply:
        def answered():
            reply = self.post("/poll", {"poll_id": poll_id})
            return reply.status != 404 and reply

        return wait_for(answered)

    def wait_until_listening(self) -> "Rest":
        def listening():
            with suppress(ConnectionError):
                return self.get("/ui")

        wait_for(listening)
        return self


def start_rest(fleet, **settings) -> Rest:
    rest = Rest(free_port(), settings.get("rest_token", ""))
    fleet.start("rest", rest_port=rest.port, **settings)
    return rest.wait_until_listening()
