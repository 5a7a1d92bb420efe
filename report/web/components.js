// What is on the sample: the components, the phase map, and the spectra that fit none.

const MISFITS_LISTED = 20;
const components = () => page.beliefs?.components ?? [];
const misfits = () => page.beliefs?.misfits ?? [];
/** Whether they say anything. A search for one thing on a sample of one kind does without them. */
const hasComponents = () =>
  components().length > 1 || (components().length > 0 && (!objective() || misfits().length > 0));

/** The phase map's values: a component's number, plus up to 1 for the doubt. */
const shaded = (phase, doubt = 0) =>
  phase == null ? null : Math.round(phase) + 0.02 + 0.96 * Math.min(doubt, 1);

function phaseQuantity() {
  const { predicted, doubt, measured } = page.beliefs.phases;
  return {
    key: "phases",
    name: "phases",
    sign: 1,
    of: (row) => shaded(unpacked(measured)[row.step]),
    words: (value) => `mostly component ${components()[Math.floor(value)].label}`,
    layers: (map) => ({
      mean: laidOut(
        map,
        unpacked(predicted).map((phase, i) => shaded(phase, unpacked(doubt)[i])),
      ),
      sd: laidOut(map, unpacked(doubt)),
    }),
  };
}

function componentQuantities() {
  if (!hasComponents()) return [];
  const own = components().map(({ label, map, measured }, i) => ({
    key: `component ${i}`,
    name: `component ${label}`,
    sign: 1,
    of: (row) => unpacked(measured)[row.step],
    layers: packedLayers(map),
  }));
  return page.beliefs.phases ? [phaseQuantity(), ...own] : own;
}
const showsComponents = () => /^(phases|component)/.test(shownQuantity().key);

/** Each component has a colour, which fades to white with the doubt. */
function phaseColours() {
  const count = components().length;
  return {
    colorscale: components().flatMap((_, i) => [
      [i / count, hue(i)],
      [(i + 1) / count, "#ffffff"],
    ]),
    cmin: 0,
    cmax: count,
    reversescale: false,
    showscale: false,
  };
}

function phaseTrace(map) {
  const { mean, sd } = map.layers,
    { words } = phaseQuantity(),
    say = (value, doubt) =>
      value == null ? "" : `${words(value)}; doubt ${Math.round(100 * doubt)}%`;
  const [x, y = [0]] = cellCentres(map),
    [z, doubts] = isCurve(map) ? [[mean], [sd]] : [mean, sd];
  return {
    type: "heatmap",
    x,
    y,
    z,
    coloraxis: "coloraxis",
    text: z.map((row, i) => row.map((value, j) => say(value, doubts[i][j]))),
    hoverinfo: "text",
    hoverongaps: false,
  };
}

/** Each component's label, at its purest point. */
const componentLabels = (map, place) =>
  components().flatMap(({ label, step }, i) =>
    page.rows[step] && ["phases", `component ${i}`].includes(shownQuantity().key)
      ? [pointer(map, place(page.rows[step]), label, hue(i), "white")]
      : [],
  );

/** The phase map as a panel, while the main map shows something else. */
function smallPhaseMap() {
  if (!page.beliefs?.phases || shownQuantity().key === "phases") return null;
  const map = mapOf(baseMap(), phaseQuantity()),
    layout = mapLayout(map, "", 10);
  return {
    traces: [phaseTrace(map)],
    layout: {
      ...layout,
      xaxis: { ...layout.xaxis, constraintoward: "center" },
      ...(isCurve(map) && { yaxis: { visible: false } }),
      coloraxis: phaseColours(),
      margin: { ...layout.margin, r: 10 },
    },
  };
}

/** The components' spectra, one above the other, each to its own scale. */
function componentSpectra() {
  const traces = components().map(({ spectrum }, i) => {
    const values = unpacked(spectrum),
      [low, high] = extremes(values),
      y = values.map((value) => (0.95 * (value - low)) / (high - low || 1) - i);
    return {
      ...spectrumTrace({ x: page.beliefs.cube.axis, y }, hue(i)),
      text: values.map((value) => number(value, 4)),
      hoverinfo: "x+text",
    };
  });
  const ticks = {
    tickvals: traces.map((_, i) => 0.4 - i),
    ticktext: components().map(({ label }) => label),
    ticks: "",
    range: [0.9 - traces.length, 1.05],
  };
  return withBand({
    traces,
    layout: { xaxis: axisLayout(page.facts.spectralLabel), yaxis: axisLayout("", ticks) },
  });
}

