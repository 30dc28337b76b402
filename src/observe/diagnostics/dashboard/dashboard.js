// Polls the diagnostics endpoints once per second, and redraws the page.
import {
  el,
  formatCount,
  formatTime,
  renderBar,
  renderSparkline,
  renderTable,
  renderTimeChart,
} from "./draw.js";

const MAX_SAMPLES = 301,
  MAX_ROWS = 30,
  CLIENT_ERRORS = 3,
  ERRORS = 4;
const $ = id => document.getElementById(id);
const sum = values => values.reduce((total, value) => total + value, 0);
const total = family => sum(Object.values(family ?? {}));
const formatStatus = status => status.slice("OW_".length).toLowerCase().replaceAll("_", " ");
const sumColumns = lists => lists.reduce((all, list) => list.map((n, i) => n + (all[i] ?? 0)), []);

let history = { latest: 0, samples: [] },
  paused = false;

// Interpolates within the bucket, as Prometheus does. In milliseconds; null with no requests.
function getQuantile(buckets, fraction) {
  const bounds = history.bounds_us;
  let rank = fraction * sum(buckets);
  for (const [i, size] of buckets.entries()) {
    if (size && rank <= size) {
      const low = bounds[i - 1] ?? 0,
        high = bounds[i] ?? low;
      return (low + ((high - low) * rank) / size) / 1000;
    }
    rank -= size;
  }
  return null;
}

// Each sample of the time shown, with the one before it and the seconds between them.
function getIntervals() {
  const span = 1000 * $("span").value,
    end = history.samples.at(-1)?.time;
  return history.samples
    .slice(1)
    .map((now, i) => ({
      now,
      before: history.samples[i],
      position: 1 - (end - now.time) / span,
      seconds: Math.max(now.time - history.samples[i].time, 1) / 1000,
    }))
    .filter(step => step.position >= 0 && step.position <= 1);
}

function drawCharts(all) {
  const positions = all.map(step => step.position);
  const chart = (title, format, lines) =>
    renderTimeChart(title, format, positions, lines, $("span").value);
  const line = (name, color, value) => ({ name, color, values: all.map(value) });
  const sumOverRoutes = (step, key) =>
    sumColumns(Object.values(step.now.routes).map(route => route[key]));
  const rate = pick => step => (pick(sumOverRoutes(step, "outcomes")) ?? 0) / step.seconds;
  const counterRate = key => step =>
    (total(step.now[key]) - total(step.before[key])) / step.seconds;
  const gaugeValue = key => step => total(step.now[key]);
  const latency = fraction => step => getQuantile(sumOverRoutes(step, "buckets"), fraction);
  $("charts").replaceChildren(
    chart("Requests a second", formatCount, [line("finished", "blue", rate(sum))]),
    chart("Latency", formatTime, [
      line("p50", "blue", latency(0.5)),
      line("p99", "violet", latency(0.99)),
    ]),
    chart("Errors a second", formatCount, [
      line(
        "5xx",
        "red",
        rate(outcomes => outcomes[ERRORS]),
      ),
      line("of them shed", "amber", counterRate("requests_shed_total")),
    ]),
    chart("Open", formatCount, [
      line("requests", "blue", gaugeValue("requests_in_flight")),
      line("connections", "violet", gaugeValue("connections")),
    ]),
    chart("Loop lag", formatTime, [
      line(
        "worst loop",
        "amber",
        step => 1000 * Math.max(...Object.values(step.now.loop_lag_seconds)),
      ),
    ]),
    chart("Blocking pool", formatCount, [
      line("threads busy", "green", step => step.now.pool_busy.blocking),
      line("queued", "amber", step => step.now.pool_waiting.blocking),
    ]),
    chart("Processor", value => `${formatCount(value)}%`, [
      line("of one core", "green", step => 100 * counterRate("cpu_seconds_total")(step)),
    ]),
    chart("Memory", value => `${formatCount(value)} MiB`, [
      line("resident", "violet", step => total(step.now.resident_memory_bytes) / 2 ** 20),
    ]),
  );
}

function renderPercent(part, total, color) {
  return el("span", part ? color : "faint", part ? `${formatCount((100 * part) / total)}%` : "–");
}

