// The charts of progress: best so far, the region of interest, the Pareto front, and the evidence.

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
  let best = -Infinity;
  const record = rows.map((row) => sign * (best = Math.max(best, sign * of(row))));
  return {
    traces: [
      stepTrace(rows, (row) => [row.step, of(row)], dots()),
      stepLine(
        rows.map((row) => row.step),
        record,
      ),
    ],
    layout: { xaxis: axisLayout("step"), yaxis: axisLayout(name) },
  };
}

function shrinking() {
  const rows = page.rows.filter((row) => row.interest != null);
  const isEverywhere = new Set(rows.map((row) => row.interest + row.step)).size < 2;
  if (isEverywhere || !objective() || page.facts.recipes) return null;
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
      results(all.filter((i) => !missed(i)), BLUE),
      results(all.filter(missed), RED),
    ],
    layout: { xaxis: axisLayout(`measured ${name}`), yaxis: axisLayout("predicted without it") },
  };
}

function drawCharts() {
  if (!outdated("charts", [page.revision, page.beliefs?.version])) return;
  plot("front", paretoFront());
  plot("evidence", evidenceFigure());
  plot("best", bestSoFar());
  plot("shrinking", shrinking());
}
