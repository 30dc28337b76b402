"""The reference experiment: one loop, 8 pool threads, and requests that each wait 5 s.

It prints a table, and exits with 1 if a trial was invalid. A missed target is a result.
"""
import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import burst, launch, tables
from harness.processes import InvalidRun, run_listener

THREADS, SMALL_QUEUE, WAIT_SECONDS = 8, 4, 5
BLOCKS_A_SECOND = 3
REJECTION_SECONDS = 0.05


@dataclass(frozen=True)
class Trial:
    kind: str
    path: str
    requests: int
    minimum: float
    maximum: float
    queue: int = 5000
    refused: int = 0


TRIALS = [
    Trial("Blocking", "/block", 8, 5, 5.05),
    Trial("Blocking", "/block", 9, 10, 10.05),
    Trial("Asynchronous", "/wait", 8, 5, 5.05),
    Trial("Asynchronous", "/wait", 200, 5, 5.05),
    Trial("Asynchronous", "/wait", 10_000, 5, 5.5),
    Trial(f"Blocking, queue of {SMALL_QUEUE}", "/block", 20, 10, 10.05, SMALL_QUEUE,
          refused=20 - THREADS - SMALL_QUEUE),
]


def run(trial: Trial, build_dir: Path) -> list[burst.Response]:
    settings = {"LOOPS": "1", "POOL_THREADS": str(THREADS), "POOL_QUEUE": str(trial.queue)}
    log = build_dir / "experiment.log"
    with run_listener([str(build_dir / "probe")], settings, log) as (_, port):
        return burst.run(port, f"{trial.path}?ms={WAIT_SECONDS * 1000}", trial.requests,
                         timeout=3 * WAIT_SECONDS)


def format_row(trial: Trial, responses: list[burst.Response], status: int, count: int,
               minimum: float, maximum: float) -> list[str]:
    times = [response.seconds for response in responses if response.status == status]
    last = max(times, default=0)
    holds = len(times) == count and minimum <= last <= maximum
    return [trial.kind, f"{trial.requests:,}", f"{len(times):,} x {status}", f"{last:6.3f}",
            "█" * round(last * BLOCKS_A_SECOND) or "▏",
            f"{count:,} in {minimum:g} to {maximum:g} s", "yes" if holds else "**no**"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, default=Path("build"), help="(default: build)")
    build_dir = parser.parse_args().build_dir.resolve()
    launch.prepare(descriptors=max(trial.requests for trial in TRIALS) + 2000)

    rows = [["Action", "Requests", "Responses", "Last, s", "", "Target", "Holds"]]
    for trial in TRIALS:
        print(f"{trial.kind}: {trial.requests:,} requests", file=sys.stderr)
        try:
            responses = run(trial, build_dir)
        except (InvalidRun, OSError) as error:
            sys.exit(f"Invalid: {error}")
        served = trial.requests - trial.refused
        rows.append(format_row(trial, responses, 200, served, trial.minimum, trial.maximum))
        if trial.refused:
            rows.append(format_row(trial, responses, 503, trial.refused, 0, REJECTION_SECONDS))
    print(f"\nOne loop, {THREADS} pool threads, and {WAIT_SECONDS} s of waiting a request.\n")
    print(tables.format_markdown(rows))


if __name__ == "__main__":
    main()
