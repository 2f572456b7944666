"""An extraction process. Run as `python -m crawlfleet.crawler.extraction.worker SECONDS BYTES`.

It reads pages from standard input and answers each on standard output, until the input ends.
"""

import os
import resource
import signal
import sys
from contextlib import suppress
from typing import BinaryIO

import orjson

from crawlfleet.crawler.extraction.messages import LENGTH, framed
from crawlfleet.web.content.extract import extract, load_libraries
from crawlfleet.web.content.model import ExtractionError, Source, Wanted


def main(seconds: float, most_bytes: int) -> None:
    # The crawler decides when this process ends, also after Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # A lower limit is in force, or the system has none.
        resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))
    # Whatever a library prints must not get among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while head := _read_part(sys.stdin.buffer):
        source, wanted = orjson.loads(head)
        body = _read_part(sys.stdin.buffer)
        answers.writelines(framed(_answer(body, Source(**source), Wanted(**wanted), seconds)))
        answers.flush()


def _answer(body: bytes, source: Source, wanted: Wanted, seconds: float) -> bytes:
    load_libraries(source, wanted)
    # The kernel ends this process after that much CPU time, even within a parser's C code, and
    # even if the crawler has died.
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        return orjson.dumps({"extracted": extract(body, source, wanted)})
    except ExtractionError as error:
        return orjson.dumps({"error": [error.kind, str(error)]})
    except Exception as error:
        return orjson.dumps({"error": ["extraction_failed", ascii(error)[:500]]})
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _read_part(stream: BinaryIO) -> bytes:
    length = stream.read(LENGTH.size)
    return stream.read(LENGTH.unpack(length)[0]) if len(length) == LENGTH.size else b""


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]))
