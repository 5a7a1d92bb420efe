// The sheet of initial spectra. Sent with a vote on every one, it ends a wait for votes.

const draft = new Map(); // votes by step that have not been sent
const initialSteps = () => (awaitsVotes() ? settled : (page.beliefs?.initial ?? 0));
const sheetSteps = () =>
  page.rows
    .slice(0, initialSteps())
    .filter(({ status, step }) => status === "ok" && page.spectra.get(step) !== null)
    .map(({ step }) => step);
const verdict = (step) => (draft.has(step) ? draft.get(step) : (page.facts.votes[step] ?? null));
const cards = () => [...byId("cards").children];

/** Whether sending the sheet ends a wait for votes, or one that is about to begin or paused. */
const endsWait = () =>
  (awaitsVotes() || (settled > 0 && settled === initialSteps())) &&
  sheetSteps().every((step) => verdict(step) !== null);

function sheetNote() {
  if (settled < initialSteps())
    return `${settled} of ${initialSteps()} are measured. The others join this sheet as they come.`;
  return awaitsVotes() && outlook();
}

function mark(step, good) {
  draft.set(step, good);
  if (good === (page.facts.votes[step] ?? null)) draft.delete(step);
  showVerdicts();
}

function showVerdicts() {
  const verdicts = cards().map((card) => {
    const good = verdict(card.step);
    card.className = `card ${{ true: "good", false: "bad", null: "" }[good]}`;
    press(card.querySelector("button.good"), good === true);
    press(card.querySelector("button.bad"), good === false);
    return good;
  });
  const count = (wanted) => verdicts.filter((good) => good === wanted).length;
  say("tally", `${count(true)} good, ${count(false)} bad, ${count(null)} without a vote`);
  say("sheet-note", sheetNote());
  say("sheet-send", endsWait() && awaitsVotes() ? "Send and go on" : "Send votes");
  byId("sheet-send").disabled = !draft.size && !endsWait();
}

function card(step, spectrum) {
  const button = (name, good) =>
    el(
      "button",
      {
        className: name.toLowerCase(),
        tabIndex: -1,
        onclick: () => mark(step, verdict(step) === good ? null : good),
      },
      name,
    );
  const picture = sketch(spectrum);
  picture.onclick = () => mark(step, { null: true, true: false, false: null }[verdict(step)]);
  const buttons = el("div", { className: "buttons" }, button("Good", true), button("Bad", false));
  const heading = el("div", { className: "heading" }, el("b", {}, step), buttons);
  return el(
    "div",
    { tabIndex: 0, step },
    heading,
    picture,
    aside(objective() ? featureText(page.rows[step], objective().name) : ""),
  );
}

/** Give each spectrum that lacks one a card. Those on show keep their place and the focus. */
async function addCards() {
  const steps = sheetSteps(),
    spectra = await spectraOf(steps),
    shown = new Set(cards().map(({ step }) => step));
  byId("cards").append(
    ...steps.flatMap((step, i) => (spectra[i] && !shown.has(step) ? card(step, spectra[i]) : [])),
  );
  showVerdicts();
}

async function openSheet() {
  byId("cards").replaceChildren();
  say("sheet-error", "");
  await addCards();
  byId("sheet").showModal();
  cards()[0]?.focus();
}

async function sendSheet() {
  const acts = [
    draft.size && { kind: "vote", votes: Object.fromEntries(draft) },
    endsWait() && { kind: "proceed" },
  ];
  for (const act of acts.filter(Boolean)) if (!(await send(act, "sheet-error"))) return;
  draft.clear();
  byId("sheet").close();
}

function sheetKey(event) {
  const all = cards(),
    at = all.indexOf(event.target.closest(".card")),
    key = event.key.toLowerCase();
  if (at < 0 || event.ctrlKey || event.metaKey || event.altKey) return;
  const across = all.filter(({ offsetTop }) => offsetTop === all[0].offsetTop).length;
  const votes = { g: true, b: false, u: null };
  const move = {
    arrowleft: -1,
    arrowright: 1,
    arrowup: -across,
    arrowdown: across,
    g: 1,
    b: 1,
    u: 1,
    enter: 0,
  }[key];
  if (move === undefined) return;
  event.preventDefault();
  if (key in votes) mark(all[at].step, votes[key]);
  if (key === "enter") byId("sheet-send").click();
  all[at + move]?.focus();
}

parts.push(function drawSheet() {
  byId("open-sheet").hidden = !page.facts.hasSpectra || !sheetSteps().length;
  byId("open-sheet").classList.toggle("primary", awaitsVotes());
  if (byId("sheet").open) addCards().catch(showOutage);
});
byId("open-sheet").onclick = () => openSheet().catch(showOutage);
byId("sheet-cancel").onclick = () => byId("sheet").close();
byId("sheet-send").onclick = sendSheet;
byId("rest-good").onclick = () =>
  cards().forEach(({ step }) => verdict(step) === null && mark(step, true));
byId("cards").onkeydown = sheetKey;
