// What a person can do from the live page. Every act is an event, posted to the store's inbox.

const ACTIVE = ["running", "waiting", "paused", "held"];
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

/** Ask before an act that cannot be taken back. `event` builds it once the person agrees. */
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
  const along = ({ range: [from, to] }, share) => from + share * (to - from);
  const [x, y] = [
    along(xaxis, (clientX - left) / width),
    along(yaxis, (bottom - clientY) / height),
  ];
  const { inputs } = page.facts,
    { axes } = currentMap();
  const start = page.rows[shownStep()]?.point ?? inputs.map(({ low }) => low);
  const fields = inputs.map((input, axis) =>
    field(input, onStep(input, [x, y][axes.indexOf(axis)] ?? start[axis])),
  );
  confirmAct({
    title: "Measure this point next?",
    text: "On a grid or a table of candidates, the nearest candidate is measured. It counts against the budget.",
    verb: "Measure",
    fields: inputs.map((input, axis) => labelled(input, fields[axis])),
    event: () => ({ kind: "request", point: fields.map(({ value }) => Number(value)) }),
  });
}

function askToExclude({ x, y }) {
  const inputs = currentMap().axes.map((axis) => page.facts.inputs[axis]);
  const fields = inputs.map((input, which) =>
    extremes([x, y][which]).map((end) => field(input, end)),
  );
  confirmAct({
    title: "Measure nothing in this area?",
    text: "This cannot be undone. It excludes points, not the stage's path: the stage may still cross the area.",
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
  const step = shownStep();
  choose(step);
  if (await send({ ...event(step), note: byId("note").value })) byId("note").value = "";
}

const awaitsVotes = () =>
  page.facts.state === "waiting" && page.facts.detail.startsWith("waiting for votes");

function vote(good) {
  if (awaitsVotes()) return byId("open-sheet").click(); // a lone vote would end the wait
  actOnStep((step) => ({
    kind: "vote",
    votes: { [step]: page.facts.votes[step] === good ? null : good },
  }));
}

function drawControls() {
  const { state, paused, votes, struck } = page.facts,
    step = shownStep();
  byId("pause").hidden = paused || !ACTIVE.includes(state);
  byId("resume").hidden = !paused;
  byId("go-on").hidden = !awaitsVotes();
  byId("stop").hidden = !ACTIVE.includes(state);
  for (const [id, tool] of Object.entries(TOOLS)) press(byId(id), page.tool === tool);
  press(byId("good"), votes[step] === true);
  press(byId("bad"), votes[step] === false);
  say("strike", struck.has(step) ? "Restore" : "Strike out");
  byId("follow").hidden = page.chosen == null || !ACTIVE.includes(state);
}

parts.push(drawControls);
for (const [id, tool] of Object.entries(TOOLS))
  byId(id).onclick = () => useTool(page.tool === tool ? null : tool);
byId("map").onclick = (event) => page.tool?.click?.(event);
byId("pause").onclick = () => send({ kind: "pause" });
byId("resume").onclick = byId("go-on").onclick = () => send({ kind: "resume" });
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
  if (event.key === "Escape") useTool(null);
  if (isShortcut(event) && page.rows.length)
    byId({ g: "good", b: "bad" }[event.key.toLowerCase()])?.click();
});