function drawRoutes(all) {
  const seconds = sum(all.map(step => step.seconds));
  const rows = [...new Set(all.flatMap(step => Object.keys(step.now.routes)))].sort().map(name => {
    const deltas = all.map(step => step.now.routes[name]).filter(Boolean);
    const outcomes = sumColumns(deltas.map(delta => delta.outcomes)),
      finished = sum(outcomes);
    const buckets = sumColumns(deltas.map(delta => delta.buckets));
    const rates = pick =>
      all.map(step => (pick(step.now.routes[name]?.outcomes ?? []) ?? 0) / step.seconds);
    const lines = [{ color: "blue", values: rates(sum) }];
    if (outcomes[ERRORS]) lines.push({ color: "red", values: rates(each => each[ERRORS]) });
    return [
      el("code", "", name),
      renderSparkline(
        all.map(step => step.position),
        lines,
      ),
      formatCount(finished),
      formatCount(finished / seconds),
      ...[0.5, 0.9, 0.99].map(part => formatTime(getQuantile(buckets, part) ?? 0)),
      renderPercent(outcomes[CLIENT_ERRORS], finished, "amber"),
      renderPercent(outcomes[ERRORS], finished, "red"),
    ];
  });
  $("routes").replaceChildren(
    renderTable(
      ["Route", "Rate", "Requests", "A second", "p50", "p90", "p99", "4xx", "5xx"],
      rows,
      "No request has finished in this time.",
    ),
  );
}

// `busy` is the name of the metric family that counts what is in use.
function renderUsage(sample, kind, busy, name) {
  const used = sample[`${kind}_${busy}`][name],
    limit = sample[`${kind}_limit`][name];
  const waiting = sample[`${kind}_waiting`]?.[name] ?? 0;
  return [
    el("code", "", name),
    renderBar(0, used / limit, used < limit ? "blue" : "amber"),
    `${formatCount(used)} of ${formatCount(limit)}`,
    el("span", waiting ? "amber" : "faint", formatCount(waiting)),
  ];
}

function drawUpstreams(sample, all) {
  const seconds = sum(all.map(step => step.seconds)) || 1;
  const rows = Object.keys(sample.upstream_limit ?? {}).map(name => {
    const counters = ["calls", "retries", "hedges", "failures"];
    const [calls, retries, hedges, failures] = counters.map(what =>
      sum(
        all.map(
          ({ now, before }) =>
            now[`upstream_${what}_total`][name] - before[`upstream_${what}_total`][name],
        ),
      ),
    );
    const open = sample.upstream_breakers_open[name];
    return [
      ...renderUsage(sample, "upstream", "in_flight", name),
      formatCount(calls / seconds),
      formatCount(retries),
      formatCount(hedges),
      renderPercent(failures, Math.max(calls + retries + hedges, failures), "red"),
      el("span", `badge ${open ? "red" : "green"}`, open ? "open" : "closed"),
    ];
  });
  $("upstreams").replaceChildren(
    renderTable(
      ["Name", "", "In flight", "Waiting", "A second", "Retries", "Hedges", "Failed", "Breaker"],
      rows,
      "This application declares none.",
    ),
  );
}

function drawPools(sample) {
  const rows = (kind, busy, open) =>
    Object.keys(sample[`${kind}_limit`] ?? {}).map(name => [
      ...renderUsage(sample, kind, busy, name),
      formatCount(sample[`${kind}_${open}`][name]),
    ]);
  $("pools").replaceChildren(
    renderTable(
      ["Name", "", "Busy", "Waiting", "Open"],
      [
        ...rows("pool", "busy", "threads"),
        ...rows("database", "busy", "connections"),
        ...rows("redis", "pending", "connections"),
      ],
    ),
  );
}

function renderTimes({ age_ms: age, left_ms: left }) {
  const parts = [
    age === undefined ? "" : formatTime(age),
    typeof left === "number" ? `${formatTime(left)} left` : "",
  ];
  return el("span", "faint", parts.filter(Boolean).join(" · "));
}

function renderWaitTree(waits) {
  return waits?.length
    ? el(
        "ul",
        "",
        ...waits.map(wait =>
          el(
            "li",
            "",
            el("div", "row", el("code", "", wait.label), renderTimes(wait)),
            renderWaitTree(wait.waits),
          ),
        ),
      )
    : null;
}

function renderTitle(request) {
  const node = el("code", "", `${request.method} ${request.path}`);
  node.title = `${request.route}, on loop ${request.loop}`;
  return node;
}

