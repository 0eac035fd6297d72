// Fills report.html from its data. The run's own text reaches the page as text nodes alone, and never
// reaches Plotly, which reads markup in its labels.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const STATUSES = ["fail", "warn", "pass", "skip"];
const MAX_ROWS = 500;

const byId = (id) => document.getElementById(id);
const colour = (status) => getComputedStyle(document.documentElement).getPropertyValue(`--${status}`);
const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const words = (name) => name.replaceAll("_", " ");
const statusOf = (share) => STATUSES.find((status) => share[status] > 0) ?? "skip";
// JSON has null for an infinite ratio.
const ratio = (value) => (value === null ? "∞" : value ? String(Number(value.toPrecision(3))) : "");
const inPackage = (source) => source.replace(/.*\/(site|dist)-packages\//, "");

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

const badge = (status) => make("span", `badge ${status}`, status);
const code = (text) => make("code", "", text);

function fill(id, children, otherwise) {
  byId(id).replaceChildren(...(children.length ? children : [make("p", "dim", otherwise)]));
}

function fillTable(id, titles, items, cells) {
  const row = (tag, values) =>
    make("tr", "", ...values.map((value, i) => make(tag, titles[i][1] ?? "", value)));
  const rows = items.slice(0, MAX_ROWS).map((item) => row("td", cells(item)));
  const table = make("table", "", row("th", titles.map(([title]) => title)), ...rows);
  const rest = items.length - rows.length;
  const more = rest ? [make("p", "dim", `${count(rest)} more; narrow the search.`)] : [];
  fill(id, rows.length ? [table, ...more] : [], "None.");
}

function showHeader() {
  const { run, totals } = data;
  const complete = totals.complete ? (totals.warned ? "warn" : "pass") : "incomplete";
  document.title = `${run.name} - opjudge`;
  byId("result").append(badge(totals.failed ? "fail" : complete));
  byId("name").append(run.name);
  byId("about").append(`${run.started}, standard ${run.standard} `, code(run.command));
  const shown = ["passed", "warned", "failed", "skipped", "undelivered"].filter(
    (key) => totals[key] || key === "failed",
  );
  const parts = shown.map((key) => `${count(totals[key])} ${key}`);
  byId("totals").append(`${parts.join(", ")}, of ${counted(totals.calls, "call")}`);
  const abrupt = data.last_calls.map(
    (call) => `rank ${call.rank} ended abruptly ${call.returned ? "after" : "inside"} ${call.op}`,
  );
  const replaced = data.unchecked
    .filter((item) => item.kind === "replaced")
    .map((item) => `this run was changed: --fix replaced the results of ${item.what}`);
  byId("gaps").append(...[...replaced, ...totals.gaps, ...abrupt].map((gap) => make("li", "", gap)));
  const unjudged = [
    ...data.skips.map((skip) => [`skipped, ${words(skip.cause)}`, skip.count]),
    ...data.unchecked.map((item) => [`${words(item.kind)}: ${item.what}`, item.count]),
  ];
  byId("unchecked").append(...unjudged.map(([what, n]) => make("li", "", `${what} (${count(n)})`)));
  byId("listed").append(
    `The first ${data.listed_of_a_kind} of each operator and cause. `,
    code("opjudge report --format json"),
    " lists all.",
  );
}

function finding(group, status) {
  const { first_step: first, last_step: last, places, ranks, shapes } = group;
  const steps = first === last ? `step ${first}` : `steps ${first}-${last}`;
  const head = (items, limit) => (items.length > limit ? [...items.slice(0, limit), "…"] : items);
  const lines = places.map((place) =>
    make("p", "", code(`${place.module} ${inPackage(place.source)}`), ` (${place.phase})`),
  );
  const more = make("details", "", make("summary", "", `${lines.length - 3} more`), ...lines.slice(3, MAX_ROWS));
  return make(
    "article",
    status,
    make("h3", "", `${group.op} `, make("span", "dim", `${group.dtype}, ${words(group.cause)}`)),
    make("p", "", group.reason),
    make("p", "name", group.contrast),
    ...lines.slice(0, 3),
    ...(lines.length > 3 ? [more] : []),
    make(
      "p",
      "dim",
      `${counted(group.count, "call")} in ${steps} on rank ${head(ranks, 16).join(", ")}; `,
      `shape ${head(shapes.map((shape) => `[${shape.join(", ")}]`), 4).join(" ")}; first call `,
      code(group.first_id),
    ),
    make("p", "", code(group.repro)),
  );
}

function showOverflow(first) {
  byId("overflow").hidden = false;
  byId("overflow").append(
    make(
      "article",
      first.kind === "kernel" ? "fail" : "warn",
      make("h3", "", `${first.op} `, make("span", "dim", `${first.dtype}, step ${first.step}, rank ${first.rank}`)),
      make("p", "", first.reason),
      make("p", "", code(`${first.module} ${inPackage(first.source)}`), ` (${first.phase})`),
      make("p", "dim", `${counted(first.count, "call")} made NaN or infinity; first call `, code(first.id)),
    ),
  );
}

function moduleTree(modules) {
  const node = (name) => ({ name, children: new Map(), pass: 0, warn: 0, fail: 0, skip: 0 });
  const root = node("all");
  for (const share of modules) {
    const path = [root];
    for (const name of share.name ? share.name.split(".") : []) {
      const { children } = path.at(-1);
      if (!children.has(name)) children.set(name, node(name));
      path.push(children.get(name));
    }
    for (const step of path) for (const status of STATUSES) step[status] += share[status];
  }
  return root;
}

// Children are made when a branch opens, since a large model has thousands.
function branch(node, opens) {
  const counts = STATUSES.filter((s) => node[s]).map((s) => `${count(node[s])} ${s}`);
  const label = [make("b", `name ${statusOf(node)}`, node.name), " ", make("span", "dim", counts.join(", "))];
  if (!node.children.size) return make("div", "leaf", ...label);
  const details = make("details", "", make("summary", "", ...label));
  const expand = () => {
    if (details.children.length > 1) return;
    const order = new Intl.Collator("en", { numeric: true }).compare;
    for (const child of [...node.children.values()].sort((a, b) => order(a.name, b.name))) {
      details.append(branch(child, opens));
    }
  };
  details.ontoggle = expand;
  details.open = opens(node);
  if (details.open) expand();
  return details;
}

function showMatching() {
  const terms = byId("search").value.toLowerCase().split(/\s+/);
  const wanted = byId("status").value;
  const matches = (...texts) => {
    const text = texts.join(" ").toLowerCase();
    return terms.every((term) => text.includes(term));
  };
  const shares = (all) => all.filter((share) => (!wanted || share[wanted]) && matches(share.name));

  const findings = Object.entries({ fail: data.failures, warn: data.warnings }).flatMap(([status, groups]) =>
    groups
      .filter((g) => matches(g.op, g.dtype, words(g.cause), g.reason, ...g.places.flatMap(Object.values)))
      .filter(() => !wanted || wanted === status)
      .slice(0, MAX_ROWS)
      .map((group) => finding(group, status)),
  );
  fill("findings", findings, "None.");

  const modules = shares(data.modules);
  const root = moduleTree(modules);
  let opened = 0;
  const opens = (node) => node === root || ((node.fail + node.warn > 0 || terms[0] !== "") && ++opened < 200);
  fill("modules", modules.length ? [branch(root, opens)] : [], "None.");

  const columns = [["Operator"], ...[...STATUSES, "error"].map((title) => [title, "number"])];
  const operators = shares(data.operators).sort(
    (a, b) => b.fail - a.fail || b.warn - a.warn || b.skip - a.skip || b.pass - a.pass,
  );
  fillTable("operators", columns, operators, (share) => [
    make("span", `name ${statusOf(share)}`, share.name),
    ...STATUSES.map((status) => (share[status] ? count(share[status]) : "")),
    ratio(share.ratio),
  ]);

  const calls = data.calls.filter(
    (c) => (!wanted || c.status === wanted) && matches(c.id, c.op, c.module, c.source, c.phase, words(c.cause), c.reason),
  );
  const titles = [[""], ["Step", "number"], ["Rank", "number"], ["Operator"], ["Where"], ["Reason"], ["Call", "number"]];
  fillTable("calls", titles, calls, (call) => [
    badge(call.status),
    call.step,
    call.rank,
    call.op,
    code(`${call.module} ${inPackage(call.source)}`),
    call.reason,
    code(call.id),
  ]);
}

function plot(id, traces, xaxis, yaxis, limit) {
  const shapes = limit ? [{ type: "line", line: { dash: "dot", width: 1, color: colour("fail") }, ...limit }] : [];
  const layout = { xaxis, yaxis, shapes, showlegend: false, bargap: 0.1, margin: { l: 56, r: 8, t: 8, b: 40 } };
  Plotly.newPlot(id, traces, layout, { displayModeBar: false, responsive: true });
}

function showPlots() {
  const { stretches, ratios, least_decade: least, bins_per_decade: perDecade } = data;
  const [floor, ceiling] = [10 ** least, 10 ** (least + ratios.length / perDecade)];
  const overAllowance = { title: { text: "error / allowance" } };
  const steps = stretches.map((share) => share.name);
  const errors = {
    x: steps,
    y: stretches.map((share) => Math.max(share.ratio ?? ceiling, floor)),
    text: stretches.map((share) => `${count(share.fail)} failed, ${count(share.pass)} passed`),
    mode: "lines+markers",
    line: { width: 1, color: colour("skip") },
    marker: { size: steps.length > 100 ? 4 : 8, color: stretches.map((share) => colour(statusOf(share))) },
  };
  const stepAxis = {
    title: { text: data.stretch_steps > 1 ? `step, in stretches of ${data.stretch_steps}` : "step" },
    zeroline: false,
    dtick: steps.at(-1) - steps[0] < 10 ? 1 : undefined,
  };
  plot("steps", [errors], stepAxis, { type: "log", exponentformat: "power", ...overAllowance }, { xref: "paper", x0: 0, x1: 1, y0: 1, y1: 1 });

  const middles = ratios.map((_, bin) => least + (bin + 0.5) / perDecade);
  const histogram = {
    type: "bar",
    x: middles,
    y: ratios,
    hoverinfo: "y",
    marker: { color: middles.map((decade) => colour(decade > 0 ? "fail" : "pass")) },
  };
  const tickvals = Array.from({ length: ratios.length / perDecade / 2 + 1 }, (_, i) => least + 2 * i);
  const ticktext = tickvals.map((decade) => (decade ? `10<sup>${decade}</sup>` : "1"));
  // From below 1, so that a single call has a bar.
  const range = [-0.3, Math.log10(Math.max(...ratios, 1)) + 0.2];
  const calls = { type: "log", dtick: 1, range, title: { text: "calls" } };
  plot("ratios", [histogram], { tickvals, ticktext, ...overAllowance }, calls, { yref: "paper", y0: 0, y1: 1, x0: 0, x1: 0 });
}

function showMap() {
  const { shape, columns, ratios } = data.maps[byId("map-of").value];
  const width = shape.at(-1) ?? 1;
  const height = shape.slice(0, -1).reduce((a, b) => a * b, 1);
  const rows = ratios.length / columns;
  const edges = (cells, size) => Array.from({ length: cells + 1 }, (_, i) => (i * size) / cells - 0.5);
  const byRow = (values) => Array.from({ length: rows }, (_, row) => values.slice(row * columns, (row + 1) * columns));
  const heatmap = {
    type: "heatmap",
    x: edges(columns, width),
    y: edges(rows, height),
    z: byRow(ratios.map((value) => Math.log10(Math.max(value, 1e-9)))),
    text: byRow(ratios.map((value) => ratio(value >= 1e29 ? null : value) || "0")),
    hovertemplate: "%{text}x the allowance<extra></extra>",
    zmin: -1,
    zmax: 3,
    colorscale: [[0, "#f1f7f3"], [0.25, "#9fd1b4"], [0.2501, "#fbd5a5"], [0.6, colour("fail")], [1, "#5c0b0b"]],
    colorbar: { title: { text: "error / allowance", side: "right" }, tickvals: [-1, 0, 1, 2, 3], ticktext: ["0.1", "1", "10", "100", "1000"], thickness: 12 },
  };
  const axis = (text, size) => ({ title: { text }, zeroline: false, dtick: size < 10 ? 1 : undefined });
  const leading = shape.length > 1 ? `[${shape.slice(0, -1).join(", ")}], flattened` : "";
  plot("map", [heatmap], axis("last dimension", width), { ...axis(leading, height), autorange: "reversed" });
}

function showMaps() {
  for (const [index, map] of data.maps.entries()) {
    const { op, dtype, cause } = data.failures[index];
    if (map.columns) byId("map-of").append(new Option(`${op}, ${dtype}, ${words(cause)}`, index));
  }
  if (!byId("map-of").length) return;
  byId("mapped").hidden = false;
  byId("map-of").onchange = showMap;
  showMap();
}

showHeader();
showMatching();
data.overflows.slice(0, 8).forEach(showOverflow);
showMaps();
showPlots();
byId("search").oninput = byId("status").onchange = showMatching;
