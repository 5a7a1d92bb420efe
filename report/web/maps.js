// The maps. With one input a map is a curve; with more, an image over two of them.

const LAYERS = {
  sd: { title: () => `sd of ${objective().name}`, colorscale: [[0, "#fffaf0"], [0.5, "#e8997a"], [1, "#5b1a52"]] },
  interest: { title: () => "of interest", colorscale: [[0, "#eef1f4"], [1, "#8fd3b6"]], zmin: 0, zmax: 1, showscale: false },
  gate: { title: () => "chance of a sound result", colorscale: [[0, "#b2182b"], [0.5, "#f7f7f7"], [1, "#2166ac"]], zmin: 0, zmax: 1 },
};
LAYERS.firstGate = LAYERS.gate;
const MARKS = ["diamond", "star", "square"];

/** The map on show. Until the model has answered, bare axes. */
function currentMap() {
  const axes = page.facts.inputs.slice(0, 2);
  const bare = { axes: axes.map((_, axis) => axis), ticks: axes.map(({ low, high }) => [low, high]), layers: {} };
  const maps = page.beliefs?.maps ?? [bare];
  return maps.find((map) => String(map.axes) === page.pair) ?? maps[0];
}

const eventsOf = (kind) => [...page.facts.events, page.draft].filter((event) => event?.kind === kind);
const isCurve = (map) => map.axes.length === 1;
const placeOn = (map, point, value) => [point[map.axes[0]], isCurve(map) ? value : point[map.axes[1]]];

