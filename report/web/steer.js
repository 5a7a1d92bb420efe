// What a person can do from the live page. Every act is an event, posted to the store's inbox.

const press = (button, pressed) => button.setAttribute("aria-pressed", pressed);

/** Post an event, and say whether it was taken. If not, the element `complaint` says why. */
async function send(event, complaint = "refusal") {
  try {
    await call("events", [], { method: "POST", body: JSON.stringify(event) });
  } catch (error) {
    say(complaint, `That was not done: ${error.message}`);
    return false;
  }
  say(complaint, "");
  updateFacts().then(render, showOutage);
  return true;
}

function showDraft(event) {
  page.draft = event;
  render();
}

/** Ask before an act. `event` builds it once the person agrees. */
function confirmAct({ title, text, verb, fields = [], event }) {
  say("confirm-title", title);
  say("confirm-text", text);
  say("confirm-send", verb);
  say("confirm-error", "");
  byId("confirm-fields").replaceChildren(...fields);
  byId("confirm-note").value = "";
  byId("confirm-form").onsubmit = async (submission) => {
    submission.preventDefault();
    byId("confirm-send").disabled = true;
    if (await send({ ...event(), note: byId("confirm-note").value }, "confirm-error"))
      byId("confirm").close();
    byId("confirm-send").disabled = false;
  };
  byId("confirm-fields").oninput = () => showDraft(event());
  byId("confirm").showModal();
  page.draft = event();
  useTool(null);
}

/** A field for one input's value, kept within the input's range. */
function field(input, value) {
  const within = (number) => Math.max(input.low, Math.min(number, input.high));
  if (!input.categories)
    return el("input", {
      type: "number",
      step: "any",
      required: true,
      value: within(position(input, value)),
    });
  return el(
    "select",
    {},
    ...input.categories.map(
      (name, code) => new Option(name, code, false, code === Math.round(within(value))),
    ),
  );
}
const onStep = ({ low, step }, value) =>
  step ? low + step * Math.round((value - low) / step) : value;
const labelled = (input, ...fields) => el("label", {}, el("span", {}, input.label), ...fields);

function askForPoint({ target, clientX, clientY }) {
  if (!target.matches(".nsewdrag")) return; // Plotly's plot area, which reports clicks only on data
  const { left, bottom, width, height } = target.getBoundingClientRect(),
    { xaxis, yaxis } = byId("map").layout;
  const along = ({ type, range: [from, to] }, share) =>
    type === "log" ? 10 ** (from + share * (to - from)) : from + share * (to - from);
  const [x, y] = [
    along(xaxis, (clientX - left) / width),
    along(yaxis, (bottom - clientY) / height),
  ];
  const { inputs } = page.facts,
    { axes } = baseMap();
  const start = page.rows[shownStep()]?.point ?? inputs.map(({ low }) => low);
  const fields = inputs.map((input, axis) => {
    const clicked = [x, y][axes.indexOf(axis)];
    return field(input, onStep(input, clicked == null ? start[axis] : unshifted(input, clicked)));
  });
  confirmAct({
    title: "Measure this point next?",
    text: "On a grid or a table of candidates, the nearest candidate is measured. It counts against the budget.",
    verb: "Measure",
    fields: inputs.map((input, axis) => labelled(input, fields[axis])),
    event: () => ({ kind: "request", point: fields.map(({ value }) => Number(value)) }),
  });
}

function askToExclude({ x, y }) {
  const inputs = inputsOf(baseMap());
  const fields = inputs.map((input, which) =>
    extremes([x, y][which]).map((end) => field(input, unshifted(input, end))),
  );
  confirmAct({
    title: "Measure nothing in this area?",
    text: "It excludes points, not the stage's path: the stage may still cross the area.",
    verb: "Exclude",
    fields: inputs.map((input, which) => labelled(input, fields[which][0], "to", fields[which][1])),
    event: () => ({
      kind: "exclude",
      area: Object.fromEntries(
        inputs.map(({ name }, which) => [name, fields[which].map(({ value }) => Number(value))]),
      ),
    }),
  });
}

const TOOLS = {
  "request-tool": {
    hint: "Click the place to measure next. Escape cancels.",
    dragmode: false,
    click: askForPoint,
  },
  "exclude-tool": {
    hint: "Drag over the area not to measure. Escape cancels.",
    dragmode: "select",
    select: askToExclude,
  },
};

