// What the main map can show: a feature, the phases, a component, or a band that was dragged.
// A quantity is {key, name, sign, of: row => its measured value, layers: map => {mean, sd}}.

const hue = (i) => page.beliefs.hues[i % page.beliefs.hues.length];

/** A function of an object that works each answer out once. */
function remembering(compute) {
  const known = new WeakMap();
  return (key) => (known.has(key) ? known : known.set(key, compute(key))).get(key);
}
const unpacked = remembering(unpackValues);

/** A value for each of the model's points, laid out as a map. */
function laidOut({ cells }, values) {
  const fill = (cell) => (Array.isArray(cell) ? cell.map(fill) : (values[cell] ?? null));
  return fill(cells);
}
const packedLayers = (packed) => (map) =>
  packed ? { mean: laidOut(map, unpacked(packed[0])), sd: laidOut(map, unpacked(packed[1])) } : {};

function featureQuantity(name) {
  const column = page.facts.features.indexOf(name),
    { objectives } = page.facts;
  return {
    key: `feature ${name}`,
    name,
    sign: new Map(objectives).get(name) ?? 1,
    of: (row) => row.values[column],
    layers:
      name === objectives[0]?.[0]
        ? ({ layers: { mean, sd } }) => ({ mean, sd })
        : packedLayers(new Map(page.beliefs?.features).get(name)),
  };
}

/** One of the objectives; none if the campaign has none. */
function objective(which = 0) {
  const [name] = page.facts.objectives[which] ?? [];
  return name == null ? null : featureQuantity(name);
}

const PLACES = { key: "places", name: "places", sign: 1, of: () => null, layers: () => ({}) };

/** All that can be shown. The first is what the campaign is about. */
function quantities() {
  const goals = page.facts.objectives.map(([name]) => name),
    others = page.facts.features.filter((name) => !goals.includes(name)).map(featureQuantity),
    all = goals.length
      ? [...goals.map(featureQuantity), ...others, ...componentQuantities()]
      : [...componentQuantities(), ...others];
  return [...(all.length ? all : [PLACES]), ...bandQuantities()];
}

function shownQuantity() {
  const all = quantities();
  return all.find(({ key }) => key === page.quantity) ?? all[0];
}
const showsObjective = () => shownQuantity().key === objective()?.key;

/** A map with the layers of some quantity in place of the first objective's. */
function mapOf(map, quantity) {
  const { mean, sd, ...rest } = map.layers;
  return { ...map, layers: { ...rest, ...(map.cells && quantity.layers(map)) } };
}

function showQuantity(key) {
  page.quantity = key;
  page.survey = null;
  render();
}

function drawSelector() {
  const all = quantities(),
    shown = shownQuantity().key;
  if (!outdated("quantity", [all.map(({ name }) => name), shown])) return;
  byId("quantity").replaceChildren(
    ...all.map(({ key, name }) => new Option(name, key, false, key === shown)),
  );
  byId("quantity").hidden = all.length < 2;
}
