"""The one way in which resolving or fetching fails."""


class FetchError(Exception):
    """A failure of one request. `retry` says whether another attempt could go better.

    `kind` is `dns`, `private_address`, `connect`, `tls`, `timeout`, `too_large`, `protocol` or
    `proxy`. The message never quotes a password or a header value.
    """

    def __init__(self, kind: str, message: str, *, retry: bool) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.retry = retry