function useTool(tool) {
  page.tool = tool;
  render();
}

/** Act on the step on show, and stay on it, so that the next act cannot hit a newer one. */
async function actOnStep(event) {
  if (chosenPlace() >= 0) return; // a prediction is on show, not a step
  const step = shownStep();
  choose(step);
  if (await send({ ...event(step), note: byId("note").value })) byId("note").value = "";
}

const awaitsVotes = () => page.facts.state === "waiting" && page.run.secondsToVote != null;

/** Whether the run under way has been told to stop. */
const isStopping = () =>
  ACTIVE.includes(page.facts.state) &&
  page.facts.events.some(
    ({ kind, waiting, time }) => kind === "stop" && (waiting || time >= page.run.since),
  );

/** What the run is about to do, in words. */
function outlook() {
  if (isStopping()) return "Stopping: the run ends once the step under way is stored.";
  if (page.facts.paused && page.facts.state === "running")
    return "Pausing: no step starts after the one under way.";
  if (!awaitsVotes()) return "";
  const left = duration(page.run.secondsToVote);
  return `${left} left to vote. A sheet with a vote on every spectrum ends the wait sooner.`;
}

function vote(good) {
  actOnStep((step) => ({
    kind: "vote",
    votes: { [step]: page.facts.votes[step] === good ? null : good },
  }));
}

function drawControls() {
  const { state, paused, votes, struck } = page.facts,
    step = shownStep(),
    goesOn = ACTIVE.includes(state) && !isStopping();
  say("outlook", outlook());
  byId("pause").hidden = paused || !goesOn;
  byId("resume").hidden = !paused || isStopping();
  byId("go-on").hidden = !awaitsVotes() || !goesOn;
  byId("stop").hidden = !goesOn;
  for (const [id, tool] of Object.entries(TOOLS)) press(byId(id), page.tool === tool);
  press(byId("good"), votes[step] === true);
  press(byId("bad"), votes[step] === false);
  say("strike", struck.has(step) ? "Restore" : "Strike out");
  byId("follow").hidden = page.chosen == null || !ACTIVE.includes(state);
}

/** The excluded areas, each with a button that undoes it. */
function drawExcluded() {
  const areas = standingExclusions(page.facts.events);
  if (!outdated("excluded", areas)) return;
  const line = ({ area }) =>
    el(
      "li",
      {},
      `${WORDING.exclude({ area })} `,
      el("button", { className: "link", onclick: () => send({ kind: "reopen", area }) }, "Undo"),
    );
  byId("excluded").replaceChildren(...areas.map(line));
}

parts.push(drawControls, drawExcluded);
byId("map-note").after(byId("excluded"));
byId("detail").after(byId("outlook"));
// Most buttons undo themselves, or give their place to another, so a double click counts as one.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button:not(#previous, #next)")) return;
    event.stopPropagation();
    event.preventDefault();
  },
  true,
);
byId("dismiss").onclick = () => say("refusal", "");
for (const [id, tool] of Object.entries(TOOLS))
  byId(id).onclick = () => useTool(page.tool === tool ? null : tool);
byId("map").onclick = (event) => page.tool?.click?.(event);
byId("pause").onclick = () => send({ kind: "pause" });
byId("resume").onclick = () => send({ kind: "resume" });
byId("go-on").onclick = () => send({ kind: "proceed" });
byId("stop").onclick = () =>
  confirmAct({
    title: "Stop this run?",
    text: "It ends after the measurement under way. Nothing is lost, and `labscout run` carries it on.",
    verb: "Stop",
    event: () => ({ kind: "stop" }),
  });
byId("confirm").onclose = () => showDraft(null);
byId("confirm-cancel").onclick = () => byId("confirm").close();
byId("good").onclick = () => vote(true);
byId("bad").onclick = () => vote(false);
byId("strike").onclick = () =>
  actOnStep((step) => ({ kind: "strike", step, struck: !page.facts.struck.has(step) }));
byId("follow").onclick = () => choose(null);
// A new measurement must not take the place of the one that a person is about to judge.
byId("step-controls").onpointerenter = byId("note").onfocus = () => choose(shownStep());
addEventListener("keydown", (event) => {
  if (event.key === "Escape") (useTool(null), say("refusal", ""));
  if (isShortcut(event) && !event.repeat && page.rows.length)
    byId({ g: "good", b: "bad" }[event.key.toLowerCase()])?.click();
});
