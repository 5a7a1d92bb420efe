// Pictures: the survey image under the map's points, and the frames of the step on show.

const hasSurvey = (map) => String(page.beliefs?.surveyAxes) === String(map.axes);
const showsSurvey = (map) => !!page.survey && hasSurvey(map);

function surveyImages(map) {
  if (!showsSurvey(map)) return [];
  const { source, x, y } = page.survey;
  const place = { xref: "x", yref: "y", x: x[0], y: y[1], sizex: x[1] - x[0], sizey: y[1] - y[0] };
  return [{ source, ...place, sizing: "stretch", layer: "below" }];
}

async function toggleSurvey() {
  page.survey = page.survey ? null : await page.loadSurvey().catch(() => null);
  render();
}

function drawSurveyButton() {
  byId("survey").hidden = !hasSurvey(baseMap());
  byId("survey").setAttribute("aria-pressed", !!page.survey);
}

/** A frame on the detector's own pixel numbers. Its brightest few cells do not set the colours. */
function frameFigure(name, { shape: [rows, columns], bins: [down, across], values: packed }) {
  const values = unpackValues(packed),
    sorted = Float64Array.from(values.filter((value) => value != null)).sort(),
    [zmin, bright] = [sorted[0], sorted[Math.floor(0.999 * (sorted.length - 1))]];
  const aspect = (rows * down) / (columns * across),
    toScale = aspect > 1 / 4 && aspect < 4;
  return {
    traces: [
      {
        type: "heatmap",
        z: Array.from({ length: rows }, (_, i) => values.slice(i * columns, (i + 1) * columns)),
        x0: (across - 1) / 2,
        dx: across,
        y0: (down - 1) / 2,
        dy: down,
        zmin,
        zmax: bright > zmin ? bright : sorted.at(-1),
        colorscale: "Cividis",
        colorbar: colorbar(down * across > 1 ? `${name} (means of ${down} × ${across})` : name),
        hovertemplate: "%{z:.4~g} at row %{y}, column %{x}<extra></extra>",
      },
    ],
    layout: {
      xaxis: axisLayout("column", { constrain: "domain" }),
      yaxis: axisLayout("row", {
        autorange: "reversed",
        constrain: "domain",
        scaleanchor: toScale && "x",
      }),
      aspect: toScale && aspect,
      margin: { l: 50, r: 80, t: 8, b: 36 },
    },
  };
}

async function drawFrames() {
  const { frames: names } = page.facts,
    step = shownStep();
  if (!names.length || step < 0 || !outdated("frames", [step, names])) return;
  const found = await page.loadFrames(step).catch(() => null); // the banner reports outages
  if (!found) drawn.delete("frames");
  if (step !== shownStep()) return;
  say("frames-title", found?.[step] && `Frame${names.length > 1 ? "s" : ""} of step ${step}`);
  panelsIn("frames", names.length, (i) => el("div", { id: `frame-${i}`, className: "plot" }));
  names.forEach((name, i) => {
    const frame = found?.[step]?.[name];
    plot(`frame-${i}`, frame && frameFigure(name, frame));
  });
  say(
    "frames-note",
    !page.live && !found[step] && "A report holds only the regions' frames. The live page has all.",
  );
}
