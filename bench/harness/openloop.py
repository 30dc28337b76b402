"""Runs the open-loop generator, and reduces its requests' outcomes to metrics."""
import math
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .processes import InvalidRun

NORMAL_SECONDS = 0.1
# The service counts as recovered only if it then stays normal for this long.
STEADY_SECONDS = 0.25


@dataclass(frozen=True)
class Phase:
    rate: float
    seconds: float


@dataclass(frozen=True)
class Request:
    """Its times are those of time.monotonic()."""
    phase: int
    due: float
    sent: float
    ended: float
    outcome: str

    @property
    def useful(self) -> bool:
        return self.outcome == "useful"

    @property
    def seconds(self) -> float:
        return self.ended - self.due


@dataclass(frozen=True)
class Traffic:
    """A running load generator."""
    process: "subprocess.Popen[str]"

    def wait(self) -> list[Request]:
        output = self.process.communicate()[0]
        if self.process.returncode:
            raise InvalidRun(f"the load generator exited with {self.process.returncode}")
        requests = [_parse(*line.split()) for line in output.splitlines()]
        if unsent := count(requests, "unsent"):
            raise InvalidRun(f"the load generator had no connection for {unsent} requests")
        if not requests:
            raise InvalidRun("no request was sent")
        return requests

    def stop(self) -> list[Request]:
        """Sends no more, and waits for the requests in flight."""
        if self.process.poll() is not None:
            raise InvalidRun("the load ended before the case did")
        self.process.send_signal(signal.SIGINT)
        return self.wait()


@dataclass(frozen=True)
class Clients:
    program: Path
    fresh: bool = False
    even: bool = False
    timeout: float = 1

    @contextmanager
    def start(self, port: int, path: str, *phases: Phase) -> Iterator[Traffic]:
        flags = "-r" + "f" * self.fresh + "e" * self.even
        command = [str(self.program), flags, f"-t{self.timeout * 1000}", str(port), path,
                   *(f"{each.rate}:{each.seconds}" for each in phases)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield Traffic(process)
            finally:
                process.kill()

    def run(self, port: int, path: str, *phases: Phase) -> list[Request]:
        with self.start(port, path, *phases) as traffic:
            return traffic.wait()


def count(requests: Sequence[Request], outcome: str) -> int:
    return sum(each.outcome == outcome for each in requests)


def count_failures(requests: Sequence[Request]) -> int:
    return len(requests) - count(requests, "useful")


def get_useful_p99_ms(requests: Sequence[Request]) -> float:
    return get_useful_percentile_ms(requests, 99)


def get_useful_percentile_ms(requests: Sequence[Request], percentile: int) -> float:
    """Infinite if no response was useful."""
    times = sorted(each.seconds for each in requests if each.useful)
    return times[math.ceil(len(times) * percentile / 100) - 1] * 1000 if times else math.inf


def get_recovery_seconds(requests: Sequence[Request], since: float) -> float:
    """Until every request is useful and quick. Infinite if the run ended first."""
    last_bad = max((each.due for each in requests
                    if not each.useful or each.seconds > NORMAL_SECONDS), default=since)
    return max(0, last_bad - since) if requests[-1].due - last_bad > STEADY_SECONDS else math.inf


def _parse(phase: str, due: str, lag: str, seconds: str, outcome: str) -> Request:
    start = float(due)
    return Request(int(phase), start, start + float(lag), start + float(seconds), outcome)
