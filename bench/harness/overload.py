"""Cases of too much load, and of load that only looks like too much."""
from dataclasses import dataclass, replace

from . import load, openloop
from .openloop import Phase, Request
from .trial import Trial
from .workloads import AtMost, Load

BURN_MICROSECONDS = 2000
INITIAL_ESTIMATE = 300_000
PROMPT_SECONDS = 0.25
RECOVERY_SECONDS = 1.5
BURST, BURST_SECONDS, BURST_WAIT_MS, BURST_TIMEOUT_SECONDS = 15_000, 0.5, 1500, 10


@dataclass(frozen=True)
class _Burn:
    path: str
    capacity: float  # responses per second

    def at(self, share: float, seconds: float) -> Phase:
        return Phase(share * self.capacity, seconds)


_calibrated: dict[str, _Burn] = {}


def run_overload(trial: Trial) -> list[float]:
    burn, seconds = _get_burn(trial), 1.5 * trial.seconds
    with trial.start(burn.path) as running:
        requests = trial.clients.run(running.port, burn.path,
                                     burn.at(5, seconds), burn.at(0.5, RECOVERY_SECONDS))
    during = [each for each in requests if each.phase == 0]
    start, half = during[0].due, seconds / 2
    # Any server does well until its queueing delay reaches its clients' timeout.
    useful = min(_get_useful_rate(requests, start, half),
                 _get_useful_rate(requests, start + half, half))
    reported = sum(each.outcome == "503" and each.seconds <= PROMPT_SECONDS for each in during)
    return [burn.capacity, 100 * useful / burn.capacity, openloop.get_useful_p99_ms(during),
            100 * reported / max(1, openloop.count_failures(during)),
            openloop.get_recovery_seconds(requests, start + seconds)]


def run_busy(trial: Trial) -> list[float]:
    burn = _get_burn(trial)
    with trial.start(burn.path) as running:
        return _get_unserved(trial.clients.run(running.port, burn.path,
                                               burn.at(0.7, trial.seconds)))


def run_burst(trial: Trial) -> list[float]:
    clients = replace(trial.clients, even=True, timeout=BURST_TIMEOUT_SECONDS)
    with trial.start("/wait?ms=1") as running:
        return _get_unserved(clients.run(running.port, f"/wait?ms={BURST_WAIT_MS}",
                                         Phase(BURST / BURST_SECONDS, BURST_SECONDS)))


def _get_unserved(requests: list[Request]) -> list[float]:
    shed = openloop.count(requests, "503")
    return [shed, openloop.count_failures(requests) - shed]


def _get_useful_rate(requests: list[Request], start: float, seconds: float) -> float:
    return sum(each.useful and start <= each.ended < start + seconds for each in requests) / seconds


def _get_burn(trial: Trial) -> _Burn:
    if trial.server.name not in _calibrated:
        _calibrated[trial.server.name] = _calibrate(trial)
    return _calibrated[trial.server.name]


def _calibrate(trial: Trial) -> _Burn:
    """Capacity is taken in a closed loop, with just enough clients that the server never idles."""
    estimate = Load("burn", "", f"/burn?n={INITIAL_ESTIMATE}", (), AtMost(BURN_MICROSECONDS),
                    connections=3)
    with trial.start(estimate.path) as running:
        cost = load.measure(running, estimate, trial.seconds / 4).cost
        fitted = replace(estimate,
                         path=f"/burn?n={round(INITIAL_ESTIMATE * BURN_MICROSECONDS / cost)}")
        return _Burn(fitted.path, load.measure(running, fitted, trial.seconds / 2).per_second)
