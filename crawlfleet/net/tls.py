"""TLS contexts that accept what browsers accept, and the handshake."""

import asyncio
import ssl
from pathlib import Path

import certifi

from crawlfleet.net.connection import Connection
from crawlfleet.net.errors import FetchError
from crawlfleet.utils.errors import UsageError

# ssl.OP_LEGACY_SERVER_CONNECT from Python 3.12 on: servers that predate RFC 5746.
_LEGACY_SERVER_CONNECT = 0x4


class Tls:
    """Makes TLS handshakes. Raises UsageError for a `ca_file` that cannot be used."""

    def __init__(self, ca_file: Path | None) -> None:
        # Loading the system's authorities takes tens of milliseconds, so that waits for the first
        # handshake. A fault of the file must show at the start.
        self._ca_file = ca_file
        self._checked: ssl.SSLContext | None = None
        _trust(_context("DEFAULT"), ca_file)
        self._unchecked = _context("DEFAULT:@SECLEVEL=0")
        self._unchecked.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        self._unchecked.check_hostname = False
        self._unchecked.verify_mode = ssl.CERT_NONE

    async def start(self, connection: Connection, host: str, *, verify: bool) -> None:
        self._checked = self._checked or _checked_context(self._ca_file)
        context = self._checked if verify else self._unchecked
        try:
            if connection.transport is None or connection.closed:
                raise ConnectionResetError
            connection.transport = await asyncio.get_running_loop().start_tls(
                connection.transport, connection, context, server_hostname=host.rstrip(".")
            )
        except ssl.SSLCertVerificationError as error:
            message = (
                f"the certificate of {host} is not trusted: {error.verify_message.rstrip('.')}; "
                "add its authority to CA_FILE, or set verify_tls to false"
            )
            raise FetchError("tls", message, retry=False) from None
        except (ssl.SSLError, ValueError) as error:
            reason = str(getattr(error, "reason", None) or error).lower().replace("_", " ")
            message = f"the TLS handshake with {host} failed: {reason}"
            raise FetchError("tls", message, retry=False) from None
        except OSError:
            message = f"{host} closed the connection during the TLS handshake"
            raise FetchError("tls", message, retry=True) from None


def _checked_context(ca_file: Path | None) -> ssl.SSLContext:
    context = _context("DEFAULT")
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_default_certs()
    if not context.cert_store_stats()["x509_ca"]:
        context.load_verify_locations(certifi.where())
    _trust(context, ca_file)
    return context


def _trust(context: ssl.SSLContext, ca_file: Path | None) -> None:
    if ca_file is not None:
        try:
            context.load_verify_locations(ca_file)
        except OSError as error:
            message = f"CA_FILE {ca_file} must be a readable file of PEM certificates: {error}"
            raise UsageError(message) from None


def _context(ciphers: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Python's own list leaves out RSA key exchange, which browsers still offer.
    context.set_ciphers(ciphers)
    context.options |= _LEGACY_SERVER_CONNECT
    context.set_alpn_protocols(["http/1.1"])
    return context
