"""Makes large imports cheaper."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def permanent_imports() -> Iterator[None]:
    """Import, in this block, modules that are needed until the process ends.

    The garbage collector would walk their objects many times while they load, and again at exit.
    It is paused for the block, and afterwards leaves alone all that exists by then.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
