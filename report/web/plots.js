// What all plots share: their look, and how they are drawn.

const INK = "#1c2733",
  FAINT = "#5d6b7a",
  BLUE = "#1f5fa8",
  AMBER = "#f5a623";
const RED = "#e5283c",
  GREEN = "#1fae66",
  PINK = "#e0359c";

const MEASURED = { symbol: "circle", color: "white", line: { color: INK, width: 1 } };
const MARKERS = {
  "outside the limits": {
    symbol: "square",
    size: 6,
    color: "#cfd5dc",
    line: { color: INK, width: 0.5 },
  },
  "rejected by the gate": {
    symbol: "triangle-down",
    size: 9,
    color: "white",
    line: { color: RED, width: 1.2 },
  },
  "voted good": {
    symbol: "triangle-up",
    size: 11,
    color: GREEN,
    line: { color: "white", width: 1 },
  },
  "voted bad": {
    symbol: "triangle-down",
    size: 11,
    color: RED,
    line: { color: "white", width: 1 },
  },
  "struck out": { symbol: "circle-x", size: 10, color: "#cfd5dc", line: { color: INK, width: 1 } },
  failed: { symbol: "x", size: 10, color: RED, line: { color: "white", width: 1 } },
};
const dotSize = (largest) =>
  Math.max(3, Math.min(largest, (13 * largest) / Math.sqrt(page.rows.length + 1)));

/** Steps as markers that can be hovered over and clicked. `place` gives a row's [x, y]. */
function stepTrace(rows, place, look, quantity = objective() ?? PLACES) {
  const places = rows.map(place),
    { name, of, words = (value) => `${name} = ${number(value)}` } = quantity;
  return {
    mode: "markers",
    x: places.map(([x]) => x),
    y: places.map(([, y]) => y),
    customdata: rows.map((row) => row.step),
    text: rows.map((row) =>
      plain(`step ${row.step}${of(row) == null ? "" : `: ${words(of(row))}`}`),
    ),
    hoverinfo: "text",
    ...look,
  };
}

/** A title as lines that fit beside the shortest axis or colour bar. */
const wrapped = (title) =>
  (title.match(/.{1,26}$|.{1,25}[ _]|.{1,26}/gu) ?? []).map(plain).join("<br>");

const axisLayout = (title, more) => ({
  type: "linear",
  title: { text: wrapped(title), standoff: 6 },
  automargin: true,
  exponentformat: "power",
  showgrid: false,
  zeroline: false,
  showline: true,
  linecolor: FAINT,
  ticks: "outside",
  ticklen: 4,
  ...more,
});

/** Where an input's value is drawn: a log axis has its `offset` added, to make room for a zero. */
const shifted = ({ offset = 0 }, value) => (value == null ? null : value + offset);
const unshifted = ({ offset = 0 }, place) => place - offset;
/** A place as Plotly's ranges and annotations take it: on a log axis, its logarithm. */
const inRange = (input, place) => (input?.scale === "log" ? Math.log10(place) : place);

/** The type and the ticks of a log axis. With an offset, the ticks still name the true values. */
function logAxis(input) {
  if (input.scale !== "log") return {};
  const { low, high, offset } = input;
  const decades = Math.log10(high / low);
  if (!offset)
    return { type: "log", tickformat: "~g", dtick: decades > 2 ? Math.ceil(decades / 6) : "D2" };
  const values = [low];
  for (let power = Math.ceil(Math.log10(offset)); 10 ** power <= high; power++)
    values.push(10 ** power);
  return {
    type: "log",
    tickvals: values.map((value) => shifted(input, value)),
    ticktext: values.map((value) => number(value)),
  };
}

/** Plotly lets an area be dragged out only on a plot with markers. */
const SELECTABLE = { x: [null], y: [null], mode: "markers", showlegend: false };
const selecting = (dragmode, selectdirection) => ({
  dragmode,
  selectdirection,
  selections: [],
  selectionrevision: Math.random(), // drops Plotly's outline; the page draws its own
});

/** The first `count` children of an element, made as needed. Any others are hidden. */
function panelsIn(id, count, make) {
  const holder = byId(id);
  for (let i = holder.children.length; i < count; i++) holder.append(make(i));
  [...holder.children].forEach((panel, i) => (panel.hidden = i >= count));
  return [...holder.children].slice(0, count);
}

const NARROW = 500,
  SHORTEST_BAR = 190;

/** A plot's size. Given room, a map to scale takes only what it fills, so its colour bar matches. */
function fitted({ clientWidth: width, clientHeight: height }, { l, r, t, b }, aspect) {
  const slack = 12,
    room = width - l - r - slack,
    across = Math.min(room, (height - t - b) / aspect);
  if (!aspect || (width < NARROW && across === room)) return { width, height };
  return { width: across + l + r + slack, height: Math.max(across * aspect, SHORTEST_BAR) + t + b };
}

/**
 * Draw a plot, keeping the person's zoom; with no figure, hide it and the panel it fills.
 * A figure's `select` takes a dragged range, and its `cell` a click beside the steps.
 * Its `redrawn` is called after each drawing, a zoom's too.
 */
function plot(id, figure) {
  const element = byId(id);
  (element.closest("#panels > article") ?? element).hidden = !figure;
  if (figure) queueMicrotask(() => paint(element, figure)); // by then every panel has its room
}

function paint(element, figure) {
  const first = !element.on,
    margin = { l: 50, r: 10, t: figure.layout.showlegend ? 30 : 14, b: 44 },
    { aspect, ...layout } = { margin, ...figure.layout };
  element.figure = figure;
  element.fit = () => fitted(element, layout.margin, aspect);
  Plotly.react(
    element,
    figure.traces,
    {
      ...element.fit(),
      font: { family: "Helvetica Neue, Arial, sans-serif", size: 12, color: INK },
      legend: {
        orientation: "h",
        x: 0,
        y: 1,
        yanchor: "bottom",
        tracegroupgap: 0,
        bgcolor: "rgba(0, 0, 0, 0)",
      },
      showlegend: false,
      hovermode: "closest",
      hoverdistance: 12,
      uirevision: "kept",
      ...layout,
    },
    {
      displaylogo: false,
      showTips: false,
      modeBarButtons: [
        [...(figure.select ? ["select2d"] : []), "zoom2d", "pan2d", "resetScale2d", "toImage"],
      ],
      toImageButtonOptions: { format: "svg", filename: element.id, width: null, height: null },
    },
  );
  figure.redrawn?.();
  if (!first) return;
  element.on("plotly_afterplot", () => element.figure.redrawn?.());
  new ResizeObserver(() => {
    if (element.clientWidth && element.fit().width !== element.layout.width)
      Plotly.relayout(element, element.fit());
  }).observe(element);
  element.on("plotly_click", ({ points: [{ customdata, pointIndex, data }] }) => {
    if (customdata != null) choose(customdata);
    else if (data.meta === "cells") element.figure.cell?.(pointIndex);
  });
  element.on("plotly_selected", (area) => area?.range && element.figure.select?.(area.range));
}
