"""Latency on the loop while every pool thread is busy and the pool's queue is full."""
from contextlib import ExitStack

from . import burst, load, responses
from .launch import RunningServer
from .processes import InvalidRun
from .results import Sample
from .workloads import Saturated

BLOCK = "/block?ms=600000&timeout_ms=600000"
MAX_BLOCKED = 8000
BATCH = 250


def measure(running: RunningServer, workload: Saturated, rounds: int,
            seconds: float) -> list[Sample]:
    samples = []
    with ExitStack() as stack:
        _fill_pool(running.port, stack)
        for _ in range(rounds):
            samples.append(Sample(load.measure(running, workload, seconds).p99_ms))
            if burst.run(running.port, "/block?ms=0", 1,
                         responses.TIMEOUT_SECONDS)[0].status != 503:
                raise InvalidRun("the pool did not stay full")
    return samples


def _fill_pool(port: int, stack: ExitStack) -> None:
    """Sends blocking requests until one gets a response, which can only be a rejection."""
    for _ in range(MAX_BLOCKED // BATCH):
        for _ in range(BATCH):
            connection = stack.enter_context(responses.connect(port))
            responses.send(connection, BLOCK)
        responses.get(port, "/plaintext")
        if responses.count_readable([connection]):
            return
    raise InvalidRun(f"{MAX_BLOCKED} blocking requests did not fill the pool")
