"""Prints a benchmark's figures beside their targets."""

import sys


class Verdicts:
    def __init__(self) -> None:
        self._missed = False

    def report(self, name: str, figures: str, holds: bool | None = None) -> None:
        """`holds` is None for a figure with no target."""
        self._missed |= holds is False
        print(
            f"{ {True: 'holds', False: 'FAILS', None: ''}[holds]:7}{name:36}{figures}", flush=True
        )

    def exit(self) -> None:
        sys.exit(int(self._missed))
