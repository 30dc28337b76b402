"""Measures the probe beside its peers, and prints Markdown. Progress goes to standard error.

It exits with 1 if a run was invalid. A missed target is a result, not a failure.
"""
import os
import shutil
import sys

from harness import chart, options, rounds, servers, tables
from harness.launch import Launcher, prepare
from harness.results import Results
from harness.workloads import Load, Waiting, Piped, Saturated

DESCRIPTORS = 16_000


def prepare_machine() -> tuple[int, int]:
    """Returns a core for the server and one for the load."""
    for tool in ("wrk", "h2load", "nginx", "haproxy", "redis-server", "taskset"):
        if not shutil.which(tool):
            sys.exit(f"{tool} is not on PATH; `make bench` installs what the benchmark needs")
    prepare(DESCRIPTORS)
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        sys.exit("The benchmark needs two cores: one for the server, one for the load")
    # Neighbouring numbers are often two threads of one core.
    return cores[-1], cores[0]


def find_servers(chosen: options.Options) -> tuple[list[servers.Server], list[str]]:
    """Returns the servers that can run, and the reason for each that cannot."""
    found: list[servers.Server] = []
    skipped: list[str] = []
    for name in [*chosen.probes, *chosen.peers]:
        try:
            if name in chosen.probes:
                found.append(servers.find_probe(name, chosen.probes[name]))
            else:
                found += servers.PEERS[name](chosen.build_dir)
        except servers.Unavailable as reason:
            skipped.append(f"Skipped {name}: {reason}.")
            print(skipped[-1], file=sys.stderr)
    return found, skipped


def main() -> int:
    chosen = options.parse()
    server_core, load_core = prepare_machine()
    found, skipped = find_servers(chosen)
    os.sched_setaffinity(0, {load_core})

    loads = [each for each in chosen.workloads if type(each) is Load]
    saturated = [each for each in chosen.workloads if isinstance(each, Saturated)]
    memory = [each for each in chosen.workloads if isinstance(each, (Waiting, Piped))]
    launcher = Launcher(chosen.build_dir / "bench", (server_core,))
    results = Results()
    rounds.run_loads(launcher, found, loads, chosen.rounds, chosen.seconds, results)
    rounds.run_saturated(launcher, found, saturated, chosen.rounds, chosen.seconds, results)
    rounds.run_memory(launcher, found, memory, chosen.waiting_rounds, results)
    rounds.run_cases(launcher, found, chosen.cases, chosen.build_dir / "openloop", chosen.seconds,
                     results)

    print()
    if chosen.workloads:
        print(f"{tables.format_costs(chosen.workloads, found, results)}\n")
        (launcher.work_dir / "chart.svg").write_text(chart.render_svg(chosen.workloads, found,
                                                                      results))
    if chosen.cases:
        print(f"{tables.format_cases(chosen.cases, found, results)}\n")
    if loads:
        print(f"{tables.format_rates(loads, found, results)}\n")
        print(f"Medians of {chosen.rounds} x {chosen.seconds:g} s, on Linux {os.uname().release}.")
    for note in [*skipped, *(f"Invalid: {invalid}." for invalid in results.invalid_runs)]:
        print(f"- {note}")
    return 1 if results.invalid_runs else 0


if __name__ == "__main__":
    sys.exit(main())
