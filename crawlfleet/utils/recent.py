"""A mapping of bounded size."""

from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Recent(Generic[K, V]):
    """Holds at least the `size` keys that were used last, and at most twice as many."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._newer: dict[K, V] = {}
        self._older: dict[K, V] = {}

    def get(self, key: K) -> V | None:
        value = self._newer.get(key)
        if value is None and (value := self._older.get(key)) is not None:
            self.put(key, value)
        return value

    def lacks(self, keys: list[K]) -> list[K]:
        """Those of `keys` for which `get` gives None, found faster than one by one."""
        newer = self._newer
        return [key for key in keys if key not in newer and self.get(key) is None]

    def put(self, key: K, value: V) -> V:
        if len(self._newer) >= self._size:
            self._newer, self._older = {}, self._newer
        self._newer[key] = value
        return value
