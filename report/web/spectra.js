// Spectra: unpacked when first needed, and sketched.

/** The spectra of some steps, each {x, y, thinned}, or null where there is none. */
async function spectraOf(steps) {
  const lacking = steps.filter((step) => !page.spectra.has(step));
  if (lacking.length) {
    const bundles = await page.loadSpectra(lacking).catch(() => null); // the banner reports outages
    for (const step of bundles ? lacking : []) {
      const bundle = bundles.find(({ rows }) => step in rows);
      page.spectra.set(step, bundle ? unpack(bundle, step) : null);
    }
  }
  return steps.map((step) => page.spectra.get(step) ?? null);
}

const unpack = ({ axis, thinned, rows }, step) => ({
  x: axis,
  y: unpackValues(rows[step]),
  thinned,
});

function unpackValues([low, unit, text]) {
  const levels = new Uint16Array(Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0)).buffer);
  return Array.from(levels, (level) => (level === 0xffff ? null : low + unit * level));
}

const spectrumTrace = ({ x, y }, color = BLUE) => ({
  x,
  y,
  mode: "lines",
  line: { color, width: 1.2 },
  hoverinfo: "x+y",
  showlegend: false,
});

const spectrumLayout = (title) => ({
  xaxis: axisLayout(page.facts.spectralLabel),
  yaxis: axisLayout(title),
  showlegend: true,
  margin: { l: 50, r: 10, t: 24, b: 36 },
});

/** Spectra on one axis. Each of `rows` is a name and packed values. */
function overlaid(axis, rows, title) {
  const traces = rows.map(([name, packed], i) => ({
    ...spectrumTrace({ x: axis, y: unpacked(packed) }, hue(i)),
    name: plain(name),
    showlegend: true,
  }));
  return withBand({ traces, layout: spectrumLayout(title) });
}

function drawOverlay() {
  const { overlay, version } = page.beliefs ?? {};
  if (outdated("overlay", [version, shownBand()]))
    plot("overlay", overlay && overlaid(overlay.axis, overlay.rows, "corrected signal"));
}

/** A small picture of a spectrum, with the features' ranges; far lighter than a plot. */
function sketch({ x, y }, colour = BLUE) {
  const shape = (tag, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  const scale =
    ([low, high]) =>
    (value) =>
      (1000 * (value - low)) / (high - low || 1);
  const across = scale(extremes(x)),
    up = scale(extremes(y));
  const line = y.map((value, i) =>
    value == null
      ? ""
      : `${y[i - 1] == null ? "M" : "L"}${across(x[i]).toFixed(1)} ${(1000 - up(value)).toFixed()}`,
  );
  const picture = shape("svg", {
    class: "sketch",
    viewBox: "0 -30 1000 1060",
    preserveAspectRatio: "none",
  });
  for (const [, [from, to]] of page.facts.spans) {
    picture.append(
      shape("rect", {
        x: across(Math.min(from, to)),
        width: Math.abs(across(to) - across(from)),
        height: 1000,
      }),
    );
  }
  picture.append(shape("path", { d: line.join(""), stroke: colour }));
  return picture;
}
