// The tables: regions, trade-offs, failures, and what people said.

const STEPS_LISTED = 12;

function fillTable(id, headings, rows) {
  const head = el("tr", {}, ...headings.map((heading) => el("th", {}, ...[heading].flat())));
  byId(id).replaceChildren(el("thead", {}, head), el("tbody", {}, ...rows));
}
const tableRow = (properties, ...cells) =>
  el("tr", properties, ...cells.map((cell) => el("td", {}, ...[cell].flat())));
const aside = (text) => el("span", { className: "aside" }, text);

/** The properties of a row that can be picked, and of one that then shows a step. */
const picking = (pick) => ({
  tabIndex: 0,
  onclick: pick,
  onkeydown: ({ key }) => key === "Enter" && pick(),
});
const choosing = (step) => picking(() => step != null && choose(step));

function stepLinks(steps) {
  const link = (step) =>
    el(
      "button",
      {
        className: "link",
        onclick: () => (choose(step), byId("inspector").scrollIntoView({ block: "nearest" })),
      },
      step,
    );
  return [
    ...steps.slice(-STEPS_LISTED).map(link),
    steps.length > STEPS_LISTED ? "and earlier ones" : "",
  ];
}

/** The region's size along each input, if they are few. */
function extentText(extent) {
  const sizes = page.facts.inputs.flatMap(({ name, categories }, axis) => {
    const [low, high] = extent[axis];
    return low < high && !categories ? `${setting(axis, high - low, 3)} in ${name}` : [];
  });
  return sizes.length && sizes.length <= 3 ? `spans ${sizes.join(", ")}` : "";
}

/** A region's spectrum from the overlay, where no ray flattens it; none if it is not there. */
function correctedSpectrum(rank) {
  const { axis, rows = [] } = page.beliefs.overlay ?? {},
    [, packed] = rows.find(([name]) => parseInt(name) === rank) ?? [];
  return packed && { x: axis, y: unpacked(packed) };
}

async function drawRegions() {
  if (page.facts.recipes) return;
  byId("regions").closest("article").hidden = !objective();
  const regions = page.beliefs?.regions ?? [],
    unfound = page.beliefs?.unfound,
    version = page.beliefs?.version;
  if (outdated("regions", [version, regions.map(({ step }) => step in page.rows)])) {
    say("unfound", unfound);
    const spectra = await spectraOf(regions.map(({ step }) => step ?? -1));
    if (version !== page.beliefs?.version) return;
    const isShort = regions.map(({ step }) => !!page.rows[step]?.short);
    const rows = regions.map(({ peak, extent, area, size, step, words }, i) =>
      tableRow(
        choosing(step),
        el("span", { className: "badge" }, i + 1),
        [where(peak), aside([size, area == null && extentText(extent)].filter(Boolean).join("; "))],
        [words.value, aside(words.interval)],
        words.probability,
        [
          spectra[i] ? sketch(correctedSpectrum(i + 1) ?? spectra[i]) : "",
          isShort[i] ? aside("short exposure only") : "",
        ],
      ),
    );
    const headings = [
      "",
      "Peak and size",
      "Value, 95% interval",
      "Chance real",
      spectra.some(Boolean) ? "Spectrum" : "",
    ];
    if (rows.length) fillTable("regions", headings, rows);
    else
      fillTable(
        "regions",
        [],
        [tableRow({}, aside(page.beliefs ? "None found so far." : "Waiting for the model."))],
      );
  }
  [...(byId("regions").tBodies[0]?.rows ?? [])].forEach((row, i) =>
    row.classList.toggle("chosen", regions[i]?.step === shownStep()),
  );
}

/** A table that the findings give in words. One with no rows is left out. */
function drawListing(id, { heads = [], rows = [], steps = [] } = {}) {
  byId(id).closest("article").hidden = !rows.length;
  if (outdated(id, [page.beliefs?.version]))
    fillTable(
      id,
      heads,
      rows.map((cells, i) => tableRow(steps.length ? choosing(steps[i]) : {}, ...cells)),
    );
  steps.forEach((step, i) => {
    const { classList } = byId(id).tBodies[0].rows[i];
    classList.toggle("chosen", step === shownStep());
    classList.toggle("uncounted", !!page.rows[step] && !trusted(page.rows[step]));
  });
}

const drawTradeOffs = () => drawListing("trade-offs", page.beliefs?.front);

function drawFailures() {
  const failed = page.rows.filter((row) => standing(row) === "failed");
  byId("failures").closest("article").hidden = !failed.length;
  if (!outdated("failures", [failed.length, failed.at(-1)])) return;
  const groups = [...groupBy(failed, (row) => row.problem || row.status)].sort(
    (a, b) => b[1].length - a[1].length,
  );
  const rows = groups.map(([problem, alike]) =>
    tableRow({}, problem, alike.length, stepLinks(alike.map(({ step }) => step))),
  );
  fillTable("failures", ["Reason", "Times", "Steps"], rows);
}

const areaText = (area) =>
  page.facts.inputs
    .flatMap(({ name }, axis) =>
      Object.hasOwn(area, name)
        ? `${name} from ${area[name].map((end) => setting(axis, end)).join(" to ")}`
        : [],
    )
    .join(", ");

const WORDING = {
  vote: ({ votes }) =>
    [...groupBy(Object.keys(votes), (step) => votes[step])]
      .map(
        ([good, steps]) =>
          `${{ true: "Good", false: "Bad", null: "No vote" }[good]}: ${steps.join(", ")}.`,
      )
      .join(" "),
  strike: ({ step, struck }) => `${struck ? "Strike out" : "Restore"} step ${step}`,
  request: ({ point }) => `Measure ${where(point)}`,
  suggestion: ({ point }) => `Handed out ${where(point)}`,
  exclude: ({ area }) => `Exclude ${areaText(area)}`,
  reopen: ({ area }) => `Reopen ${areaText(area)}`,
  proceed: () => "Go on, with the votes so far",
  pause: () => "Pause",
  resume: () => "Resume",
  stop: () => "Stop",
};

function drawSaid() {
  const { events } = page.facts;
  byId("said").closest("article").hidden = !events.length;
  if (!outdated("said", events)) return;
  const when = (time) =>
    new Date(1000 * time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const rows = [...events]
    .reverse()
    .map((event) =>
      tableRow(
        {},
        when(event.time),
        WORDING[event.kind](event),
        event.note,
        event.waiting ? "after this step" : `step ${event.from}`,
      ),
    );
  fillTable("said", ["When", "What", "Note", "In effect from"], rows);
}
