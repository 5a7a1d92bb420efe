// Keep the page up to date from its server.

const ACTIVE = ["running", "waiting", "paused", "held"];
const POLL_MS = 400;
const token = new URLSearchParams(location.search).get("token");
const SPECTRA_KEPT = 500;
let edition = "",
  settled = 0,
  pressing = false,
  fetching = Promise.resolve();

async function call(path, query = [], options = {}) {
  const response = await fetch(
    `${path}?${new URLSearchParams([["token", token], ...query])}`,
    options,
  );
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function fetchFacts() {
  const news = await call("facts", [
    ["edition", edition],
    ["start", settled],
  ]);
  if (news.edition !== edition || page.spectra.size > SPECTRA_KEPT) page.spectra.clear();
  if (news.edition !== edition) page.survey = null;
  page.rows.splice(news.start, Infinity, ...news.rows);
  ({ edition, settled } = news);
  page.run = news.run;
  takeFacts(news.facts);
  if (outdated("revision", [edition, settled, page.facts.events])) page.revision++;
}

/** One after another, since each answer continues the rows of the last. */
const updateFacts = () => (fetching = fetching.then(fetchFacts, fetchFacts));

async function updateBeliefs() {
  const news = await call("beliefs", [["version", page.beliefs?.version]]);
  if (news && news.version !== "none") page.beliefs = news;
}

/** Repeat an update for as long as the page is open and in sight. */
async function keep(update, complain) {
  for (;;) {
    if (!document.hidden) {
      await update().then(() => complain(null), complain);
      if (!pressing) render(); // a redraw would cut a drag short
    }
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

/** Without news, the page claims nothing about a run that was under way, and offers no act. */
function showOutage(error) {
  const { run, facts } = page;
  const cause =
    error instanceof TypeError
      ? "its server is gone, as it is once a run has ended."
      : error?.message;
  const advice =
    run && `A run leaves its report in ${run.report}. For a new live page, run: ${run.watch}`;
  say("offline", error && `This page is no longer being updated: ${cause} ${advice ?? ""}`);
  document.body.classList.toggle("offline", !!error);
  if (error && ACTIVE.includes(facts?.state))
    Object.assign(facts, { state: "disconnected", detail: "", seconds_left: null });
}

page.live = true;
page.run = null; // the run under way: see feed.py
page.loadSpectra = async (steps) => [
  await call(
    "spectra",
    steps.map((step) => ["step", step]),
  ),
];
page.loadFrames = (step) => call("frames", [["step", step]]);
page.loadSurvey = () => call("survey");
for (const template of document.querySelectorAll("template"))
  byId(template.dataset.into).append(template.content);
addEventListener(
  "pointerdown",
  ({ target, button }) => (pressing = button === 0 && !!target.closest(".plot")),
  true,
);
for (const type of ["pointerup", "pointercancel", "blur"])
  addEventListener(type, () => (pressing = false));
keep(updateFacts, showOutage);
keep(updateBeliefs, () => {}); // an outage is the facts' to report
