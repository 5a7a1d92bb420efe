// The maps. With one input a map is a curve; with more, an image over two of them.

const LAYERS = {
  sd: {
    title: ({ key, name }) => (key === "phases" ? "chance of another phase" : `sd of ${name}`),
    colorscale: [
      [0, "#fffaf0"],
      [0.5, "#e8997a"],
      [1, "#5b1a52"],
    ],
  },
  interest: {
    title: () => "of interest",
    colorscale: [
      [0, "#eef1f4"],
      [1, "#a9dfc7"],
    ],
    zmin: 0,
    zmax: 1,
    showscale: false,
  },
  gate: {
    title: () => "chance of a sound result",
    colorscale: [
      [0, "#b2182b"],
      [0.5, "#f7f7f7"],
      [1, "#2166ac"],
    ],
    zmin: 0,
    zmax: 1,
  },
};
LAYERS.firstGate = LAYERS.gate;

/** The map of the inputs on show. Until the model has answered, bare axes. */
function baseMap() {
  const axes = page.facts.inputs.slice(0, 2);
  const bare = {
    axes: axes.map((_, axis) => axis),
    ticks: axes.map(({ low, high }) => [low, high]),
    layers: {},
  };
  const maps = page.beliefs?.maps ?? [bare];
  return maps.find((map) => String(map.axes) === page.pair) ?? maps[0];
}

const isCurve = (map) => map.axes.length === 1;
const inputsOf = (map) => map.axes.map((axis) => page.facts.inputs[axis]);
function placeOn(map, point, value) {
  const [x, y = value] = map.axes.map((axis) => shifted(page.facts.inputs[axis], point[axis]));
  return [x, y];
}
const cellCentres = (map) =>
  inputsOf(map).map((input, which) => map.ticks[which].map((tick) => shifted(input, tick)));

/** Ticks for a categorical axis: its labels, or as many of them as there is room for. */
function categoryTicks(categories, most) {
  const tickvals = [...categories.keys()].filter(
    (code) => code % Math.ceil(categories.length / most) === 0,
  );
  return { tickvals, ticktext: tickvals.map((code) => plain(categories[code])) };
}

function mapLayout(map, curveTitle, mostLabels) {
  const [xaxis, yaxis] = map.axes.map((axis, which) => {
    const input = page.facts.inputs[axis],
      { label, categories } = input,
      [low, high] = [input.low, input.high].map((end) => inRange(input, shifted(input, end))),
      ticks = map.ticks[which];
    const margin =
      page.beliefs?.maps && ticks.length > 1 ? (high - low) / (ticks.length - 1) / 2 : 0;
    const padding = Math.max(margin, (high - low) / 100) || 0.5;
    return axisLayout(label, {
      range: [low - padding, high + padding],
      constrain: "domain",
      constraintoward: ["right", "top"][which],
      mirror: !isCurve(map),
      ...logAxis(input),
      ...(categories && categoryTicks(categories, mostLabels)),
    });
  });
  return {
    xaxis,
    yaxis: yaxis ? { ...yaxis, scaleanchor: map.aspect ? "x" : false } : axisLayout(curveTitle),
    uirevision: String(map.axes),
    aspect: map.aspect,
    margin: { l: 46, r: isCurve(map) ? 10 : 62, t: 14, b: 44 },
  };
}

const colorbar = (title) => ({
  title: { text: wrapped(title), side: "right", font: { size: 12 } },
  thickness: 12,
  outlinewidth: 0,
  xpad: 4,
  ypad: 0,
  exponentformat: "power",
});

function layerTrace(map, name, look) {
  const [x, y] = cellCentres(map),
    values = map.layers[name],
    meta = "cells",
    exact = inputsOf(map).every(({ offset }) => !offset);
  if (isCurve(map))
    return {
      meta,
      x,
      y: values,
      mode: "lines",
      line: { color: BLUE },
      hoverinfo: exact ? "x+y" : "y",
      showlegend: false,
    };
  const [across, up] = map.axes.map((axis) => plain(page.facts.inputs[axis].name));
  const at = exact ? ` at ${across} = %{x}, ${up} = %{y}` : "",
    hovertemplate = `%{z:.4~g}${at}<extra></extra>`;
  return { type: "heatmap", meta, x, y, z: values, hovertemplate, hoverongaps: false, ...look };
}

