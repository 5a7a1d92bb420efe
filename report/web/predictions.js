// The predicted spectrum at any place, and the predicted map of any band. Both are sums over the
// few directions in which the spectra differ: see cube.py.

const VIOLET = "#7b3fb8";
const total = (values) => values.reduce((sum, value) => sum + value, 0);
const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);

/** The mean and sd of `start` plus each of some vectors times a weight, from those of each term. */
function summed(start, terms) {
  const mean = [...start],
    variance = start.map(() => 0);
  for (const term of terms)
    for (let i = 0; i < mean.length; i++) {
      const [value, sd] = term(i);
      mean[i] += value;
      variance[i] += sd * sd;
    }
  return { mean, sd: variance.map(Math.sqrt) };
}

/** The spectrum at one of the model's points, with the 95% interval of a measurement there. */
function predictedSpectrum(index) {
  const { axis, mean, basis, scores, floor, leftover } = page.beliefs.cube;
  const sum = summed(
    unpacked(mean),
    basis.map((packed, k) => {
      const shape = unpacked(packed),
        [score, sd] = scores[k].map((values) => unpacked(values)[index]);
      return (channel) => [score * shape[channel], sd * shape[channel]];
    }),
  );
  const sd = sum.sd.map((own, i) => Math.hypot(own, unpacked(leftover)[i]));
  const [low, y, high] = [-1.96, 0, 1.96].map((z) =>
    sum.mean.map((value, i) => Math.max(floor ?? -Infinity, value + z * sd[i])),
  );
  return { x: axis, y, low, high };
}

/** What each channel weighs in a `band` feature, with or without `baseline: linear`. */
function bandWeights(axis, { range: [low, high], baseline }) {
  const inside = [...axis.keys()].filter((i) => axis[i] >= low && axis[i] <= high);
  inside.sort((a, b) => axis[a] - axis[b]);
  const weights = axis.map(() => 0),
    add = (channels, weight) => channels.forEach((i) => (weights[i] += weight / channels.length));
  add(inside, 1);
  if (baseline) {
    const end = Math.min(Math.max(Math.floor(inside.length / 10), 1), 5),
      [first, last] = [inside.slice(0, end), inside.slice(-end)],
      [from, middle, to] = [first, inside, last].map(
        (channels) => total(channels.map((i) => axis[i])) / channels.length,
      );
    add(first, -(to - middle) / (to - from));
    add(last, -(middle - from) / (to - from));
  }
  return weights;
}

function bandLayers(map) {
  const { axis, mean, basis, scores } = page.beliefs.cube,
    weights = bandWeights(axis, page.band);
  const sum = summed(
    Array(page.beliefs.cube.points).fill(dot(weights, unpacked(mean))),
    basis.map((packed, k) => {
      const weight = dot(weights, unpacked(packed)),
        [score, sd] = scores[k].map(unpacked);
      return (point) => [weight * score[point], weight * sd[point]];
    }),
  );
  return { mean: laidOut(map, sum.mean), sd: laidOut(map, sum.sd) };
}

function bandQuantities() {
  if (!page.band || !page.beliefs?.cube) return [];
  const name = `band ${page.band.range.join(" to ")}`;
  return [{ ...PLACES, key: "band", name, layers: bandLayers }];
}

/** Map the channels in a dragged range, or else the nearest one. */
function chooseBand({ x }) {
  const { axis } = page.beliefs.cube,
    [from, to] = extremes(x),
    off = (value) => Math.max(from - value, value - to, 0),
    least = extremes(axis.map(off))[0],
    inside = axis.filter((value) => off(value) === least),
    [low, high] = extremes(inside);
  const gap = extremes(
      axis.map((value) => Math.max(low - value, value - high)).filter((d) => d > 0),
    )[0],
    digits = Math.min(Math.max(0, -Math.floor(Math.log10(gap / 2))), 15);
  const range = [Math.floor(low * 10 ** digits), Math.ceil(high * 10 ** digits)];
  page.band = {
    range: range.map((end) => Number((end / 10 ** digits).toFixed(digits))),
    hasEnds: inside.length > 2,
    baseline: inside.length > 2 && byId("baseline").checked,
  };
  showQuantity("band");
  byId("map").scrollIntoView({ block: "nearest" });
}

const shownBand = () => (shownQuantity().key === "band" ? page.band : null);

/** A figure of spectra, on which a drag chooses a band. */
function withBand({ traces, layout }) {
  if (!page.beliefs?.cube) return { traces, layout };
  const [x0, x1] = shownBand()?.range ?? [],
    look = { fillcolor: `${VIOLET}22`, line: { color: VIOLET, width: 1 }, layer: "below" },
    shape = { type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, ...look };
  return {
    traces: [...traces, SELECTABLE],
    layout: {
      ...layout,
      shapes: [...(layout.shapes ?? []), ...(shownBand() ? [shape] : [])],
      ...selecting("select", "h"),
    },
    select: chooseBand,
  };
}

function drawBand() {
  const band = shownBand();
  byId("band-options").hidden = !band;
  if (!band) return;
  byId("baseline").disabled = !band.hasEnds;
  const baseline = band.baseline ? ", baseline: linear" : "";
  say("band-feature", `{kind: band, range: [${band.range.join(", ")}]${baseline}}`);
}

/** Show the predicted spectrum at a cell of the map; or the measured one, if it has that. */
function choosePlace(cell) {
  const index = [cell].flat().reduce((cells, i) => cells[i], baseMap().cells),
    point = page.beliefs?.cube?.places?.[index];
  if (!point || page.tool) return;
  const words = where(point),
    row = page.rows.findLast((one) => one.status === "ok" && where(one.point) === words);
  if (row) return choose(row.step);
  page.place = point;
  render();
}

/** Which of the model's points the person chose; -1 if none. */
const chosenPlace = () =>
  (page.place && page.beliefs?.cube?.places?.findIndex((at) => `${at}` === `${page.place}`)) ?? -1;

function predictionFigure(index) {
  const { x, y, low, high } = predictedSpectrum(index),
    edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  return withBand({
    traces: [
      { ...edge, y: low, showlegend: false },
      { ...edge, y: high, fill: "tonexty", fillcolor: `${VIOLET}33`, name: "95% interval" },
      { ...spectrumTrace({ x, y }, VIOLET), name: "prediction", showlegend: true },
    ],
    layout: spectrumLayout("predicted signal"),
  });
}

function drawPrediction(index) {
  const amounts = components()
    .map(({ label, map: [mean] }) => [unpacked(mean)[index], label])
    .filter(([amount]) => amount >= 0.05)
    .sort(([a], [b]) => b - a)
    .map(([amount, label]) => `${amount.toFixed(2)} of component ${label}`);
  say("step-title", "Predicted spectrum");
  byId("step-tags").replaceChildren(el("span", { className: "tag predicted" }, "not measured"));
  listFacts({ Where: where(page.place), Holds: components().length > 1 && amounts.join(", ") });
  plot("spectrum", predictionFigure(index));
}
