# mypy: disable-error-code="import-untyped"
"""Opens kafka-python's clients from the settings, and puts their failures into words.

All reliance on that library's network layer is in this module.
"""

import logging
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from crawlfleet.streams.errors import KafkaRefused, KafkaUnavailable
from crawlfleet.utils.errors import UsageError
from crawlfleet.utils.settings import MIB, Settings

# Just under a broker's default `socket.request.max.bytes`, beyond which it hangs up.
MAX_REQUEST_BYTES = 96 * MIB
CONNECT_SECONDS = 5
# Fetches are answered twice a second and heartbeats once, so this much silence is suspect.
SILENT_SECONDS = 3

# The library logs every retry, and at DEBUG the password.
logging.getLogger("kafka").setLevel(logging.CRITICAL + 1)


def open_admin(settings: Settings) -> Any:
    return KafkaAdminClient(kafka_client=_Client, **_config(settings))


def open_producer(settings: Settings, **options: Any) -> Any:
    return KafkaProducer(
        kafka_client=_ProducerClient,
        compression_type="lz4",
        max_request_size=MAX_REQUEST_BYTES,
        delivery_timeout_ms=int(settings.kafka_timeout_seconds * 1000) + 500,
        # A topic that the broker made by itself would be too small for pages.
        allow_auto_create_topics=False,
        metrics_enabled=False,
        **_config(settings),
        **options,
    )


def abort_producer(producer: Any) -> None:
    """Close at once, failing what is unsent; `close` alone gives up if it cannot flush."""
    producer._sender.force_close()
    producer._sender.join(0.5)
    with suppress(errors.KafkaError):
        producer.close(timeout=0)


def open_consumer(settings: Settings, **options: Any) -> Any:
    return KafkaConsumer(
        kafka_client=_Client,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        allow_auto_create_topics=False,
        fetch_max_bytes=8 * MIB,
        metrics_enabled=False,
        **_config(settings),
        **options,
    )


def check_consumer(settings: Settings, consumer: Any) -> None:
    """Raise if Kafka is away, which a consumer's `poll` does not tell from a quiet topic."""
    manager = consumer._manager
    if time.monotonic() - manager.heard > SILENT_SECONDS:
        open_admin(settings).close()
        manager.heard = time.monotonic()


def knows_topic(consumer: Any, topic: str) -> bool:
    """Whether the consumer's latest metadata has the topic. Asks nothing of the broker."""
    return bool(consumer._manager.cluster.partitions_for_topic(topic))


@contextmanager
def explained(settings: Settings) -> Iterator[None]:
    """Turn the library's errors into ours."""
    try:
        yield
    except errors.KafkaError as error:
        raise explain(settings, error) from None


def explain(settings: Settings, error: Exception) -> KafkaUnavailable:
    """The cause and the remedy, with no secret."""
    kafka = f"Kafka at {','.join(settings.kafka_hosts)}"
    cause = str(error).removeprefix("KafkaConnectionError: ")
    if isinstance(error, errors.SaslAuthenticationFailedError):
        return KafkaRefused(
            f"{kafka} refused the login of user {settings.kafka_username!r}; "
            "check KAFKA_USERNAME, KAFKA_PASSWORD and KAFKA_SASL_MECHANISM"
        )
    if isinstance(error, errors.UnsupportedSaslMechanismError | errors.IllegalSaslStateError):
        return KafkaRefused(
            f"{kafka} does not offer SASL {settings.kafka_sasl_mechanism} on this port; "
            "check KAFKA_SASL_MECHANISM and KAFKA_SECURITY_PROTOCOL"
        )
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return KafkaRefused(
            f"the certificate of {kafka} is not trusted ({cause}); set KAFKA_CA_FILE to the "
            "authority that signed it, and name the broker as its certificate does"
        )
    if "ALERT" in cause and ("CERTIFICATE" in cause or "UNKNOWN_CA" in cause):
        return KafkaRefused(
            f"{kafka} wants a client certificate that it trusts ({cause}); "
            "check KAFKA_CERT_FILE and KAFKA_KEY_FILE"
        )
    if isinstance(error, errors.AuthorizationError):
        return KafkaUnavailable(f"{kafka} denies access ({cause}); grant it in the broker's ACLs")
    if isinstance(error, errors.UnsupportedCodecError):
        return KafkaUnavailable(f"{kafka} holds records that need a missing codec ({cause})")
    if "ECONNREFUSED" in cause or "DNS" in cause:
        reason = "the name is unknown" if "DNS" in cause else "connection refused"
        return KafkaUnavailable(
            f"cannot reach {kafka} ({reason}); start it with `crawlfleet up`, or check "
            "CRAWLFLEET_KAFKA_HOSTS and the address that the broker advertises"
        )
    return KafkaUnavailable(
        f"no usable answer from {kafka} ({cause}); check that it is running, and that this port "
        f"speaks {settings.kafka_security_protocol} (KAFKA_SECURITY_PROTOCOL) with these "
        "credentials"
    )


def _config(settings: Settings) -> dict[str, Any]:
    protocol = settings.kafka_security_protocol
    config: dict[str, Any] = {
        "bootstrap_servers": list(settings.kafka_hosts),
        "client_id": "crawlfleet",
        "security_protocol": protocol,
        "request_timeout_ms": int(settings.kafka_timeout_seconds * 1000),
        "bootstrap_timeout_ms": int(min(CONNECT_SECONDS, settings.kafka_timeout_seconds) * 1000),
        "reconnect_backoff_max_ms": 1000,
        "receive_message_max_bytes": 2 * MAX_REQUEST_BYTES,
    }
    if protocol.endswith("SSL"):
        config["ssl_context"] = _tls_context(settings)
    elif settings.kafka_ca_file or settings.kafka_cert_file:
        raise UsageError("Kafka certificates need KAFKA_SECURITY_PROTOCOL set to SSL or SASL_SSL")
    if protocol.startswith("SASL"):
        if not (settings.kafka_username and settings.kafka_password):
            raise UsageError(f"{protocol} needs KAFKA_USERNAME and KAFKA_PASSWORD")
        config["sasl_mechanism"] = settings.kafka_sasl_mechanism
        config["sasl_plain_username"] = settings.kafka_username
        config["sasl_plain_password"] = settings.kafka_password
    elif settings.kafka_username or settings.kafka_password:
        raise UsageError(
            "a Kafka user needs KAFKA_SECURITY_PROTOCOL set to SASL_SSL or SASL_PLAINTEXT"
        )
    return config


def _tls_context(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
    except OSError as error:
        raise UsageError(f"KAFKA_CA_FILE is not a PEM file of certificates: {error}") from None
    if settings.kafka_cert_file:
        try:
            # With no password at all, OpenSSL would prompt for one on the terminal.
            password = settings.kafka_key_password or ""
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file, password)
        except OSError as error:
            raise UsageError(
                f"cannot load the Kafka client certificate ({error}); check that KAFKA_CERT_FILE, "
                "KAFKA_KEY_FILE and KAFKA_KEY_PASSWORD belong together"
            ) from None
    return context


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

    def _hear(self, _response: object) -> None:
        self.heard = time.monotonic()


class _Client(KafkaNetClient):  # type: ignore[misc]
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


class _ProducerClient(_Client):
    def connection_delay(self, node_id: object) -> float:
        """How many ms the sender may sleep on a busy broker; any reply wakes it sooner.

        The library answers 0, and so spins a core for as long as a request is in flight.
        """
        return 50
