// What every part of the page shares: its content, text, and the look of a plot.
"use strict";

const page = {
  facts: null, // the store: see facts.py
  rows: [],
  beliefs: null, // the model: see beliefs.py
  spectra: new Map(), // by step, once unpacked or asked for
  loadSpectra: null, // async steps => bundles, as packing.py makes them
  chosen: null, // the step that the person picked, if any
  pair: null, // which inputs the maps show
  tool: null, // what a gesture on the map does, if not inspect and zoom: {dragmode, hint, click, select}
  draft: null, // an event that the person is about to confirm
  revision: 0, // counts changes to the rows and the events
};
const INK = "#1c2733", FAINT = "#5d6b7a", BLUE = "#1f5fa8", AMBER = "#f5a623";
const RED = "#e5283c", GREEN = "#1fae66", PINK = "#e0359c";

const byId = (id) => document.getElementById(id);

/** An element. Strings among its children become text, never markup. */
function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Show a line of text, or hide its element if there is none. */
function say(id, text) {
  const element = byId(id);
  element.hidden = !text;
  if (element.textContent !== (text || "")) element.textContent = text || "";
}

/** Plotly reads tags and templates in its labels; people's text passes through here first. */
const plain = (text) => String(text).replace(/[&<>%$]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function number(value) {
  if (value == null) return "–";
  const size = Math.abs(value), short = Number(value.toPrecision(4));
  return size && (size < 1e-4 || size >= 1e7) ? short.toExponential() : String(short);
}
const percent = (chance) => (chance > 0.99 ? ">99%" : chance < 0.01 ? "<1%" : `${Math.round(100 * chance)}%`);

/** An input's value, to a thousandth of its range or to its step, however far from zero it lies. */
function position({ low, high, step }, value) {
  const decimals = -Math.floor(Math.log10(Math.min((high - low) / 1000, step || Infinity)));
  return String(Number(value.toFixed(Math.max(0, Math.min(decimals, 15)))));
}

function setting(axis, value) {
  const input = page.facts.inputs[axis];
  if (value == null) return "?";
  return input.categories ? input.categories[value] : `${position(input, value)}\u00a0${input.units}`.trim();
}

/** A point in words; of very many inputs, only the first. */
function where(point, most = 8) {
  const parts = point.slice(0, most).map((value, axis) => `${page.facts.inputs[axis].name}\u00a0=\u00a0${setting(axis, value)}`);
  return parts.join(", ") + (point.length > most ? ", …" : "");
}

function objective(which = 0) {
  const [name, sign] = page.facts.objectives[which];
  const column = page.facts.features.indexOf(name);
  return { name, sign, of: (row) => row.values[column] };
}

/** The one word that says how a step is drawn. */
function standing(row) {
  if (row.status !== "ok") return row.status === "measured" ? "pending" : "failed";
  if (page.facts.struck.has(row.step)) return "struck out";
  const vote = page.facts.votes[row.step];
  if (vote === false) return "voted bad";
  if (page.beliefs?.outsideLimits?.includes(row.step)) return "outside the limits";
  if (vote) return "voted good";
  return page.beliefs?.rejected?.includes(row.step) ? "rejected by the gate" : "measured";
}
const trusted = (row) => ["measured", "voted good"].includes(standing(row));
const MARKERS = {
  "measured": { symbol: "circle", color: "white", line: { color: INK, width: 1 } },
  "outside the limits": { symbol: "square", size: 6, color: "#cfd5dc", line: { color: INK, width: 0.5 } },
  "rejected by the gate": { symbol: "triangle-down", size: 9, color: "white", line: { color: RED, width: 1.2 } },
  "voted good": { symbol: "triangle-up", size: 11, color: GREEN, line: { color: "white", width: 1 } },
  "voted bad": { symbol: "triangle-down", size: 11, color: RED, line: { color: "white", width: 1 } },
  "struck out": { symbol: "circle-x", size: 10, color: "#cfd5dc", line: { color: INK, width: 1 } },
  "failed": { symbol: "x", size: 10, color: RED, line: { color: "white", width: 1 } },
};
const dotSize = (largest) => Math.max(3, Math.min(largest, 13 * largest / Math.sqrt(page.rows.length + 1)));

/** Steps as markers that can be hovered over and clicked. `place` gives a row's [x, y]. */
function stepTrace(rows, place, look) {
  const places = rows.map(place), goal = objective();
  return {
    mode: "markers",
    x: places.map(([x]) => x),
    y: places.map(([, y]) => y),
    customdata: rows.map((row) => row.step),
    text: rows.map((row) => plain(`step ${row.step}: ${goal.name} = ${number(goal.of(row))}`)),
    hoverinfo: "text",
    ...look,
  };
}

/** The spectra of some steps, each {x, y, thinned}, or null where there is none. */
async function spectraOf(steps) {
  const lacking = steps.filter((step) => !page.spectra.has(step));
  if (lacking.length) {
    const bundles = await page.loadSpectra(lacking);
    for (const step of lacking) {
      const bundle = bundles.find(({ rows }) => step in rows);
      page.spectra.set(step, bundle ? unpack(bundle, step) : null);
    }
  }
  return steps.map((step) => page.spectra.get(step));
}

function unpack({ axis, thinned, rows }, step) {
  const [low, unit, text] = rows[step];
  const levels = new Uint16Array(Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0)).buffer);
  return { x: axis, y: Array.from(levels, (level) => (level === 0xffff ? null : low + unit * level)), thinned };
}

