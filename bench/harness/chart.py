"""The headline rows as an SVG bar chart, with a panel and a scale for each."""
from collections.abc import Sequence
from html import escape

from .results import Results
from .servers import TITLES, Role, Server
from .workloads import Workload

ROWS = ("fanout-20ms", "fanout", "fanout-http2", "fortunes", "plaintext", "pipelined", "relay",
        "waiting-fanout")
COLORS = {Role.PROBE: "#1f6feb", Role.FLOOR: "#d0d7de", Role.PEER: "#8c959f"}
ACROSS, PANEL_WIDTH = 2, 420
MARGIN, LABEL_WIDTH, MAX_BAR_WIDTH, LINE = 16, 100, 250, 21


def render_svg(workloads: Sequence[Workload], servers: Sequence[Server], results: Results) -> str:
    shown = [each for name in ROWS for each in workloads if each.name == name]
    # A line for each column's bar, one for the title and one for the gap below.
    panel_height = (len({each.column for each in servers}) + 2) * LINE
    panels = "".join(
        f'<g transform="translate({MARGIN + index % ACROSS * PANEL_WIDTH} '
        f'{MARGIN + index // ACROSS * panel_height})">{_render_panel(each, servers, results)}</g>\n'
        for index, each in enumerate(shown))
    height = MARGIN + -(-len(shown) // ACROSS) * panel_height
    return (f'<svg xmlns="http://www.w3.org/2000/svg" width="{MARGIN + ACROSS * PANEL_WIDTH}" '
            f'height="{height}" font-family="sans-serif" font-size="13" fill="#1f2328">\n'
            f'<rect width="100%" height="100%" fill="white"/>\n{panels}</svg>\n')


def _render_panel(workload: Workload, servers: Sequence[Server], results: Results) -> str:
    bars = sorted({(figure.cost, each.column, COLORS[each.role]) for each in servers
                   if (figure := results.get_best_sample(workload, each.column))})
    parts = [f'<text y="12" font-weight="bold">{escape(workload.title.replace("`", ""))}</text>']
    for line, (cost, column, color) in enumerate(bars, 1):
        top, length = line * LINE, round(cost / bars[-1][0] * MAX_BAR_WIDTH)
        parts.append(
            f'<text y="{top + 13}">{escape(TITLES.get(column, column))}</text>'
            f'<rect x="{LABEL_WIDTH}" y="{top}" width="{length}" height="16" fill="{color}"/>'
            f'<text x="{LABEL_WIDTH + length + 6}" y="{top + 13}">{cost:.1f}</text>')
    return "".join(parts)
