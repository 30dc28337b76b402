"""Tail latency of a fan-out whose upstream delays a random 1% of the calls that it receives."""
import re
from dataclasses import replace

from . import openloop, responses
from .openloop import Phase
from .processes import InvalidRun
from .trial import Trial

CALLS_PER_REQUEST, CALL_MS, SLOW_PERCENT = 10, 20, 1
PATH = f"/fanout?n={CALLS_PER_REQUEST}&ms={CALL_MS}"
REQUEST_RATE = 200
MIN_SECONDS = 5  # about 1,000 requests, so that 10 lie above the p99
CLIENT_TIMEOUT_SECONDS = 5  # a slow call takes 1 s, and its request must be measured


def run_with_hedging(trial: Trial) -> list[float]:
    """The variable is the environment's form of the setting upstream.items.hedge."""
    return _measure_fanout(trial, OUTWAIT_UPSTREAM_ITEMS_HEDGE="on")


def run_with_defaults(trial: Trial) -> list[float]:
    return _measure_fanout(trial)


def _measure_fanout(trial: Trial, **settings: str) -> list[float]:
    """Returns the p50 and p99 in ms, and the upstream's extra calls as a percentage."""
    trial = replace(trial, clients=replace(trial.clients, timeout=CLIENT_TIMEOUT_SECONDS))
    with trial.start(PATH, UPSTREAM_SLOW_PERCENT=str(SLOW_PERCENT), **settings) as running:
        initial_count = _fetch_request_count(running.upstream_port)
        requests = trial.clients.run(running.port, PATH,
                                     Phase(REQUEST_RATE, max(trial.seconds, MIN_SECONDS)))
        # The second status request counts itself.
        call_count = _fetch_request_count(running.upstream_port) - initial_count - 1
    if failure_count := openloop.count_failures(requests):
        raise InvalidRun(f"{failure_count} of {len(requests)} requests had no 200 response "
                         f"within {CLIENT_TIMEOUT_SECONDS} s")
    return [openloop.get_useful_percentile_ms(requests, 50), openloop.get_useful_p99_ms(requests),
            100 * (call_count / (CALLS_PER_REQUEST * len(requests)) - 1)]


def _fetch_request_count(upstream_port: int) -> int:
    """nginx counts a request on arrival, so the total includes calls that are then cancelled."""
    status = responses.get(upstream_port, "/status")
    return int(re.findall(rb"accepts handled requests\s+\d+ \d+ (\d+)", status)[0])
