"""The results as Markdown. A ratio is a peer's cost over ours, so above 1 is ahead."""
import math
from collections.abc import Sequence

from .cases import Case, Metric
from .results import Results
from .servers import TITLES, Role, Server
from .workloads import AtLeast, AtMost, Load, Workload

NONE = "–"


def format_costs(workloads: Sequence[Workload], servers: Sequence[Server], results: Results) -> str:
    """With several probes, the last columns have one entry for each, in the columns' order."""
    columns = _list_columns(servers)
    probes, peers = _list_columns(servers, Role.PROBE), _list_columns(servers, Role.PEER)
    rows = [["Workload", *map(_format_title, columns), "Ratio to best peer", "Target", "Holds"]]
    for each in workloads:
        ratios = [_compute_ratio(results, each, probe, peers) for probe in probes]
        rows.append([
            each.title,
            *(_format_cost(results, each, column) for column in columns),
            " / ".join(NONE if ratio is None else f"{ratio:.2f}x" for ratio in ratios),
            _format_target(each),
            " / ".join(_assess_target(results, each, probe, peers) for probe in probes),
        ])
    return format_markdown(rows)


def format_rates(loads: Sequence[Load], servers: Sequence[Server], results: Results) -> str:
    columns = _list_columns(servers)
    rows = [["Requests a second (p99, ms)", *map(_format_title, columns)]]
    for each in loads:
        figures = [results.get_best_sample(each, column) for column in columns]
        rows.append([each.title.rpartition(",")[0],
                     *(f"{f.per_second:,.0f} ({f.p99_ms:.1f})" if f else NONE for f in figures)])
    return format_markdown(rows)


def format_cases(cases: Sequence[Case], servers: Sequence[Server], results: Results) -> str:
    probes = _list_columns(servers, Role.PROBE)
    columns = [*probes, *_list_columns(servers, Role.PEER)]
    rows = [["Case", "Figure", *map(_format_title, columns), "Target", "Holds"]]
    for case in cases:
        for index, figure in enumerate(case.figures):
            cells, assessments = zip(*(_assess_metric(results, case, index, column)
                                       for column in columns))
            rows.append(["" if index else case.title, figure.title, *cells, _format_bound(
                figure.target), " / ".join(assessments[:len(probes)]) if figure.target else NONE])
    return format_markdown(rows)


def _assess_metric(results: Results, case: Case, index: int, column: str) -> tuple[str, str]:
    """Returns a metric's formatted value, and whether it meets its target."""
    values = results.get_values(case, column)
    if not values:
        return "invalid" if results.has_invalid_run(case, column) else NONE, "invalid"
    figure, value = case.figures[index], values[index]
    return ("not seen" if math.isinf(value) else f"{value:,.{figure.decimals}f}",
            "yes" if _is_met(figure, value) else "**no**")


def _is_met(figure: Metric, value: float) -> bool:
    if isinstance(figure.target, AtLeast):
        return value >= figure.target.figure
    return not figure.target or value <= figure.target.figure


def _format_bound(target: AtLeast | AtMost | None) -> str:
    if isinstance(target, AtLeast):
        return f"{target.figure:g} or more"
    if not target:
        return NONE
    return f"{target.figure:g} or less" if target.figure else "none"


def _list_columns(servers: Sequence[Server], role: Role | None = None) -> list[str]:
    return list(dict.fromkeys(s.column for s in servers if role in (None, s.role)))


def _format_title(column: str) -> str:
    return TITLES.get(column, column)


def _format_cost(results: Results, workload: Workload, column: str) -> str:
    figure, invalid = results.get_best_sample(workload, column), results.has_invalid_run(workload,
                                                                                         column)
    if not figure:
        return "invalid" if invalid else NONE
    return (f"{figure.cost:.{2 if figure.cost < 10 else 1}f}"
            + (" (some invalid)" if invalid else ""))


def _compute_ratio(results: Results, workload: Workload, probe: str,
                   peers: list[str]) -> float | None:
    ours = results.get_best_sample(workload, probe)
    theirs = [figure.cost for peer in peers if (figure := results.get_best_sample(workload, peer))]
    return min(theirs) / ours.cost if ours and ours.cost > 0 and theirs else None


def _format_target(workload: Workload) -> str:
    target = workload.target
    if isinstance(target, AtMost):
        return _format_bound(target)
    competitor = _format_title(target.peer) if target.peer else "the best"
    if target.factor < 1:
        return f"at most {1 / target.factor:g}x the cost of {competitor}"
    return (f"no worse than {competitor}" if target.factor == 1
            else f"{target.factor:g}x {competitor}")


def _assess_target(results: Results, workload: Workload, probe: str, peers: list[str]) -> str:
    ours, target = results.get_best_sample(workload, probe), workload.target
    if not ours or results.has_invalid_run(workload, probe):
        return "invalid"
    if isinstance(target, AtMost):
        return "yes" if ours.cost <= target.figure else "**no**"
    ratio = _compute_ratio(results, workload, probe, [target.peer] if target.peer else peers)
    if ratio is None:
        return "no peer"
    assessment = "yes" if ratio >= target.factor else "**no**"
    return f"{assessment} ({ratio:.2f}x)" if target.peer else assessment


def format_markdown(rows: list[list[str]]) -> str:
    widths = [max(3, *map(len, column)) for column in zip(*rows)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
