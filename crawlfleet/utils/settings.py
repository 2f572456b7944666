"""Every setting, with its type, default and meaning."""

import re
from ipaddress import IPv4Network, IPv6Network
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, FilePath

from crawlfleet.utils.rates import format_rate, parse_rate

MIB = 1024 * 1024
REDIS_SCHEMES = (
    "redis",
    "rediss",
    "unix",
    "redis+cluster",
    "rediss+cluster",
    "redis+sentinel",
    "rediss+sentinel",
)


def _split(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


def _redis_url(url: str) -> str:
    if url.partition("://")[0] not in REDIS_SCHEMES:
        raise ValueError("must start with one of " + ", ".join(f"{s}://" for s in REDIS_SCHEMES))
    return url


def _topic_prefix(prefix: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,100}", prefix):
        raise ValueError("must be 1 to 100 letters, digits, dots, dashes or underscores")
    return prefix


def _domains(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name.lower().strip("*.").encode("idna").decode() for name in names)


Commas = BeforeValidator(_split)
Upper = BeforeValidator(lambda value: str(value).upper())
Names = Annotated[tuple[str, ...], Commas]
Rate = Annotated[str, AfterValidator(lambda spec: format_rate(parse_rate(spec)))]
Seconds = Annotated[float, Field(gt=0, le=1e9)]
Count = Annotated[int, Field(ge=1)]


class Settings(BaseModel):
    """Built by `load_settings`; docs/settings.md lists the same fields."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    # Kafka
    kafka_hosts: Annotated[Names, Field(min_length=1)] = ("localhost:9092",)
    """Bootstrap brokers, as `host:port`."""
    topic_prefix: Annotated[str, AfterValidator(_topic_prefix)] = "demo"
    """What every topic's name starts with."""
    appid_topics: bool = False
    """Also publish to `<prefix>.crawled_<appid>` and `<prefix>.outbound_<appid>`."""
    outbound_results: Literal["summary", "full", "off"] = "summary"
    """What each page puts on the outbound topic."""
    kafka_max_record_bytes: Annotated[int, Field(ge=4096, le=64 * MIB)] = 32 * MIB
    """A larger page or event is cut to fit, and marked `truncated`."""
    kafka_incoming_partitions: Count = 8
    """Partitions of a new incoming topic: the most Kafka monitors that can share the work."""
    kafka_result_partitions: Count = 1
    """Partitions of a new crawled or outbound topic; with several, only each crawl is in order."""
    kafka_replication: Count | None = None
    """Replicas of a new topic; the broker's default if unset."""
    kafka_timeout_seconds: Annotated[float, Field(ge=1, le=300)] = 10
    """How long Kafka may take over one request before it counts as away."""
    kafka_security_protocol: Annotated[
        Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"], Upper
    ] = "PLAINTEXT"
    """What the brokers' listener speaks."""
    kafka_sasl_mechanism: Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], Upper] = (
        "PLAIN"
    )
    """How to log in under `SASL_PLAINTEXT` and `SASL_SSL`."""
    kafka_username: str | None = None
    """The SASL user."""
    kafka_password: Annotated[str | None, Field(repr=False)] = None
    """The SASL password."""
    kafka_ca_file: FilePath | None = None
    """PEM file of the authorities that sign the brokers' certificates; the system's if unset."""
    kafka_cert_file: FilePath | None = None
    """PEM file of the client certificate, for brokers that ask for one."""
    kafka_key_file: FilePath | None = None
    """PEM file of that certificate's key, unless the certificate's file holds it."""
    kafka_key_password: Annotated[str | None, Field(repr=False)] = None
    """The password of an encrypted key."""

    # Redis
    redis_url: Annotated[str, AfterValidator(_redis_url), Field(repr=False)] = (
        "redis://localhost:6379/0"
    )
    """Where Redis is: one server, a Redis Cluster or Sentinels."""
    lease_seconds: Annotated[Seconds, Field(ge=1)] = 30
    """How soon a dead crawler's requests are handed out again."""
    max_queued: Count = 10_000_000
    """Requests held in Redis; more wait in Kafka."""
    retention_seconds: Seconds = 86400
    """How long an ended crawl's counters and duplicate filter are kept."""
    remember_seconds: Seconds = 90 * 86400
    """How long incremental crawls remember a domain's pages after the last visit."""

    # Politeness
    rate: Rate = "1/1"
    """Hits per domain over the whole cluster: `HITS/SECONDS`, several with commas, or `none`."""
    burst: bool = False
    """Send a window's hits at once instead of evenly spaced."""
    adaptive: bool = False
    """Find each domain's rate by its replies, with `RATE` as the ceiling."""
    address_rate: Rate = "none"
    """An approximate limit per server address, for many domains on one host."""
    domain_concurrency: Count = 2
    """Requests in flight per domain, over the whole cluster."""
    split_domains: Annotated[Names, AfterValidator(_domains)] = ()
    """Domains whose subdomains each get their own queue and limits."""
    limit_per_spider: bool = False
    """Keep each domain's limits apart for each spider."""
    egress_label: str = ""
    """Keep each domain's limits apart for the crawlers with this label, such as one public IP."""
    robots_seconds: Seconds = 86400
    """How long a robots.txt is kept."""
    obey_nofollow: bool = False
    """Do not follow links that are marked nofollow."""
    user_agent: str = "crawlfleet/0.1"
    """Sent unless a request has its own `useragent`."""

    # Fetching
    concurrency: Count = 128
    """Requests in flight per crawler process."""
    fetch_seconds: Seconds = 60
    """Time limit for one whole fetch, from connecting to the last byte."""
    retries: Annotated[int, Field(ge=0, le=100)] = 2
    """Further attempts after a network error or a 408, 429, 500, 502, 503, 504, 522 or 524."""
    retry_seconds: Seconds = 1
    """Wait before the first retry; it doubles each time."""
    give_up_seconds: Seconds = 120
    """How long a site may fail every attempt before its queue ends in failure records."""
    max_body_bytes: Count = 10 * MIB
    """A body is cut here, before and after decompression, and marked `truncated`."""
    body_base64: bool = False
    """Give every body as base64 of its bytes."""
    ignored_parameters: Names = (
        *("utm_*", "gclid", "gbraid", "wbraid", "dclid", "fbclid", "msclkid", "yclid"),
        *("mc_cid", "mc_eid", "_ga", "_gl", "jsessionid", "phpsessid", "aspsessionid*"),
        *("sessionid", "cfid", "cftoken"),
    )
    """URL parameters that the duplicate filter ignores, in any case; a final `*` is a wildcard."""
    ca_file: FilePath | None = None
    """PEM file of certificate authorities to trust beside the system's."""
    proxies: Annotated[Names, Field(repr=False)] = ()
    """HTTP proxies, as `http://[user:password@]host:port`, used in turn."""
    idle_connections: Annotated[int, Field(ge=0)] = 256
    """Idle connections that one crawler keeps open."""

    link_filter: str = ""
    """Your function that decides which links to follow, as `module.name` or `FILE.py:name`."""

    # Budgets, per crawler process
    cpu_percent: Annotated[float, Field(gt=0, le=100)] = 100
    """The share of one core that a crawler may use."""
    memory_mb: Count | None = None
    """Memory that a crawler may use; by default half of the machine's or the container's."""
    bandwidth: Annotated[
        str, Field(pattern=r"(?i)^(none|\d+(\.\d+)? ?(%|[kmg]?b/s|[kmg]bit/s))$")
    ] = "none"
    """Download rate, as `2MB/s`, `50Mbit/s`, or `80%` of the network interface's speed."""
    max_sockets: Count | None = None
    """Open connections to sites; by default what the open-file limit leaves room for."""
    lag_group: str = ""
    """A consumer group of the crawled topic; crawling waits while it lags too far."""
    max_lag: Count = 10_000
    """How many records `LAG_GROUP` may be behind."""

    # DNS and the address guard
    dns_servers: Names = ()
    """DNS servers as `host[:port]`; the system's if empty."""
    allow_networks: Annotated[tuple[IPv4Network | IPv6Network, ...], Commas] = ()
    """Non-public ranges that may be fetched, in CIDR notation."""
    allow_hosts: Names = ()
    """Hosts that may be fetched whatever their address."""

    # Extensions
    plugins: Names = ()
    """Further request kinds, as `module.Class`, beside those of installed entry points."""

    # REST
    rest_host: str = "127.0.0.1"
    """The address that the REST service listens on."""
    rest_port: Annotated[int, Field(ge=1, le=65535)] = 5343
    """Its port."""
    rest_token: Annotated[str, Field(repr=False)] = ""
    """The bearer token that it demands; required to listen beyond loopback."""

    # Logs
    log_format: Literal["text", "json"] = "text"
    """`json` writes each message as one JSON object."""
    log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], Upper] = "INFO"
    """The least severe messages that are logged."""
