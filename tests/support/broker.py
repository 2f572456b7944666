"""One Kafka broker for a whole test run, however many pytest-xdist workers share it.

The main pytest process owns the broker, since it outlives every worker. It starts it when a worker
first connects to its loopback socket, and answers with the broker's address.
"""

import json
import socket
import socketserver
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

from crawlfleet.local.kafka_server import KafkaServer
from crawlfleet.utils.errors import CrawlfleetError
from tests.support.servers import free_port, unavailable


class BrokerKeeper(socketserver.TCPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.port = self.server_address[1]
        self._answer: dict[str, str] = {}
        self._cleanup = ExitStack()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, request, client_address) -> None:
        if not self._answer:
            directory = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="kafka-"))
            broker = KafkaServer(Path(directory), port=free_port())
            self._cleanup.callback(broker.finish, 0)
            try:
                broker.start()
                self._answer = {"hosts": broker.hosts}
            except CrawlfleetError as error:
                self._answer = {"error": str(error)}
        request.sendall(json.dumps(self._answer).encode())

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        self._cleanup.close()


def ask_for_broker(keeper_port: int) -> str:
    """The broker's `host:port`, once it is serving."""
    with socket.create_connection(("127.0.0.1", keeper_port)) as keeper, keeper.makefile() as reply:
        answer = json.load(reply)
    return answer.get("hosts") or unavailable(answer["error"])
