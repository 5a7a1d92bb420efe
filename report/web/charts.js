// The charts of progress: best so far, the region of interest, the front, the evidence and drift.

const DRIFTS_DRAWN = 6,
  NEARLY_ALL = 0.9;
const dots = (more) => ({
  marker: { size: dotSize(5), color: "#9aa7b4" },
  name: "measured",
  ...more,
});
const stepLine = (x, y) => ({
  x,
  y,
  mode: "lines",
  line: { shape: "hv", color: BLUE, width: 2 },
  hoverinfo: "skip",
});

function bestSoFar() {
  const rows = page.rows.filter(trusted);
  if (!rows.length || !objective()) return null;
  const { name, sign, of } = objective();
  const full = rows.filter((row) => !row.short),
    short = rows.filter((row) => row.short),
    place = (row) => [row.step, of(row)];
  let best = -Infinity;
  const record = full.map((row) => sign * (best = Math.max(best, sign * of(row))));
  const faint = { name: "short exposure", marker: { size: dotSize(4), color: "#d3d9e0" } };
  return {
    traces: [
      stepTrace(full, place, dots(short.length && { marker: { size: dotSize(6), color: FAINT } })),
      {
        ...stepLine(
          full.map((row) => row.step),
          record,
        ),
        showlegend: false,
      },
      stepTrace(short, place, faint),
    ],
    layout: { xaxis: axisLayout("step"), yaxis: axisLayout(name), showlegend: short.length > 0 },
  };
}

function shrinking() {
  const rows = page.rows.filter((row) => row.interest != null);
  const [least, most] = extremes(rows.map((row) => row.interest + row.step));
  if (!rows.length || least > NEARLY_ALL * most || !objective() || page.facts.recipes) return null;
  const line = stepLine(
    rows.map((row) => row.step),
    rows.map((row) => row.interest),
  );
  return {
    traces: [
      {
        ...line,
        fill: "tozeroy",
        fillcolor: "#8fd3b666",
        line: { ...line.line, color: "#1d7f4e", width: 1.5 },
        hoverinfo: "x+y",
      },
    ],
    layout: { xaxis: axisLayout("step"), yaxis: axisLayout("candidates", { rangemode: "tozero" }) },
  };
}

/** Of more than two objectives, the first two are the axes. */
function paretoFront() {
  const steps = page.beliefs?.front?.steps;
  if (!steps?.length || page.facts.objectives.length < 2) return null;
  const goals = [objective(0), objective(1)],
    place = (row) => goals.map((goal) => goal.of(row));
  const front = page.rows
    .filter(({ step }) => steps.includes(step))
    .sort((a, b) => goals[0].of(a) - goals[0].of(b));
  const [xaxis, yaxis] = goals.map(({ name, sign }) =>
    axisLayout(`${name} (${sign > 0 ? "higher" : "lower"} is better)`),
  );
  return {
    traces: [
      stepTrace(page.rows.filter(trusted), place, dots()),
      stepTrace(front, place, {
        name: "front",
        marker: { symbol: "diamond", size: 8, color: PINK },
        mode: page.facts.objectives.length === 2 ? "lines+markers" : "markers",
        line: { color: PINK, width: 1, shape: goals[0].sign > 0 ? "vh" : "hv" },
      }),
    ],
    layout: { xaxis, yaxis, showlegend: true },
  };
}

/** Each result against its prediction from the others. Those outside their interval are red. */
function evidenceFigure() {
  const { evidence } = page.beliefs ?? {};
  say("evidence-note", evidence?.line);
  if (!evidence) return null;
  const { steps, measured, predicted, low, high } = evidence,
    { name } = objective(),
    ends = extremes([...measured, ...predicted]),
    missed = (i) => measured[i] < low[i] || measured[i] > high[i];
  const results = (which, color) => ({
    mode: "markers",
    x: which.map((i) => measured[i]),
    y: which.map((i) => predicted[i]),
    customdata: which.map((i) => (steps[i] < 0 ? null : steps[i])),
    text: which.map((i) => (steps[i] < 0 ? "an earlier result" : `step ${steps[i]}`)),
    hoverinfo: "text+x+y",
    marker: { size: dotSize(5), color },
    error_y: {
      array: which.map((i) => high[i] - predicted[i]),
      arrayminus: which.map((i) => predicted[i] - low[i]),
      color: `${color}40`,
      thickness: 1,
      width: 0,
    },
  });
  const all = [...steps.keys()];
  return {
    traces: [
      { x: ends, y: ends, mode: "lines", line: { color: FAINT, width: 1 }, hoverinfo: "skip" },
      results(
        all.filter((i) => !missed(i)),
        BLUE,
      ),
      results(all.filter(missed), RED),
    ],
    layout: { xaxis: axisLayout(`measured ${name}`), yaxis: axisLayout("predicted without it") },
  };
}

/** The mean of each visit to a reference point, over a band of one reading's noise. */
function driftFigure({ feature, times, values, noise, passed }) {
  const span = times.at(-1) - times[0],
    [unit, seconds] = span > 3 * 3600 ? ["h", 3600] : span > 180 ? ["min", 60] : ["s", 1];
  const band = {
    type: "rect",
    xref: "paper",
    x0: 0,
    x1: 1,
    y0: values[0] - noise,
    y1: values[0] + noise,
  };
  return {
    traces: [
      {
        x: times.map((time) => (time - times[0]) / seconds),
        y: values,
        mode: "lines+markers",
        line: { color: passed ? RED : BLUE, width: 1 },
        hoverinfo: "x+y",
        showlegend: false,
      },
    ],
    layout: {
      xaxis: axisLayout(`time (${unit})`),
      yaxis: axisLayout(feature),
      shapes: [
        {
          ...band,
          name: "first value ± noise",
          showlegend: true,
          layer: "below",
          fillcolor: "#e3e8ee",
          line: { width: 0 },
        },
      ],
      showlegend: true,
    },
  };
}

function drawDrift() {
  if (!outdated("drift", page.beliefs?.drift ?? [])) return;
  const drifts = (page.beliefs?.drift ?? [])
    .filter(({ times }) => times.length > 1)
    .sort((a, b) => b.passed - a.passed)
    .slice(0, DRIFTS_DRAWN);
  const panel = (i) =>
    el("article", {}, el("h2"), el("div", { id: `drift-${i}`, className: "plot" }));
  panelsIn("drift", drifts.length, panel).forEach(({ firstChild: heading }, i) => {
    heading.textContent = `Drift at ${where(drifts[i].point)}`;
  });
  drifts.forEach((one, i) => plot(`drift-${i}`, driftFigure(one)));
}

function drawCharts() {
  if (!outdated("charts", [page.revision, page.beliefs?.version])) return;
  plot("front", paretoFront());
  plot("evidence", evidenceFigure());
  plot("best", bestSoFar());
  plot("shrinking", shrinking());
}
