// The large map: the prediction, with the steps, the regions and what people drew on it.

const MARKS = ["diamond", "star", "square"];
const drafted = (kind) => (page.draft?.kind === kind ? [page.draft] : []);

/** The exclusions among some events that no later one undoes. */
function standingExclusions(events) {
  const key = ({ area }) =>
    JSON.stringify(
      Object.keys(area)
        .sort()
        .map((name) => [name, extremes(area[name])]),
    );
  let standing = [];
  for (const event of events) {
    if (event.kind === "exclude") standing.push(event);
    if (event.kind === "reopen") standing = standing.filter((one) => key(one) !== key(event));
  }
  return standing;
}

/** The requested points that await a measurement: the model's queue, brought up to date. */
function queuedPoints() {
  const { requests = [], eventsTaken = 0, steps = 0 } = page.beliefs ?? {};
  const queue = [
    ...requests.map((point) => ({ point, from: steps })),
    ...page.facts.events.slice(eventsTaken).filter(({ kind }) => kind === "request"),
  ];
  const measured = ({ point, from }) =>
    page.rows.slice(from).some((row) => String(row.point) === String(point));
  return page.live ? [...queue.filter((one) => !measured(one)), ...drafted("request")] : [];
}

function predictionTraces(map, quantity) {
  if (quantity.key === "phases") return [{ ...phaseTrace(map), meta: "cells" }];
  const { mean, sd } = map.layers,
    [x, y] = cellCentres(map),
    level = showsObjective() ? page.beliefs.level : null;
  const traces = [layerTrace(map, "mean", { coloraxis: "coloraxis" })];
  const outline = {
    name: `level ${number(level)}`,
    showlegend: true,
    hoverinfo: "skip",
    line: { color: PINK, width: 2 },
  };
  if (isCurve(map)) {
    const edge = (sign) => ({
      x,
      y: mean.map((value, i) => (value == null ? null : value + sign * 1.96 * sd[i])),
      mode: "lines",
      line: { width: 0 },
      hoverinfo: "skip",
      showlegend: false,
      connectgaps: true,
    });
    traces.unshift(edge(-1), {
      ...edge(1),
      fill: "tonexty",
      fillcolor: "#1f5fa826",
      name: "95% interval",
      showlegend: true,
    });
    if (level != null)
      traces.push({ ...outline, mode: "lines", x: [x[0], x.at(-1)], y: [level, level] });
  } else if (level != null) {
    const contours = { start: level, end: level, size: 1, coloring: "none" };
    traces.push({
      ...outline,
      type: "contour",
      x,
      y,
      z: mean,
      contours,
      autocontour: false,
      showscale: false,
    });
  }
  return traces;
}

/** Measured points are filled with their own value's colour, so a wrong prediction stands out. */
function soundTraces(map, place, quantity, rows, entry) {
  const { sign, of } = quantity,
    { size } = entry.marker;
  if (isCurve(map)) return [stepTrace(rows, place, entry, quantity)];
  if (page.facts.inputs.length > 2) rows.sort((a, b) => sign * (of(a) - of(b))); // they overlap: the best on top
  const fill = rows.some((row) => of(row) != null)
    ? { color: rows.map(of), coloraxis: "coloraxis" }
    : { color: map.layers.mean ? "#00000000" : FAINT };
  const marker = { size, line: { color: "white", width: size / 8 }, ...fill };
  return [
    { ...entry, uid: `legend-${entry.uid}`, x: [null], y: [null], mode: "markers" },
    stepTrace(rows, place, { ...entry, marker, showlegend: false }, quantity),
  ];
}

