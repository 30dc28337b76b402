"""The open-loop cases and their targets, as data: one metric is one row of the table."""
from collections.abc import Callable
from dataclasses import dataclass, replace

from . import outages, overload, restarts, subscribers, tail
from .trial import Trial
from .workloads import AtLeast, AtMost


@dataclass(frozen=True)
class Metric:
    title: str
    target: AtLeast | AtMost | None = None
    decimals: int = 0


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    # Returns a value for each metric. Infinity means that the event never happened.
    measure: Callable[[Trial], list[float]]
    figures: list[Metric]
    peers: tuple[str, ...] = ("hyper", "nginx", "aspnet", "go", "node")
    fresh: bool = False


def _build_connection_figures(case: Case) -> list[Case]:
    return [replace(case, name=f"{case.name}-{kind}", title=f"{case.title}, {kind}", fresh=fresh)
            for kind, fresh in [("kept", False), ("fresh", True)]]


ZERO = AtMost(0)
UNSERVED = [Metric("503s", ZERO), Metric("other failures", ZERO)]
FAILED = Metric("failed requests", ZERO)
SUBSCRIBED = [Metric("each while idle, KB", AtMost(8), 2),
              Metric("each at most, over a million messages, KB", AtMost(8), 2),
              Metric("growth in their second half, MB", AtMost(1), 1)]

CASES: list[Case] = [
    *_build_connection_figures(Case("overload", "`/burn` at 5x", overload.run_overload, [
        Metric("capacity, responses per second"),
        Metric("useful responses, % of capacity", AtLeast(90), 1),
        Metric("their p99, ms", AtMost(250)),
        Metric("of the rest, 503 within 250 ms, %", AtLeast(99), 1),
        Metric("normal again after, s", AtMost(1), 2),
    ])),
    *_build_connection_figures(Case("busy", "`/burn` at 70%", overload.run_busy, UNSERVED)),
    Case("burst", f"A burst of {overload.BURST:,} `/wait`", overload.run_burst, UNSERVED),
    Case("upstream-hangs", "The upstream hangs", outages.run_hanging_upstream, [
        Metric("`/plaintext` p99, ms", AtMost(10), 1),
        Metric("`/plaintext` failures", ZERO),
        Metric("growth in memory, MB", decimals=1),
        Metric("of that, in the last third, MB", AtMost(1), 1),
    ]),
    Case("upstream-fails", "The upstream fails", outages.run_failing_upstream, [
        Metric("calls received over calls made", AtMost(1.2), 2),
        Metric("used again after, s", AtMost(5), 2),
    ]),
    *_build_connection_figures(Case("crash", "A crash", restarts.run_crash, [
        Metric("serving again after, ms", AtMost(100)),
        Metric("refused connections", ZERO),
    ], peers=("nginx",))),
    *_build_connection_figures(Case("reloads", f"{restarts.RELOADS} reloads", restarts.run_reloads,
                                    [
                                        Metric("workers replaced", AtLeast(restarts.RELOADS)),
                                        FAILED,
                                    ], peers=("nginx",))),
    *_build_connection_figures(Case("rolling", "A rolling restart", restarts.run_rolling_restart,
                                    [FAILED], peers=())),
    Case("event-streams", f"{subscribers.COUNT:,} event streams", subscribers.measure_event_streams,
         SUBSCRIBED, peers=()),
    Case("websockets", f"{subscribers.COUNT:,} WebSockets", subscribers.measure_websockets,
         SUBSCRIBED, peers=()),
]

TAIL_CASES: list[Case] = [
    Case("tail-hedged", "`/fanout` of 10, 1% of calls slow, `hedge = on`", tail.run_with_hedging, [
        Metric("p50, ms", decimals=1),
        Metric("p99, ms", AtMost(100), 1),
        Metric("extra upstream calls, %", AtMost(5), 1),
    ], peers=()),
    Case("tail-default", "`/fanout` of 10, 1% of calls slow, defaults", tail.run_with_defaults, [
        Metric("p50, ms", decimals=1),
        Metric("p99, ms", decimals=1),
        Metric("extra upstream calls, %", decimals=1),
    ]),
]