function drawInFlight({ loops, requests, jobs }) {
  const isStreaming = each => each.state === "streaming"; // long-lived, so sorted last
  const oldest = requests
    .sort((a, b) => isStreaming(a) - isStreaming(b) || b.age_ms - a.age_ms)
    .slice(0, MAX_ROWS);
  const open = Math.max(sum(loops.map(loop => loop.in_flight)), oldest.length);
  const item = (badge, color, name, each) =>
    el(
      "article",
      "",
      el("div", "row", el("span", `badge ${color}`, badge), name, renderTimes(each)),
      renderWaitTree(each.waits),
    );
  $("flight-note").textContent =
    open > oldest.length ? `the oldest ${oldest.length} of ${formatCount(open)}` : "";
  $("flight").replaceChildren(
    ...oldest.map(each =>
      item(
        each.state,
        each.state === "handling" || isStreaming(each) ? "blue" : "amber",
        renderTitle(each),
        each,
      ),
    ),
    ...jobs.map(each => item("job", "violet", el("code", "", each.name), each)),
  );
  if (!$("flight").firstChild) $("flight").append(el("p", "faint", "Nothing is in flight."));
  $("alerts").replaceChildren(
    ...loops
      .filter(loop => loop.blocked)
      .map(loop =>
        el(
          "p",
          "badge red",
          `Loop ${loop.loop} has been blocked for ${formatTime(loop.lag_ms)}`,
          loop.running ? ` in ${loop.running}` : "",
          `. Its ${formatCount(loop.in_flight)} requests cannot be listed.`,
        ),
      ),
  );
}

function renderWaterfall({ operations, omitted, duration_ms: duration }) {
  const colors = { OW_OK: "blue", OW_CANCELLED: "faint" };
  const rows = operations
    .sort((a, b) => a.start_ms - b.start_ms)
    .flatMap(each => {
      const color = colors[each.status] ?? "red",
        label = el("code", "", each.label);
      label.title = each.label;
      return [
        el(
          "div",
          "row",
          label,
          each.status === "OW_OK" ? null : el("small", color, formatStatus(each.status)),
        ),
        renderBar(each.start_ms / duration, each.end_ms / duration, color),
        el("span", "faint", formatTime(each.end_ms - each.start_ms)),
      ];
    });
  return el(
    "div",
    "fall",
    ...rows,
    omitted ? el("code", "faint", `and ${formatCount(omitted)} more`) : null,
  );
}

function drawRecent({ slow, failed }) {
  const latest = [slow, failed]
    .flatMap(ring => ring.slice(0, MAX_ROWS / 2))
    .sort((a, b) => b.time - a.time);
  $("recent").replaceChildren(
    ...latest.map(each =>
      el(
        "article",
        "",
        el(
          "div",
          "row",
          el("span", `badge ${each.cause ? "red" : "amber"}`, String(each.status ?? "abandoned")),
          renderTitle(each),
          el("span", "", formatTime(each.duration_ms)),
        ),
        el(
          "div",
          "faint",
          [
            new Date(each.time).toLocaleTimeString("en-GB"),
            each.cause && formatStatus(each.cause),
            `${formatTime(each.running_ms)} running`,
            `id ${each.id}`,
          ]
            .filter(Boolean)
            .join(" · "),
        ),
        renderWaterfall(each),
      ),
    ),
  );
  if (!latest.length)
    $("recent").append(el("p", "faint", "No request has been slow or has failed."));
}

function drawHistory() {
  const all = getIntervals();
  document.title = `${history.program} · diagnostics`;
  $("program").textContent = history.program;
  $("process").textContent = `process ${history.pid}`;
  drawCharts(all);
  drawRoutes(all);
  if (!history.samples.length) return;
  drawUpstreams(history.samples.at(-1), all);
  drawPools(history.samples.at(-1));
}

async function fetchJson(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(5000) });
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response.json();
}

async function fetchHistory() {
  const more = await fetchJson(`history?after=${history.latest}`);
  const replaced = history.latest && (more.pid !== history.pid || more.latest < history.latest);
  return replaced
    ? fetchJson("history")
    : { ...more, samples: [...history.samples, ...more.samples].slice(-MAX_SAMPLES) };
}

function showStatus(state, color) {
  $("link").textContent = state;
  $("link").className = `badge ${color}`;
}

async function refresh() {
  const results = await Promise.all([
    fetchHistory(),
    fetchJson("requests"),
    fetchJson("recent"),
  ]).catch(() => null);
  if (paused) return;
  if (!results) return showStatus("not responding", "red");
  history = results[0];
  drawHistory();
  drawInFlight(results[1]);
  const selection = getSelection(); // so that an id can be copied
  if (selection.isCollapsed || !$("recent").contains(selection.anchorNode)) drawRecent(results[2]);
  showStatus("live", "green");
}

$("span").onchange = () => history.latest && drawHistory();
$("pause").onclick = () => {
  paused = !paused;
  $("pause").textContent = paused ? "Resume" : "Pause";
  if (paused) showStatus("paused", "amber");
};
for (;;) {
  if (!paused && !document.hidden) await refresh();
  await new Promise(resolve => setTimeout(resolve, 1000));
}
