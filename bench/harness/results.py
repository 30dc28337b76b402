"""Collects the samples of a benchmark, and reduces them to medians."""
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median
from typing import Protocol

from .processes import InvalidRun
from .servers import Server
from .workloads import Workload


class Named(Protocol):
    """A workload or a case."""
    @property
    def name(self) -> str: ...


@dataclass(frozen=True)
class Sample:
    cost: float  # in the workload's unit; lower is better
    per_second: float = 0
    p99_ms: float = 0


class Results:
    def __init__(self) -> None:
        self.invalid_runs: list[str] = []
        self._samples: dict[tuple[str, str], dict[str, list[Sample]]] = defaultdict(dict)
        self._values: dict[tuple[str, str], list[float]] = {}
        self._has_invalid_run: set[tuple[str, str]] = set()

    @contextmanager
    def attempt(self, workload: Named, server: Server) -> Iterator[None]:
        """Records a failure of the enclosed run, and lets the benchmark go on."""
        try:
            yield
        except (InvalidRun, OSError) as error:
            self._has_invalid_run.add((workload.name, server.column))
            self.invalid_runs.append(f"{workload.name} on {server.name}: {error}")
            _print_progress(workload, server, f"invalid: {error}")

    def add(self, workload: Workload, server: Server, sample: Sample) -> None:
        self._samples[workload.name, server.column].setdefault(server.variant, []).append(sample)
        _print_progress(workload, server, f"{sample.cost:8.2f}")

    def get_best_sample(self, workload: Workload, column: str) -> Sample | None:
        """The medians of the column's best variant, if any run counted."""
        variants = [_get_medians(each) for each in self._samples[workload.name, column].values()]
        if not variants:
            return None
        return min(variants, key=lambda sample: sample.cost)

    def add_values(self, case: Named, server: Server, values: list[float]) -> None:
        self._values[case.name, server.column] = values
        _print_progress(case, server, " ".join(f"{value:8.2f}" for value in values))

    def get_values(self, case: Named, column: str) -> list[float] | None:
        return self._values.get((case.name, column))

    def has_invalid_run(self, workload: Named, column: str) -> bool:
        return (workload.name, column) in self._has_invalid_run


def _get_medians(samples: list[Sample]) -> Sample:
    return Sample(median(s.cost for s in samples), median(s.per_second for s in samples),
                  median(s.p99_ms for s in samples))


def _print_progress(workload: Named, server: Server, text: str) -> None:
    print(f"  {workload.name:14} {server.name:21} {text}", file=sys.stderr)
