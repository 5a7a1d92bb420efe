// Put the page together.

function duration(seconds) {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function drawHeader() {
  const {
    name,
    sample,
    strategy,
    objectives,
    state,
    detail,
    tally,
    failed,
    spent,
    effort,
    seconds_left,
    warning,
  } = page.facts;
  const goals = objectives
    .map(([feature, sign]) => `${sign > 0 ? "maximise" : "minimise"} ${feature}`)
    .join(", ");
  document.title = `${name} · labscout`;
  say("name", name);
  say(
    "goal",
    [sample && `sample ${sample}`, goals, `strategy ${strategy}`].filter(Boolean).join(" · "),
  );
  say("state", state);
  byId("state").className = state;
  const left = seconds_left && !page.facts.paused && `about ${duration(seconds_left)} left`;
  say("count", [tally, failed && `${failed} failed`, left].filter(Boolean).join(" · "));
  Object.assign(byId("progress"), { max: 1, value: spent });
  const hold = state === "held" && "This page cannot lift a hold; only `labscout resume` does.";
  const sentence = capital(detail),
    calm = ["running", "complete"].includes(state);
  say("outcome", calm && sentence);
  say("detail", !calm && [sentence, hold].filter(Boolean).join(" — "));
  byId("detail").classList.toggle("bad", ["held", "failed", "interrupted"].includes(state));
  say("effort", effort);
  say("stages", page.facts.stages.join("\n"));
  say("warning", warning);
  const [first, second] = state === "failed" ? ["detail", "warning"] : ["warning", "detail"];
  if (byId(first).nextElementSibling !== byId(second)) byId(first).after(byId(second));
  say(
    "model-error",
    page.beliefs?.error && `The model's maps could not be updated: ${page.beliefs.error}`,
  );
}

/** The answer in words, beside the map, and where and when it is from. */
function drawFindings() {
  const { best = [], caveats = [], nothing, rejectedText, built } = page.beliefs ?? {};
  say("source", [page.facts.storeName, built && `as of ${built}`].filter(Boolean).join(" · "));
  if (!outdated("findings", [best, caveats, nothing, rejectedText])) return;
  const [answer, lesser] = nothing ? [[nothing], best] : [best, []];
  byId("findings").replaceChildren(
    ...answer.map((line) => el("p", {}, el("strong", {}, line))),
    ...lesser.map((line) => el("p", {}, line)),
    ...(rejectedText ? [el("p", { className: "aside" }, rejectedText)] : []),
    ...caveats.map((caveat) => el("p", {}, caveat)),
  );
  byId("findings").hidden = !byId("findings").children.length;
}

const parts = [
  drawRecipes,
  drawHeader,
  drawFindings,
  drawSelector,
  drawPairs,
  drawMaps,
  drawBand,
  drawSurveyButton,
  drawInspector,
  drawFrames,
  drawRegions,
  drawOverlay,
  drawFollowUps,
  drawComponents,
  drawMisfits,
  drawTradeOffs,
  drawCharts,
  drawDrift,
  drawFailures,
  drawSaid,
];

/** Redraw what is out of date. A part that fails leaves the others standing. */
function render() {
  if (!page.facts) return;
  for (const draw of parts) (async () => draw())().catch(reportError);
}

function takeFacts(facts) {
  page.facts = { ...facts, struck: new Set(facts.struck) };
}

/** Whether a key press is meant for the page, not for a field, a dialog or the browser. */
const isShortcut = (event) =>
  !event.target.closest("input, select, dialog") &&
  !(event.ctrlKey || event.metaKey || event.altKey);

byId("pair").onchange = ({ target }) => ((page.pair = target.value), render());
byId("quantity").onchange = ({ target }) => showQuantity(target.value);
byId("baseline").onchange = ({ target }) => ((page.band.baseline = target.checked), render());
byId("survey").onclick = toggleSurvey;
byId("previous").onclick = () => choose(shownStep() - 1);
byId("next").onclick = () => choose(shownStep() + 1);
addEventListener("keydown", (event) => {
  if (isShortcut(event)) byId({ ArrowLeft: "previous", ArrowRight: "next" }[event.key])?.click();
});
