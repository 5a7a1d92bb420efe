// The page of a campaign of recipes: the ranked results, the untried candidates, the effects.

const RANKED_IN_SIGHT = 11,
  EFFECTS_DRAWN = 24,
  CATEGORIES_DRAWN = 25,
  OPEN_GATE = 0.8;

/** Put the answer first and the map after it, and drop what only a sample has. */
function arrangeForRecipes() {
  const article = (id) => byId(id).closest("article"),
    column = article("regions").parentElement;
  document.body.classList.add("recipes");
  byId("recipes").hidden = false;
  byId("recipes").prepend(byId("findings"), article("trade-offs"));
  article("ranked").after(byId("inspector"));
  column.remove();
}

/** Of the small maps, recipes keep only a gate that is closing somewhere. */
const saysNothing = (name, layer) =>
  page.facts.recipes && (name !== "gate" || extremes(layer.flat())[0] > OPEN_GATE);

/** One input's mean prediction, over the measurements. Categories run from the best down. */
function effectFigure({ feature, input: name, levels, predicted }) {
  const axis = page.facts.inputs.findIndex((input) => input.name === name),
    input = page.facts.inputs[axis];
  const goal = featureQuantity(feature);
  const order = [...levels.keys()];
  if (input.categories)
    order.sort((a, b) => goal.sign * (predicted[b] - predicted[a])).splice(CATEGORIES_DRAWN);
  const shown = order.map((i) => levels[i]);
  const across = (value) => (input.categories ? shown.indexOf(value) : shifted(input, value));
  const sound = page.rows.filter(trusted),
    rows = sound.filter((row) => !input.categories || shown.includes(row.point[axis]));
  const sideways = ({ step }) => (input.categories ? 0.4 * (((step * 0.618) % 1) - 0.5) : 0);
  const [low, high] = extremes([...sound.map(goal.of), ...predicted]),
    margin = (high - low) / 20 || 1;
  const labels = input.categories && {
    tickvals: [...shown.keys()],
    ticktext: shown.map((code) => plain(input.categories[code])),
    range: [-0.6, shown.length - 0.4],
    ...(input.categories.every(({ length }) => length < 2) && {
      tickangle: 0,
      tickfont: { size: 10 },
    }),
  };
  const some = shown.length < levels.length ? `, best ${shown.length} of ${levels.length}` : "";
  return {
    traces: [
      stepTrace(
        rows,
        (row) => [across(row.point[axis]) + sideways(row), goal.of(row)],
        dots(),
        goal,
      ),
      {
        name: "mean prediction",
        x: shown.map(across),
        y: order.map((i) => predicted[i]),
        mode: input.categories ? "markers" : "lines",
        line: { color: BLUE, width: 2 },
        marker: { symbol: "diamond", size: 8, color: BLUE },
        text: order.map((i) => plain(`${setting(axis, levels[i])}: ${number(predicted[i], 4)}`)),
        hoverinfo: "text",
      },
    ],
    layout: {
      xaxis: axisLayout(input.label + some, labels || logAxis(input)),
      yaxis: axisLayout(feature, { range: [low - margin, high + margin] }),
      uirevision: `${feature} ${name}`,
    },
  };
}

function drawEffects() {
  const all = page.beliefs?.effects ?? [],
    most = Math.ceil(EFFECTS_DRAWN / page.facts.objectives.length);
  const effects = [...groupBy(all, ({ feature }) => feature).values()].flatMap((own) =>
    own.slice(0, most),
  );
  byId("effects").closest("article").hidden = !effects.length;
  if (!outdated("effects", [page.revision, page.beliefs?.version])) return;
  const rest = all.length - effects.length;
  say(
    "effects-note",
    "Blue is the mean prediction of the candidates that have each value; grey dots are measurements. " +
      "Inputs that vary together, as in a mixture, share their effects." +
      (rest ? ` The ${rest} smallest are not drawn; labscout status --json has them.` : ""),
  );
  const make = (i) =>
    el("div", {}, el("p"), el("div", { id: `effect-${i}`, className: "plot short" }));
  panelsIn("effects", effects.length, make).forEach((panel, i) => {
    const [name, feature, size, best] = effects[i].words;
    panel.firstChild.replaceChildren(
      el("strong", {}, name),
      ` moves ${feature} by ${size}; best at ${best}`,
    );
    plot(`effect-${i}`, effectFigure(effects[i]));
  });
}

function drawRecipes() {
  if (!page.facts.recipes) return;
  if (byId("recipes").hidden) arrangeForRecipes();
  drawListing("ranked", page.beliefs?.ranked);
  const count = page.beliefs?.ranked?.rows.length;
  say("ranked-count", count > RANKED_IN_SIGHT && `Scroll for all ${count}`);
  drawListing("untried", page.beliefs?.untried);
  drawEffects();
}