/** The stage's path: all of it faintly, and the last few moves clearly. */
function pathTraces(map) {
  const path = (rows, line, more) => {
    const places = rows.map((row) => placeOn(map, row.point, row.step / page.rows.length));
    return {
      x: places.map(([x]) => x),
      y: places.map(([, y]) => y),
      mode: "lines",
      line,
      hoverinfo: "skip",
      ...more,
    };
  };
  const faint = Math.min(0.35, 40 / page.rows.length + 0.02);
  return [
    path(page.rows, { color: `rgba(93, 107, 122, ${faint})`, width: 0.7 }),
    path(
      page.rows.slice(-6),
      { color: INK, width: 1.5 },
      { mode: "lines+markers", marker: { size: 4 } },
    ),
  ];
}

/** Closed rings of [x, y] on a map, as one line. */
function ringsTrace(map, rings, look) {
  const [x, y] = inputsOf(map).map((input, which) =>
    rings.flatMap((ring) => [...ring.map((point) => shifted(input, point[which])), null]),
  );
  return { x, y, mode: "lines", hoverinfo: "skip", showlegend: false, ...look };
}

/** The edge of the sample's area, on the map of its two inputs. */
function areaTraces(map) {
  const { axes, rings } = page.beliefs?.area ?? {},
    look = { name: "area", line: { color: INK, width: 1.5 } };
  return String(axes) === String(map.axes) ? [ringsTrace(map, rings, look)] : [];
}

const isEverywhere = ({ layers }) => !layers.interest?.flat().includes(0);

function smallMap(map, name) {
  const { title: titleOf, ...look } = LAYERS[name],
    title = titleOf(shownQuantity());
  if (!map.layers[name] || saysNothing(name, map.layers[name])) return null;
  const traces = [layerTrace(map, name, { ...look, colorbar: colorbar(title) })];
  const layout = mapLayout(map, title, 10);
  if (name === "interest") {
    if (!objective() && isEverywhere(map)) return null;
    if (isCurve(map)) {
      Object.assign(traces[0], {
        fill: "tozeroy",
        fillcolor: look.colorscale[1][1],
        line: { width: 0, shape: "hvh" },
      });
      layout.yaxis = axisLayout("time →", { showticklabels: false, ticks: "", range: [0, 1] });
    }
    traces.push(...pathTraces(map));
  }
  return { traces: [...traces, ...areaTraces(map)], layout };
}

function drawPairs() {
  const maps = page.beliefs?.maps ?? [];
  if (page.beliefs?.informed) page.pair = String(baseMap().axes);
  const pairs = maps.map(({ axes }) => axes).sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  if (!outdated("pair", [pairs, page.pair])) return;
  const names = (axes) => axes.map((axis) => page.facts.inputs[axis].name).join(" and ");
  byId("pair").replaceChildren(
    ...pairs.map((axes) => new Option(names(axes), axes, false, String(axes) === page.pair)),
  );
  byId("pair").hidden = maps.length < 2;
}

function mapNote(isPredicted) {
  if (!page.rows.length) return "Nothing has been measured yet.";
  const behind = page.rows.length - (page.beliefs?.steps ?? 0),
    elsewhere =
      isPredicted && page.beliefs.cube?.places ? ", or elsewhere for a predicted one" : "",
    first = quantities().find(({ key }) => key !== "phases");
  return [
    isPredicted &&
      shownQuantity().key === "phases" &&
      "The colour is the main component's, paler where that is in doubt.",
    `Click a point for its ${page.facts.hasSpectra ? `spectrum${elsewhere}` : "details"}.`,
    "Drag to zoom; double-click to zoom out.",
    isPredicted &&
      page.facts.inputs.length > 2 &&
      `Over the other inputs, each cell shows the point with the best predicted ${first.name}.`,
    isPredicted && behind > 1 && `The prediction is ${behind} steps behind.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function drawMaps() {
  const base = baseMap(),
    quantity = shownQuantity(),
    survey = showsSurvey(base),
    model = [page.beliefs?.version, page.pair],
    shown = [...model, quantity.key, shownBand()];
  let map;
  const laid = () => (map ??= mapOf(base, quantity)),
    moved = outdated("ring", [shownStep(), page.place]);
  if (outdated("map", [shown, page.revision, page.tool?.hint, page.draft, survey])) {
    const isPredicted = !!laid().layers.mean && !survey;
    plot("map", mainMap(laid(), quantity));
    const name = el("span", {}, quantity.name);
    byId("map-title").replaceChildren(isPredicted ? "Predicted " : "Measured ", name);
    say("map-note", page.tool?.hint ?? mapNote(isPredicted));
  } else if (moved) placeRing();
  for (const name of Object.keys(LAYERS)) {
    const key = { sd: shown, interest: [model, page.rows.length] }[name] ?? model;
    if (outdated(name, key)) plot(name, smallMap(laid(), name));
  }
  say("interest-title", `Region of interest (${isEverywhere(base) ? "all" : "green"}) and path`);
}
