"""Peak memory growth of a fresh server while it pipes one large response to a slow client."""
import time
from collections.abc import Iterator
from http.client import HTTPException, HTTPResponse

from . import procfs, responses
from .launch import RunningServer
from .processes import InvalidRun
from .results import Sample
from .workloads import Piped

MB = 1000_000
WARM_REQUESTS, WARM_SIZE = 100, 1000  # that loads the code, and fills no buffer
BYTES_PER_SECOND = 300 * MB
STEP = 10 * MB
STEPS_PER_PAUSE, PAUSE_SECONDS = 20, 0.25


def measure(running: RunningServer, piped: Piped) -> Sample:
    for _ in range(WARM_REQUESTS):
        responses.get(running.port, piped.path.format(size=WARM_SIZE))
    pids = procfs.list_process_tree(running.pid)
    before = procfs.read_pss_kb(pids)
    with responses.connect(running.port) as connection, HTTPResponse(connection) as response:
        responses.send(connection, piped.path.format(size=piped.size))
        try:
            peak = max(procfs.read_pss_kb(pids) for _ in _read_slowly(response, piped))
        except HTTPException as error:
            raise InvalidRun(f"malformed response: {error!r}") from error
    return Sample(max(peak - before, 0) * 1024 / MB)


def _read_slowly(response: HTTPResponse, piped: Piped) -> Iterator[None]:
    """Yields after each step's wait, when the server is furthest ahead."""
    response.begin()
    if response.status != 200 or response.length != piped.size:
        raise InvalidRun(f"the response had status {response.status} and length {response.length}")
    assert isinstance(piped.response, bytes)
    expected, chunk = piped.response * STEP, bytearray(STEP)
    for step in range(1, piped.size // STEP + 1):
        due = time.monotonic() + STEP / BYTES_PER_SECOND
        if response.readinto(chunk) != STEP or chunk != expected:
            raise InvalidRun(f"the body was wrong within {step * STEP} bytes")
        time.sleep(max(due - time.monotonic(), 0) if step % STEPS_PER_PAUSE else PAUSE_SECONDS)
        yield