function mapLayout(map, curveTitle) {
  const [xaxis, yaxis] = map.axes.map((axis, which) => {
    const { label, categories, low, high } = page.facts.inputs[axis], ticks = map.ticks[which];
    const margin = page.beliefs?.maps && ticks.length > 1 ? (high - low) / (ticks.length - 1) / 2 : 0;
    const padding = Math.max(margin, (high - low) / 100) || 0.5;
    return axisLayout(label, {
      range: [low - padding, high + padding], constrain: "domain", constraintoward: ["right", "top"][which], mirror: !isCurve(map),
      ...(categories && { tickvals: categories.map((_, code) => code), ticktext: categories.map(plain) }),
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
  title: { text: plain(title), side: "right" }, thickness: 12, outlinewidth: 0, xpad: 4, ypad: 0, exponentformat: "power",
});

function layerTrace(map, name, look) {
  const [x, y] = map.ticks, values = map.layers[name];
  if (isCurve(map)) return { x, y: values, mode: "lines", line: { color: BLUE }, hoverinfo: "x+y", showlegend: false };
  const [across, up] = map.axes.map((axis) => plain(page.facts.inputs[axis].name));
  const hovertemplate = `%{z:.4~g} at ${across} = %{x}, ${up} = %{y}<extra></extra>`;
  return { type: "heatmap", x, y, z: values, hovertemplate, hoverongaps: false, ...look };
}

function predictionTraces(map) {
  const { mean, sd } = map.layers, [x, y] = map.ticks, { level } = page.beliefs;
  const traces = [layerTrace(map, "mean", { coloraxis: "coloraxis" })];
  const outline = { name: `level ${number(level)}`, showlegend: true, hoverinfo: "skip", line: { color: PINK, width: 2 } };
  if (isCurve(map)) {
    const edge = (sign) => ({
      x, y: mean.map((value, i) => (value == null ? null : value + sign * 1.96 * sd[i])),
      mode: "lines", line: { width: 0 }, hoverinfo: "skip", showlegend: false, connectgaps: true,
    });
    traces.unshift(edge(-1), { ...edge(1), fill: "tonexty", fillcolor: "#1f5fa826", name: "95% interval", showlegend: true });
    if (level != null) traces.push({ ...outline, mode: "lines", x: [x[0], x.at(-1)], y: [level, level] });
  } else if (level != null) {
    const contours = { start: level, end: level, size: 1, coloring: "none" };
    traces.push({ ...outline, type: "contour", x, y, z: mean, contours, autocontour: false, showscale: false });
  }
  return traces;
}

/** Measured points are filled with their own value's colour, so a wrong prediction stands out. */
function pointTraces(map, place) {
  const goal = objective(), size = dotSize(8), groups = Map.groupBy(page.rows, standing);
  return Object.entries(MARKERS).filter(([name]) => groups.has(name)).flatMap(([name, marker]) => {
    const rows = groups.get(name), entry = { name, legendgroup: name, uid: name.replaceAll(" ", "-"), marker };
    if (name !== "measured" || isCurve(map)) return stepTrace(rows, place, entry);
    const filled = { size, color: rows.map(goal.of), coloraxis: "coloraxis", line: { color: "white", width: size / 8 } };
    return [
      { ...entry, uid: "legend", x: [null], y: [null], mode: "markers" },
      stepTrace(rows, place, { ...entry, marker: filled, showlegend: false }),
    ];
  });
}

/** What the strategy marks, and the requests that still wait. The Pareto front has its own plot too. */
function markTraces(map, place) {
  const mark = (name, places, symbol) => ({
    name: plain(name), mode: "markers", hoverinfo: "skip", x: places.map(([x]) => x), y: places.map(([, y]) => y),
    marker: { symbol: `${symbol}-open`, size: places.length > 40 ? 6 : 15, color: PINK, line: { width: 2 } },
  });
  const traces = (page.beliefs?.marks ?? []).map(({ name, points, steps }, i) =>
    mark(name, points.map((point, j) => place({ ...page.rows[steps[j]], point })), MARKS[i % MARKS.length]));
  const asked = eventsOf("request").filter(({ from = Infinity }) => from >= page.rows.length);
  traces.push(mark("asked for", asked.map(place), "hexagram"));
  return traces.filter(({ x }) => x.length);
}

function exclusions(map) {
  const names = map.axes.map((axis) => page.facts.inputs[axis].name);
  const visible = ({ area }) => Object.keys(area).every((name) => names.includes(name));
  return eventsOf("exclude").filter(visible).map(({ area }, i) => {
    const [[x0, x1], y] = names.map((name, which) => (Object.hasOwn(area, name) ? area[name] : extremes(map.ticks[which])));
    return {
      type: "rect", x0, x1, ...(y ? { y0: y[0], y1: y[1] } : { yref: "paper", y0: 0, y1: 1 }),
      fillcolor: "#ffffff66", line: { color: RED, width: 2, dash: "dash" }, name: "excluded", showlegend: i === 0,
    };
  });
}

function regionLabels(map) {
  return (page.beliefs?.regions ?? []).map(({ peak, value }, i) => {
    const [x, y] = placeOn(map, peak, value);
    const [right, high] = map.ticks.map((ticks, which) => [x, y][which] > 0.1 * ticks[0] + 0.9 * ticks.at(-1));
    return {
      x, y, text: `<b>${i + 1}</b>`, ax: right ? -20 : 20, ay: high ? 22 : -22, bgcolor: AMBER, borderpad: 2, width: 14,
      arrowcolor: AMBER, arrowwidth: 1.5, arrowhead: 0, standoff: 3,
    };
  });
}

/** Where a step lies on the map. On a curve, one with no value lies at the bottom. */
function stepPlacer(map) {
  const goal = objective(), [lowest] = extremes(page.rows.map(goal.of));
  return (row) => placeOn(map, row.point, (row.values && goal.of(row)) ?? lowest);
}

/** The ring around the step on show. As a shape, it moves without the points being drawn again. */
function ring(map) {
  const row = page.rows[shownStep()], [xanchor, yanchor] = row ? stepPlacer(map)(row) : [];
  return [["white", 5], [INK, 2]].map(([color, width]) => ({
    type: "circle", xsizemode: "pixel", ysizemode: "pixel", xanchor, yanchor, x0: -9, x1: 9, y0: -9, y1: 9,
    line: { color, width }, visible: !!row,
  }));
}

function mainMap() {
  const map = currentMap(), goal = objective(), place = stepPlacer(map), layout = mapLayout(map, goal.name);
  const [cmin, cmax] = extremes(map.layers.mean?.flat() ?? page.rows.map(goal.of));
  return {
    traces: [
      ...(map.layers.mean ? predictionTraces(map) : []),
      ...pointTraces(map, place),
      ...markTraces(map, place),
      { x: [null], y: [null], mode: "markers", showlegend: false }, // lets an empty map be drawn on
    ],
    layout: {
      ...layout,
      coloraxis: { colorscale: "Viridis", reversescale: goal.sign < 0, cmin, cmax, colorbar: colorbar(goal.name) },
      margin: { ...layout.margin, t: 34 },
      showlegend: true,
      shapes: [...ring(map), ...exclusions(map)],
      annotations: regionLabels(map),
      dragmode: page.tool?.dragmode ?? "zoom",
      selectdirection: isCurve(map) ? "h" : "d",
      selections: [],
      selectionrevision: Math.random(), // a drawn area is shown as the draft, and Plotly's own is dropped
    },
  };
}

/** The stage's path: all of it faintly, and the last few moves clearly. */
function pathTraces(map) {
  const path = (rows, line, more) => {
    const places = rows.map((row) => placeOn(map, row.point, row.step / page.rows.length));
    return { x: places.map(([x]) => x), y: places.map(([, y]) => y), mode: "lines", line, hoverinfo: "skip", ...more };
  };
  const faint = Math.min(0.35, 40 / page.rows.length + 0.02);
  return [
    path(page.rows, { color: `rgba(93, 107, 122, ${faint})`, width: 0.7 }),
    path(page.rows.slice(-6), { color: INK, width: 1.5 }, { mode: "lines+markers", marker: { size: 4 } }),
  ];
}

function smallMap(name) {
  const map = currentMap(), { title, ...look } = LAYERS[name];
  if (!map.layers[name]) return null;
  const traces = [layerTrace(map, name, { ...look, colorbar: colorbar(title()) })];
  const layout = mapLayout(map, title());
  if (name === "interest") {
    if (isCurve(map)) {
      Object.assign(traces[0], { fill: "tozeroy", fillcolor: look.colorscale[1][1], line: { width: 0, shape: "hvh" } });
      layout.yaxis = axisLayout("time →", { showticklabels: false, ticks: "", range: [0, 1] });
    }
    traces.push(...pathTraces(map));
  }
  return { traces, layout };
}

function drawMaps() {
  const maps = page.beliefs?.maps ?? [], map = currentMap(), version = page.beliefs?.version;
  if (map.layers.mean) page.pair = String(map.axes);
  const pairs = maps.map(({ axes }) => axes).toSorted((a, b) => a[0] - b[0] || a[1] - b[1]);
  if (outdated("pair", [pairs, page.pair])) {
    const names = (axes) => axes.map((axis) => page.facts.inputs[axis].name).join(" and ");
    byId("pair").replaceChildren(...pairs.map((axes) => new Option(names(axes), axes, false, String(axes) === page.pair)));
    byId("pair").hidden = maps.length < 2;
  }
  const moved = outdated("ring", shownStep());
  if (outdated("map", [version, page.revision, page.pair, page.tool?.hint, page.draft])) plot("map", mainMap());
  else if (moved) Plotly.relayout("map", Object.fromEntries(ring(map).map((shape, i) => [`shapes[${i}]`, shape])));
  for (const name of Object.keys(LAYERS)) {
    if (outdated(name, [version, page.pair, name === "interest" && page.rows.length])) plot(name, smallMap(name));
  }
  say("map-title", `${map.layers.mean ? "Predicted" : "Measured"} ${objective().name}`);
  const behind = page.rows.length - (page.beliefs?.steps ?? 0);
  say("map-note", page.tool?.hint ?? [
    page.rows.length ? "Click a point for its spectrum. Drag to zoom; double-click to zoom out." : "Nothing has been measured yet.",
    page.facts.inputs.length > 2 ? "Each cell shows the best prediction over the other inputs." : "",
    map.layers.mean && behind > 1 ? `The prediction is ${behind} steps behind.` : "",
  ].join(" "));
}
