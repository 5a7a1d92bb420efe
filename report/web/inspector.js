// One step up close: its spectrum with the features drawn on it, and why it was chosen.

const BANDS = [AMBER, GREEN, PINK, "#7b61c9", "#18a3b8"];

/** The chosen step; with none chosen, the newest while a campaign runs, and else the best. */
function shownStep() {
  const resting = page.facts.state === "complete" || !page.live;
  const best = page.beliefs?.regions?.[0]?.step ?? page.beliefs?.ranked?.steps[0];
  const step = page.chosen ?? (resting ? best : null);
  return Math.min(step ?? Infinity, page.rows.length - 1);
}

function choose(step) {
  page.chosen = step == null ? null : Math.max(0, Math.min(step, page.rows.length - 1));
  render();
}

function featureText(row, name) {
  const column = page.facts.features.indexOf(name),
    value = row.values[column];
  return value == null
    ? `${name}: no value`
    : `${name} ${row.atLeast[column] ? "≥" : "="} ${number(value)}`;
}

function spectrumFigure(row, { x, y, thinned }) {
  const shapes = page.facts.spans.map(([name, [x0, x1]], i) => ({
    type: "rect",
    x0,
    x1,
    yref: "paper",
    y0: 0,
    y1: 1,
    layer: "below",
    line: { width: 0 },
    fillcolor: `${BANDS[i % BANDS.length]}4d`,
    name: plain(featureText(row, name)),
    showlegend: true,
  }));
  return {
    traces: [
      {
        x,
        y,
        mode: "lines",
        line: { color: BLUE, width: 1.2 },
        hoverinfo: "x+y",
        showlegend: false,
      },
    ],
    layout: {
      xaxis: axisLayout(page.facts.spectralLabel),
      yaxis: axisLayout(`raw ${page.facts.signalName}${thinned ? " (thinned)" : ""}`),
      shapes,
      showlegend: true,
      margin: { l: 50, r: 10, t: 24, b: 36 },
    },
  };
}

async function drawInspector() {
  const row = page.rows[shownStep()];
  byId("inspector").hidden = !row;
  if (!row) return;
  byId("previous").disabled = row.step === 0;
  byId("next").disabled = row.step === page.rows.length - 1;
  if (!outdated("inspector", [row, standing(row)])) return;
  say("step-title", `Step ${row.step}`);
  const word = standing(row),
    tone = { "voted good": "good", "voted bad": "bad", failed: "bad" }[word] ?? "";
  byId("step-tags").replaceChildren(
    word === "measured" ? "" : el("span", { className: `tag ${tone}` }, word),
  );
  const saturated = row.atLeast.includes(true) ? " (≥: the detector saturated)" : "";
  const lines = {
    Where: where(row.point),
    Value: page.facts.features.map((name) => featureText(row, name)).join(", ") + saturated,
    Signals: page.facts.scalars
      .flatMap(([name, units], i) =>
        row.scalars[i] == null ? [] : `${name} = ${number(row.scalars[i])} ${units}`.trim(),
      )
      .join(", "),
    Why: row.reason,
    Problem: row.problem,
    Note: row.note,
  };
  byId("step-facts").replaceChildren(
    ...Object.entries(lines).flatMap(([term, text]) =>
      text ? [el("dt", {}, term), el("dd", {}, text)] : [],
    ),
  );
  const [spectrum] = await spectraOf([row.step]);
  if (row.step === shownStep()) plot("spectrum", spectrum && spectrumFigure(row, spectrum));
}
