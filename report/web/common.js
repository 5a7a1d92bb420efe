// What every part of the page shares: its content, and how that is put into words.
"use strict";

const page = {
  facts: null, // the store: see facts.py
  rows: [],
  beliefs: null, // the model: see beliefs.py
  spectra: new Map(), // by step, once unpacked or asked for
  loadSpectra: null, // async steps => bundles, as packing.py makes them
  loadFrames: null, // async step => frames by step and signal, as pictures.py makes them
  loadSurvey: null, // async () => the survey image
  survey: null, // that image, while the person wants it under the points
  chosen: null, // the step that the person picked, if any
  place: null, // the unmeasured point whose predicted spectrum is on show, if any
  quantity: null, // the key of what the main map shows: see quantities.js
  band: null, // the band that the person dragged: {range, hasEnds, baseline}
  pair: null, // which inputs the maps show
  tool: null, // what a gesture on the map does, if not inspect and zoom: {dragmode, hint, click, select}
  draft: null, // an event that the person is about to confirm
  revision: 0, // counts changes to the rows and the events
};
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

const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function number(value, digits = 6) {
  if (value == null) return "–";
  const size = Math.abs(value),
    short = Number(value.toPrecision(digits));
  return size && (size < 1e-4 || size >= 1e7) ? short.toExponential() : String(short);
}

/** An input's value, rounded to about what a pointer can pick: a thousandth of the input's range. */
function position({ low, high, step }, value) {
  const grain = Math.min((high - low) / 1000, step || Infinity, Math.abs(value) / 100 || Infinity);
  return String(Number(value.toFixed(Math.max(0, Math.min(-Math.floor(Math.log10(grain)), 15)))));
}

/** An input's value in full: to six digits, or more if its range lies far from zero. */
function setting(axis, value, digits = 6, units = page.facts.inputs[axis].units) {
  const { low, high, step, categories } = page.facts.inputs[axis];
  if (value == null) return "?";
  if (categories) return categories[Math.round(value)];
  if (step && Math.abs(value) < 1e-9 * step) value = 0; // what rounding left of a grid's zero
  const grain = Math.min((high - low) / 1000, step || Infinity),
    needed = Math.ceil(Math.log10(Math.abs(value) / grain)) || 0;
  return `${number(value, Math.min(Math.max(digits, needed), 15))}\u00a0${units}`.trim();
}

/** A point in words, with each sequence whole. In brief, it has fewer digits and no units. */
function where(point, brief = false) {
  const { inputs } = page.facts,
    value = (axis) => (brief ? setting(axis, point[axis], 3, "") : setting(axis, point[axis]));
  return [...groupBy(inputs.keys(), (axis) => inputs[axis].sequence ?? inputs[axis].name)]
    .map(([name, own]) => `${name}\u00a0=\u00a0${own.map(value).join("")}`)
    .join(", ");
}

/** The one word that says how a step is drawn. */
function standing(row) {
  if (row.status !== "ok") return row.status === "measured" ? "pending" : "failed";
  if (page.facts.struck.has(row.step)) return "struck out";
  const vote = page.facts.votes[row.step];
  if (vote === false) return "voted bad";
  const why = page.beliefs?.rejected?.[row.step]; // the facts know of people's acts sooner
  if (why === "outside the limits") return why;
  if (vote) return "voted good";
  return why === "rejected by the gate" ? why : "measured";
}
const trusted = (row) => ["measured", "voted good"].includes(standing(row));
function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function extremes(values) {
  const known = values.filter((value) => value != null);
  return known.length
    ? [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))]
    : [0, 1];
}

const drawn = new Map();
/** Whether `id` was last drawn from something other than `key`. */
function outdated(id, key) {
  const [before, now] = [drawn.get(id), JSON.stringify(key)];
  drawn.set(id, now);
  return before !== now;
}
