// Elements and charts. Text only ever becomes a text node, so a request's path cannot be markup.

export function el(tag, classes, ...children) {
  const node = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes) node.setAttribute("class", classes);
  node.append(...children.filter(child => child !== null));
  return node;
}

export function formatCount(value) {
  if (value >= 1e6) return `${+(value / 1e6).toPrecision(3)}M`;
  if (value >= 1e4) return `${+(value / 1e3).toPrecision(3)}k`;
  return (value >= 10 ? Math.round(value) : +value.toPrecision(2)).toLocaleString("en");
}

export function formatTime(ms) {
  if (ms >= 120e3) return `${Math.round(ms / 60e3)} min`;
  return ms >= 1000 ? `${+(ms / 1000).toPrecision(3)} s` : `${+ms.toPrecision(ms < 10 ? 2 : 3)} ms`;
}

// Returns the smallest round number that is at least the maximum of `values`.
function getAxisMaximum(values) {
  const maximum = Math.max(1, ...values),
    unit = 10 ** Math.floor(Math.log10(maximum));
  return unit * [1, 1.5, 2, 3, 4, 6, 8, 10].find(step => step * unit >= maximum);
}

// `positions` run from 0 to 1. A null value leaves a gap.
function renderPlot(positions, lines, top) {
  const svg = el("svg");
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  for (const { values, color } of lines) {
    const runs = [[]];
    values.forEach((value, i) => {
      if (value === null) runs.push([]);
      else runs.at(-1).push([100 * positions[i], 100 - (100 * value) / top]);
    });
    for (const run of runs.filter(each => each.length)) {
      const area = el("path", color),
        stroke = el("path", `${color} stroke`);
      const line = `M${run[0]}L${run.join("L")}`;
      stroke.setAttribute("d", line);
      area.setAttribute("d", `${line}V100H${run[0][0]}Z`);
      svg.append(area, stroke);
    }
  }
  return svg;
}

export function renderSparkline(positions, lines) {
  return renderPlot(positions, lines, getAxisMaximum(lines.flatMap(line => line.values)));
}

// Each line has a name, a color and values. The values in the legend are the latest.
export function renderTimeChart(title, format, positions, lines, seconds) {
  const top = getAxisMaximum(lines.flatMap(line => line.values));
  const legend = lines.map(({ name, color, values }) => {
    const latest = values.at(-1) ?? null;
    return el(
      "span",
      "",
      el("b", color, latest === null ? "–" : format(latest)),
      el("small", "", name),
    );
  });
  return el(
    "section",
    "chart",
    el("h2", "", title),
    el("div", "legend", ...legend),
    el("div", "axis", format(top)),
    renderPlot(positions, lines, top),
    el("div", "axis", el("span", "", `${seconds / 60} min ago`), el("span", "", "now")),
  );
}

// A bar from `start` to `end`, which are fractions.
export function renderBar(start, end, color) {
  const fill = el("div", color),
    clamp = part => 100 * Math.min(Math.max(part, 0), 1);
  fill.style.left = `${clamp(start)}%`;
  fill.style.width = `${clamp(end) - clamp(start)}%`;
  return el("div", "track", fill);
}

export function renderTable(headings, rows, emptyText) {
  if (!rows.length) return el("p", "faint", emptyText);
  const row = (tag, cells) => el("tr", "", ...cells.map(cell => el(tag, "", cell)));
  return el(
    "table",
    "",
    el("thead", "", row("th", headings)),
    el("tbody", "", ...rows.map(cells => row("td", cells))),
  );
}
