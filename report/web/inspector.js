// One step up close: its spectrum with the features drawn on it, and why it was chosen.

const BANDS = [AMBER, GREEN, PINK, "#7b61c9", "#18a3b8"];

/** The chosen step; with none chosen, the newest while a campaign runs, and else the best. */
function shownStep() {
  const resting = page.facts.state === "complete" || !page.live;
  const best =
    page.beliefs?.regions?.[0]?.step ?? page.beliefs?.ranked?.steps[0] ?? components()[0]?.step;
  const step = page.chosen ?? (resting ? best : null);
  return Math.min(step ?? Infinity, page.rows.length - 1);
}

function choose(step) {
  page.chosen = step == null ? null : Math.max(0, Math.min(step, page.rows.length - 1));
  page.place = null;
  render();
}

function featureText(row, name) {
  const column = page.facts.features.indexOf(name),
    value = row.values[column];
  return value == null
    ? `${name}: no value`
    : `${name} ${row.atLeast[column] ? "≥" : "="} ${number(value)}`;
}

function spectrumFigure(row, spectrum) {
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
  const title = `raw ${page.facts.signalName}${spectrum.thinned ? " (thinned)" : ""}`;
  return withBand({
    traces: [spectrumTrace(spectrum)],
    layout: { ...spectrumLayout(title), shapes },
  });
}

function listFacts(lines) {
  byId("step-facts").replaceChildren(
    ...Object.entries(lines).flatMap(([term, text]) =>
      text ? [el("dt", {}, term), el("dd", {}, text)] : [],
    ),
  );
}

async function drawInspector() {
  const row = page.rows[shownStep()],
    place = chosenPlace();
  byId("inspector").hidden = !row;
  if (!row) return;
  byId("inspector").classList.toggle("predicted", place >= 0);
  byId("band-hint").hidden = !page.beliefs?.cube;
  byId("previous").disabled = row.step === 0;
  byId("next").disabled = row.step === page.rows.length - 1;
  const shown = place < 0 ? [row, standing(row)] : [place, page.beliefs.version];
  if (!outdated("inspector", [shown, shownBand(), !page.beliefs?.cube])) return;
  if (place >= 0) return drawPrediction(place);
  say("step-title", `Step ${row.step}`);
  const word = standing(row),
    tone = { "voted good": "good", "voted bad": "bad", failed: "bad" }[word] ?? "";
  byId("step-tags").replaceChildren(
    word === "measured" ? "" : el("span", { className: `tag ${tone}` }, word),
    row.short ? el("span", { className: "tag" }, "short exposure") : "",
  );
  const saturated = row.atLeast.includes(true) ? " (≥: the detector saturated)" : "";
  listFacts({
    Where: where(row.point),
    Value: page.facts.features.map((name) => featureText(row, name)).join(", ") + saturated,
    Signals: page.facts.scalars
      .flatMap(([name, units], i) =>
        row.scalars[i] == null ? [] : `${name} = ${number(row.scalars[i])} ${units}`.trim(),
      )
      .join(", "),
    Exposure:
      row.short &&
      `${number(100 * row.short, 2)}% of a full one. The values are scaled to a full one; the spectrum is not.`,
    Why: row.reason,
    Problem: row.problem,
    Note: row.note,
  });
  const [spectrum] = await spectraOf([row.step]);
  if (row.step === shownStep() && chosenPlace() < 0)
    plot("spectrum", spectrum && spectrumFigure(row, spectrum));
}