/** A component's map as a small picture, from white to its colour. */
function thumbnail(map, packed, colour) {
  const values = laidOut(map, unpacked(packed)),
    rows = isCurve(map) ? [values] : values.toReversed(),
    most = extremes(rows.flat())[1] || 1;
  const canvas = el("canvas", {
      className: "thumbnail",
      width: rows[0].length,
      height: rows.length,
    }),
    pixels = new ImageData(canvas.width, canvas.height),
    rgb = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  rows.flat().forEach((value, i) => {
    if (value != null)
      pixels.data.set([...rgb.map((c) => 255 + ((c - 255) * value) / most), 255], 4 * i);
  });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

/** Copy the line that makes a component the objective, and say what to do with it. */
async function findMore({ label, name }) {
  const line = `maximize: ${name}`,
    copied = await navigator.clipboard?.writeText(line).then(
      () => true,
      () => false,
    );
  byId("find-more").replaceChildren(
    `To find more of component ${label}, put `,
    el("code", {}, line),
    copied ? " (now on your clipboard)" : "",
    objective()
      ? " in place of the campaign file's objective"
      : " in the campaign file, remove any strategy",
    ", raise its budget, and run it again. It keeps every measurement.",
  );
  byId("find-more").hidden = false;
}

function componentRow(component, i) {
  const { label, share, lines, step, peak, map, spectrum } = component,
    badge = el("span", { className: "badge round" }, label),
    onclick = (event) => (event.stopPropagation(), findMore(component));
  Object.assign(badge.style, { background: hue(i), color: "white" });
  const show = () => {
    showQuantity(`component ${i}`);
    choose(step);
    byId("map").scrollIntoView({ block: "nearest" });
  };
  return tableRow(
    picking(show),
    badge,
    share,
    thumbnail(baseMap(), map[0], hue(i)),
    sketch({ x: page.beliefs.cube.axis, y: unpacked(spectrum) }, hue(i)),
    [lines || "–", aside(where(peak, true))],
    el("button", { className: "link", onclick }, "Find more"),
  );
}

async function drawMisfits() {
  const listed = misfits().slice(0, MISFITS_LISTED),
    version = page.beliefs?.version;
  byId("misfits").closest("article").hidden = !listed.length;
  if (!outdated("misfits", [version])) return;
  const spectra = await spectraOf(listed.map(({ step }) => step));
  if (version !== page.beliefs?.version) return;
  say(
    "misfits-count",
    listed.length < misfits().length && `The worst ${listed.length} of ${misfits().length}`,
  );
  const show = (step) => () => (
    choose(step),
    byId("inspector").scrollIntoView({ block: "nearest" })
  );
  const rows = listed.map(({ step, point }, i) =>
    tableRow(picking(show(step)), step, where(point), spectra[i] ? sketch(spectra[i]) : ""),
  );
  fillTable("misfits", ["Step", "Where", "Spectrum"], rows);
}

function drawComponents() {
  const article = byId("components").closest("article"),
    column = byId("inspector").closest(".column"),
    shown = shownQuantity().key,
    version = page.beliefs?.version;
  article.hidden = !hasComponents();
  if (!hasComponents()) return ["phases", "component-spectra"].forEach((id) => plot(id, null));
  say("components-title", `${components().length} component${components()[1] ? "s" : ""}`);
  const holder = (!objective() && column) || byId("panels");
  if (article.parentElement !== holder) holder[holder === column ? "append" : "prepend"](article);
  article.classList.toggle("grows", holder === column);
  if (outdated("components", [version, page.pair]))
    fillTable(
      "components",
      ["", "Share", "Map", "Spectrum", ["Strongest lines", aside("Purest at")], ""],
      components().map(componentRow),
    );
  [...byId("components").tBodies[0].rows].forEach((row, i) =>
    row.classList.toggle("chosen", shown === `component ${i}`),
  );
  for (const id of ["phases", "component-spectra"])
    byId(id).style.height = `${Math.max(250, 60 + 36 * components().length)}px`;
  if (outdated("phases", [version, page.pair, shown === "phases"])) plot("phases", smallPhaseMap());
  if (outdated("component-spectra", [version, shownBand()]))
    plot("component-spectra", componentSpectra());
}
