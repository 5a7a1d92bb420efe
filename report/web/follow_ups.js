// Follow-up stages: each in its place on the main map, and up close in a panel of its own.

const followUps = () => page.beliefs?.followUps ?? [];

/** The inputs along which a follow-up's points differ. */
const variedAxes = ({ points }) =>
  [...page.facts.inputs.keys()].filter((axis) => points.some((p) => p[axis] !== points[0][axis]));

/** A scan's measured values on some axes: a whole grid as an image, and anything else as points. */
function scanTrace(one, axes, { key, name, words }) {
  const measured = unpacked(one.values[key]),
    values = key === "phases" ? measured.map((phase) => shaded(phase)) : measured,
    places = one.points.map((point, i) =>
      placeOn({ axes }, point, key === "phases" ? 0 : values[i]),
    );
  const trace = {
    name: plain(one.label),
    x: places.map(([x]) => x),
    y: places.map(([, y]) => y),
    text: values.map((value) =>
      plain(
        `${one.label}: ${value == null ? "no value" : (words?.(value) ?? `${name} = ${number(value, 4)}`)}`,
      ),
    ),
    hoverinfo: "text",
    showlegend: false,
  };
  if (one.kind === "grid" && axes.length === 2 && String(axes) === String(variedAxes(one)))
    return { ...trace, type: "heatmap", z: values, coloraxis: "coloraxis", hoverongaps: false };
  const line = { color: INK, width: 0.5 };
  return {
    ...trace,
    mode: "markers",
    marker: { symbol: "square", size: 7, color: values, coloraxis: "coloraxis", line },
  };
}

/** The rectangle that holds a scan's points. */
function scanEdge(map, { points }) {
  const [[left, right], [bottom, top]] = map.axes.map((axis) =>
    extremes(points.map((p) => p[axis])),
  );
  return [
    [left, bottom],
    [right, bottom],
    [right, top],
    [left, top],
    [left, bottom],
  ];
}

function followUpTraces(map, place, quantity) {
  const scans = followUps().filter(({ kind }) => kind !== "points"),
    filled = showsSurvey(map) ? [] : scans.filter(({ values }) => quantity.key in values),
    spots = followUps().flatMap(({ kind, points }) =>
      kind === "points" ? points.map((point) => place({ point })) : [],
    );
  const edge = { name: "scanned again", showlegend: true, line: { color: PINK, width: 1.5 } };
  return [
    ...filled.map((one) => scanTrace(one, map.axes, quantity)),
    ringsTrace(map, isCurve(map) ? [] : scans.map((one) => scanEdge(map, one)), edge),
    {
      name: "followed up",
      mode: "markers",
      x: spots.map(([x]) => x),
      y: spots.map(([, y]) => y),
      hoverinfo: "skip",
      marker: {
        symbol: "square-open",
        size: spots.length > 40 ? 6 : 14,
        color: PINK,
        line: { width: 2 },
      },
    },
  ].filter(({ x }) => x.length);
}

/** What a scan's own map shows: as the main map, or else the objective or its main component. */
function scanQuantity({ values }) {
  const amount = ({ key }) => total(unpacked(values[key])),
    known = (all) => all.filter((one) => one && one.key !== "phases" && one.key in values),
    [main] = known(componentQuantities()).sort((a, b) => amount(b) - amount(a));
  return known([shownQuantity(), objective(), main, ...quantities()])[0];
}

function scanFigure(one) {
  const quantity = scanQuantity(one),
    axes = variedAxes(one).slice(0, 2);
  if (!quantity || !axes.length) return null;
  const [across, up] = axes.map((axis) => page.facts.inputs[axis]),
    [width, height] = axes
      .map((axis) => extremes(one.points.map((p) => p[axis])))
      .map(([a, b]) => b - a),
    toScale =
      up &&
      up.units &&
      up.units === across.units &&
      Math.abs(Math.log(height / width)) < Math.log(4),
    look = (input) => axisLayout(input.label, { constrain: "domain", ...logAxis(input) });
  return {
    traces: [scanTrace(one, axes, quantity)],
    layout: {
      xaxis: look(across),
      yaxis: up ? { ...look(up), scaleanchor: toScale && "x" } : axisLayout(quantity.name),
      coloraxis: coloursOf(quantity, unpacked(one.values[quantity.key])),
      aspect: toScale && height / width,
      margin: { l: 50, r: 62, t: 14, b: 44 },
      uirevision: `${one.label} ${quantity.key}`,
    },
  };
}

function spotsFigure({ spectra, spots, follows }) {
  if (!spectra) return null;
  const rows = spectra.rows.map((packed, i) => [`${follows} ${spots[i].place}`, packed]);
  const title = `${spots.some(({ repeats }) => repeats > 1) ? "mean " : ""}raw ${page.facts.signalName}`;
  return overlaid(spectra.axis, rows, title);
}

function drawFollowUp(one, i) {
  const { label, title, kind, follows, spots, unlisted, measured, planned, failed } = one,
    [heading, note, , list] = byId("follow-ups").children[i].children,
    { features } = page.facts;
  heading.textContent = capital(label);
  note.textContent = [
    title,
    `${measured} of ${planned} measured`,
    failed && `${failed} failed`,
    unlisted && `${unlisted} points are not listed`,
  ]
    .filter(Boolean)
    .join(" · ");
  heading.parentElement.className = kind === "points" ? "wide listed" : "listed";
  list.hidden = !spots.length;
  fillTable(
    `follow-up-spots-${i}`,
    ["", "Where", ...features],
    spots.map(({ place, point, repeats, values }) =>
      tableRow(
        {},
        [
          kind === "points" ? `${follows} ${place}` : "best",
          aside(repeats > 1 ? `mean of ${repeats}` : ""),
        ],
        where(point),
        ...features.map((name) => values[name] ?? ""),
      ),
    ),
  );
  return kind === "points" ? spotsFigure(one) : scanFigure(one);
}

function drawFollowUps() {
  if (!outdated("follow-ups", [page.beliefs?.version, shownQuantity().key, shownBand()])) return;
  panelsIn("follow-ups", followUps().length, (i) =>
    el(
      "article",
      {},
      el("h2"),
      el("p", { className: "aside" }),
      el("div", { id: `follow-up-${i}`, className: "plot" }),
      el("div", { className: "scrolls" }, el("table", { id: `follow-up-spots-${i}` })),
    ),
  );
  followUps().forEach((one, i) => plot(`follow-up-${i}`, drawFollowUp(one, i)));
}
