# mypy: disable-error-code="import-untyped"
"""Mends kafka-python's network layer, through its `kafka_client` option."""

import time
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from crawlfleet.utils.errors import UsageError


class _Manager(KafkaConnectionManager):  # type: ignore[misc]
    """Notes when Kafka last answered, and ends a failed bootstrap with its real cause.

    The library would retry until its deadline, and then report only a timeout.
    """

    def __init__(self, net: Any, **config: Any) -> None:
        super().__init__(net, **config)
        self.heard = time.monotonic()
        self._failures: dict[object, Exception] = {}

    def get_connection(self, node_id: object, *args: Any, **options: Any) -> Any:
        if self.broker_version_data is not None and self.cluster.brokers():
            return super().get_connection(node_id, *args, **options)
        if len(self._failures) >= len(self.cluster.bootstrap_brokers()):
            raise list(self._failures.values())[-1]
        connection = super().get_connection(node_id, *args, **options)
        connection.init_future.add_errback(self._failures.__setitem__, node_id)
        return connection

    def send(self, *args: Any, **options: Any) -> Any:
        return super().send(*args, **options).add_callback(self._hear)

    async def _build_transport(self, *args: Any, **options: Any) -> Any:
        """The library drops bytes that arrive just before a hang-up, as a refused login does."""
        transport = await super()._build_transport(*args, **options)
        receive = transport._sock_recv

        def data_before_error() -> tuple[bytes, Exception | None]:
            data, error = receive()
            return data, None if data else error

        transport._sock_recv = data_before_error
        return transport

    def _hear(self, _response: object) -> None:
        self.heard = time.monotonic()


class Client(KafkaNetClient):  # type: ignore[misc]
    """Connects within the deadline, even to a frozen TLS port, or leaves nothing open."""

    def __init__(self, **config: Any) -> None:
        net = NetworkSelector(**config)
        try:
            manager = _Manager(net, **config)
        except ValueError:
            net.close()
            raise UsageError("KAFKA_HOSTS must be HOST:PORT, several joined by commas") from None
        super().__init__(net=net, manager=manager)
        timeout = config["bootstrap_timeout_ms"]
        bootstrap = manager.bootstrap_async(timeout)
        self.poll(timeout, bootstrap)
        if not bootstrap.succeeded():
            error = bootstrap.exception or errors.KafkaTimeoutError(f"after {timeout / 1000:g} s")
            self.close()
            raise error if isinstance(error, errors.KafkaError) else errors.KafkaError(error)


class ProducerClient(Client):
    """The producer's network client, which sleeps while it waits for a broker."""

    def connection_delay(self, node_id: object) -> float:
        """How many ms the sender may sleep on a busy broker; any reply wakes it sooner.

        The library answers 0, and so spins a core for as long as a request is in flight.
        """
        return 50