function pointTraces(map, place, quantity) {
  const kind = (row) =>
      row.short && standing(row) === "measured" ? "short exposure" : standing(row),
    groups = groupBy(page.rows, kind),
    size = dotSize(8),
    sound = {
      "short exposure": { ...MEASURED, size: 0.7 * size },
      measured: { ...MEASURED, size: groups.has("short exposure") ? 1.4 * size : size },
    };
  return Object.entries({ ...sound, ...MARKERS })
    .filter(([name]) => groups.has(name))
    .flatMap(([name, marker]) => {
      const entry = { name, legendgroup: name, uid: name.replaceAll(" ", "-"), marker };
      return name in sound
        ? soundTraces(map, place, quantity, groups.get(name), entry)
        : stepTrace(groups.get(name), place, entry, quantity);
    });
}

/** What the strategy marks, and the requests that still wait. */
function markTraces(map, place) {
  const mark = (name, places, symbol, color = PINK) => ({
    name: plain(name),
    mode: "markers",
    hoverinfo: "skip",
    x: places.map(([x]) => x),
    y: places.map(([, y]) => y),
    marker: {
      symbol: `${symbol}-open`,
      size: places.length > 40 ? 6 : 15,
      color,
      line: { width: 2 },
    },
  });
  const traces = (page.beliefs?.marks ?? []).map(({ name, points, steps }, i) =>
    mark(
      name,
      points.map((point, j) => place({ ...page.rows[steps[j]], point })),
      MARKS[i % MARKS.length],
    ),
  );
  const odd = showsComponents() ? misfits().flatMap(({ step }) => page.rows[step] ?? []) : [];
  traces.push(mark("fits no component", odd.map(place), "diamond", INK));
  traces.push(mark("asked for", queuedPoints().map(place), "hexagram"));
  return traces.filter(({ x }) => x.length);
}

function exclusions(map) {
  const names = map.axes.map((axis) => page.facts.inputs[axis].name);
  const visible = ({ area }) => Object.keys(area).every((name) => names.includes(name));
  return [...standingExclusions(page.facts.events), ...drafted("exclude")]
    .filter(visible)
    .map(({ area }, i) => {
      const [[x0, x1], y] = inputsOf(map).map((input, which) =>
        (Object.hasOwn(area, input.name) ? area[input.name] : extremes(map.ticks[which])).map(
          (end) => shifted(input, input.scale === "log" ? Math.max(end, input.low) : end),
        ),
      );
      return {
        type: "rect",
        x0,
        x1,
        ...(y ? { y0: y[0], y1: y[1] } : { yref: "paper", y0: 0, y1: 1 }),
        fillcolor: "#ffffff66",
        line: { color: RED, width: 2, dash: "dash" },
        name: "excluded",
        legendgroup: "excluded",
        showlegend: i === 0,
      };
    });
}

/** A label beside a place on the map, with a line to it. */
function pointer(map, [x, y], text, bgcolor, color = INK) {
  const [right, high] = map.ticks.map(
    (ticks, which) => [x, y][which] > 0.1 * ticks[0] + 0.9 * ticks.at(-1),
  );
  return {
    x: inRange(inputsOf(map)[0], x),
    y: inRange(inputsOf(map)[1], y),
    text: `<b>${plain(text)}</b>`,
    ax: right ? -20 : 20,
    ay: high ? 22 : -22,
    font: { color },
    bgcolor,
    bordercolor: color === INK ? bgcolor : color,
    borderpad: 1,
    width: 14,
    arrowcolor: color === INK ? bgcolor : color,
    arrowwidth: 1.5,
    arrowhead: 0,
    standoff: 3,
  };
}

/** The regions that the map marks. Over mere noise they are only listed. */
const mappedRegions = () =>
  showsComponents() || page.beliefs?.nothing ? [] : (page.beliefs?.regions ?? []);

/** The regions' outlines, and the lesser summits within them. */
function outlineTraces(map) {
  const regions = mappedRegions(),
    rings = regions.flatMap(({ outline }) => outline),
    summits = (showsObjective() ? regions : [])
      .flatMap(({ summits }) => summits)
      .map(({ peak, value }) => placeOn(map, peak, value));
  return [
    ringsTrace(map, rings, { name: "region", line: { color: AMBER, width: 1.5 } }),
    {
      name: "another summit",
      mode: "markers",
      hoverinfo: "skip",
      x: summits.map(([x]) => x),
      y: summits.map(([, y]) => y),
      marker: { symbol: "cross", size: 9, color: AMBER, line: { color: INK, width: 0.5 } },
    },
  ].filter(({ x }) => x.length);
}

