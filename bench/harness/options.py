"""The command line."""
import argparse
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from .cases import CASES, TAIL_CASES, Case
from .servers import PEERS
from .sweep import SWEEP
from .workloads import WORKLOADS, Workload

GROUPS: dict[str, Sequence[Workload | Case]] = {
    "targets": WORKLOADS, "sweep": SWEEP, "stays-up": CASES, "tail": TAIL_CASES,
}


@dataclass(frozen=True)
class Options:
    build_dir: Path
    workloads: list[Workload]
    cases: list[Case]
    peers: list[str]
    probes: dict[str, Path]
    rounds: int
    waiting_rounds: int
    seconds: float


def parse() -> Options:
    names = [*GROUPS, *(each.name for group in GROUPS.values() for each in group)]
    parser = argparse.ArgumentParser(description="Measures the probe beside its peers.")
    add = parser.add_argument
    add("-w", "--workloads", type=_make_subset_parser(names), default=names, metavar="A,B",
        help=f"some of {', '.join(names)}; the first four are groups (default: all)")
    add("-p", "--peers", type=_make_subset_parser(PEERS), default=list(PEERS), metavar="A,B",
        help=f"some of {', '.join(PEERS)}, or none (default: all that are installed)")
    add("--probe", action="append", default=[], metavar="[NAME=]PATH",
        help="another probe program to measure beside the built one; may be repeated")
    add("-r", "--rounds", type=int, default=3, help="rounds of CPU runs (default: 3)")
    add("-s", "--seconds", type=float, default=2, help="timed seconds in a run (default: 2)")
    add("--waiting-rounds", type=int, default=1, help="rounds of memory runs (default: 1)")
    add("--build-dir", type=Path, default=Path("build"), help="(default: build)")
    given = parser.parse_args()
    if not all(0 < n < math.inf for n in (given.rounds, given.waiting_rounds, given.seconds)):
        parser.error("rounds and seconds must be above zero")

    build_dir = given.build_dir.resolve()
    probes = {"Outwait": build_dir / "probe"}
    for text in given.probe:
        name, _, path = text.rpartition("=")
        name = name or Path(path).name
        if name in probes or name in PEERS:
            parser.error(f"two servers are named {name}; use --probe NAME={path}")
        probes[name] = Path(path).resolve()
    chosen = [each for name, group in GROUPS.items() for each in group
              if {name, each.name} & set(given.workloads)]
    return Options(build_dir, [each for each in chosen if isinstance(each, Workload)],
                   [each for each in chosen if isinstance(each, Case)], given.peers, probes,
                   given.rounds, given.waiting_rounds, given.seconds)


def _make_subset_parser(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse_names(text: str) -> list[str]:
        chosen = [] if text == "none" else list(dict.fromkeys(text.split(",")))
        for name in chosen:
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
        return chosen
    return parse_names