function extremes(values) {
  const known = values.filter((value) => value != null);
  return known.length ? [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))] : [0, 1];
}

/** A small picture of a spectrum, with the features' ranges; far lighter than a plot. */
function sketch({ x, y }) {
  const shape = (tag, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  const scale = ([low, high]) => (value) => (1000 * (value - low)) / (high - low || 1);
  const across = scale(extremes(x)), up = scale(extremes(y));
  const line = y.map((value, i) =>
    value == null ? "" : `${y[i - 1] == null ? "M" : "L"}${across(x[i]).toFixed(1)} ${(1000 - up(value)).toFixed()}`);
  const picture = shape("svg", { class: "sketch", viewBox: "0 -30 1000 1060", preserveAspectRatio: "none" });
  for (const [, [from, to]] of page.facts.spans) {
    picture.append(shape("rect", { x: across(Math.min(from, to)), width: Math.abs(across(to) - across(from)), height: 1000 }));
  }
  picture.append(shape("path", { d: line.join("") }));
  return picture;
}

const axisLayout = (title, more) => ({
  type: "linear", title: { text: plain(title), standoff: 6 }, automargin: true, exponentformat: "power",
  showgrid: false, zeroline: false, showline: true, linecolor: FAINT, ticks: "outside", ticklen: 4,
  ...more,
});

const drawn = new Map();
/** Whether `id` was last drawn from something other than `key`. */
function outdated(id, key) {
  const [before, now] = [drawn.get(id), JSON.stringify(key)];
  drawn.set(id, now);
  return before !== now;
}

/** A plot's size. A map drawn to scale takes no more than it fills, so that its colour bar matches it. */
function fitted({ clientWidth: width, clientHeight: height }, { l, r, t, b }, aspect) {
  if (!aspect) return { width, height };
  const slack = 12, across = Math.min(width - l - r - slack, (height - t - b) / aspect);
  return { width: across + l + r + slack, height: across * aspect + t + b };
}

/** Draw a plot, keeping the person's zoom; with no figure, hide it and the panel it fills. */
function plot(id, figure) {
  const element = byId(id), first = !element.on;
  (element.closest(".panels article") ?? element).hidden = !figure;
  if (!figure) return;
  const { aspect, ...layout } = { margin: { l: 50, r: 10, t: 14, b: 44 }, ...figure.layout };
  element.fit = () => fitted(element, layout.margin, aspect);
  Plotly.react(element, figure.traces, {
    ...element.fit(),
    font: { family: "Helvetica Neue, Arial, sans-serif", size: 12, color: INK },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", tracegroupgap: 0, bgcolor: "rgba(0, 0, 0, 0)" },
    showlegend: false, hovermode: "closest", hoverdistance: 12, uirevision: "kept",
    ...layout,
  }, {
    displaylogo: false, showTips: false,
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
    toImageButtonOptions: { format: "svg", filename: id, width: null, height: null },
  });
  if (!first) return;
  new ResizeObserver(() => {
    if (element.clientWidth && element.fit().width !== element.layout.width) Plotly.relayout(element, element.fit());
  }).observe(element);
  element.on("plotly_click", ({ points: [{ customdata }] }) => customdata == null || choose(customdata));
  element.on("plotly_selected", (area) => area?.range && page.tool?.select?.(area.range));
}
