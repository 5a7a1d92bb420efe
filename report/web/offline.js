// A report carries its content with it.

const content = JSON.parse(byId("content").textContent);
Object.assign(page, {
  rows: content.rows,
  beliefs: content.beliefs,
  loadSpectra: async () => content.spectra,
  loadFrames: async () => content.frames,
  loadSurvey: async () => content.survey,
});
takeFacts(content.facts);
render();