function regionLabels(map, place) {
  return mappedRegions().map(({ peak, value, step }, i) => {
    const at = showsObjective()
      ? placeOn(map, peak, value)
      : place({ ...page.rows[step], point: peak });
    return pointer(map, at, i + 1, AMBER);
  });
}

/** Where a step lies on the map. On a curve, one with no value lies at the bottom. */
function stepPlacer(map, { key, of }) {
  if (key === "phases") return (row) => placeOn(map, row.point, 0);
  const [lowest] = extremes(page.rows.map(of));
  return (row) => placeOn(map, row.point, (row.values && of(row)) ?? lowest);
}

/** Put the ring around what is on show. It lies over the plot, since Plotly would redraw it all. */
function placeRing() {
  const plot = byId("map"),
    area = plot.querySelector(".nsewdrag")?.getBoundingClientRect(),
    row = chosenPlace() < 0 ? page.rows[shownStep()] : { point: page.place };
  byId("ring").hidden = !area || !row;
  if (!area || !row) return;
  const shares = stepPlacer(baseMap(), shownQuantity())(row).map((place, which) => {
    const { type, range: ends } = plot.layout[["xaxis", "yaxis"][which]];
    return ((type === "log" ? Math.log10(place) : place) - ends[0]) / (ends[1] - ends[0]);
  });
  const { left, top } = plot.getBoundingClientRect();
  byId("ring").hidden = !shares.every((share) => share >= 0 && share <= 1);
  Object.assign(byId("ring").style, {
    left: `${area.left - left + shares[0] * area.width}px`,
    top: `${area.bottom - top - shares[1] * area.height}px`,
  });
}

/** A colour scale over some values of a quantity, on which bright is better. */
function coloursOf({ key, name, sign }, values) {
  if (key === "phases") return phaseColours();
  const [cmin, cmax] = extremes(values);
  return { colorscale: "Viridis", reversescale: sign < 0, cmin, cmax, colorbar: colorbar(name) };
}

/** What the colours span. Over mere noise that takes in the results, so that the map looks flat. */
function spannedValues({ layers: { mean } }, { of }) {
  const isNoise = page.beliefs?.nothing && showsObjective();
  if (!mean) return page.rows.map(of);
  return [...mean.flat(), ...(isNoise ? page.rows.filter(trusted).map(of) : [])];
}

function mainMap(map, quantity) {
  const { key, name, of } = quantity,
    place = stepPlacer(map, quantity),
    layout = mapLayout(map, name, 30);
  return {
    traces: [
      ...(map.layers.mean && !showsSurvey(map) ? predictionTraces(map, quantity) : []),
      ...areaTraces(map),
      ...followUpTraces(map, place, quantity),
      ...pointTraces(map, place, quantity),
      ...outlineTraces(map),
      ...markTraces(map, place),
      SELECTABLE,
    ],
    layout: {
      ...layout,
      ...(isCurve(map) && {
        yaxis: { ...layout.yaxis, visible: key !== "phases", uirevision: key },
      }),
      coloraxis: coloursOf(quantity, spannedValues(map, quantity)),
      margin: { ...layout.margin, t: 34 },
      showlegend: true,
      images: surveyImages(map),
      shapes: exclusions(map),
      annotations: [...regionLabels(map, place), ...componentLabels(map, place)].reverse(), // the first on top
      ...(page.beliefs?.cube?.places && { hoverdistance: 6 }), // leaves room to click between points
      ...selecting(page.tool?.dragmode ?? "zoom", isCurve(map) ? "h" : "d"),
    },
    select: page.tool?.select,
    redrawn: placeRing,
    cell: (cell) => choosePlace(isCurve(map) ? [cell].flat().at(-1) : cell),
  };
}
