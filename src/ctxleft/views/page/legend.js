// What explains the chart: its key, and notes on how it was drawn.

function drawLegend() {
  const highlight = (id) => {
    for (const band of document.querySelectorAll(".band")) {
      band.classList.toggle("dimmed", Boolean(id) && band.dataset.band !== id);
    }
  };
  const key = (band) =>
    Object.assign(html("li", "", swatch(band), band.name), {
      onpointerenter: () => highlight(band.id),
      onpointerleave: () => highlight(null),
    });
  const lineKey = (look, name) => html("li", "", html("i", `line-key ${look}`), name);
  const signs = [...new Set(events.map(({ mark }) => mark))];
  const halves = Object.groupBy(bands.toReversed(), (band) => band.half);
  const rows = {
    ...Object.fromEntries(Object.entries(halves).map(([name, half]) => [name, half.map(key)])),
    Marks: [
      lineKey("baseline", "Fixed cost"),
      ...(showsCompared ? [lineKey("compared", "What Codex holds against its limit, old reasoning included")] : []),
      ...signs.map((mark) => html("li", "", `${EVENT_SIGNS[mark]}\ufe0e ${data.mark_names[mark]}`)),
      ...(misses.length ? [html("li", "", html("i", "miss-key"), "large cache miss")] : []),
    ],
  };
  for (const [name, keys] of Object.entries(rows)) {
    if (keys.length) byId("legend").append(html("b", "", name), html("ul", "legend", ...keys));
  }
}

function drawNotes(frame, isCrowded) {
  const notes = [
    frame.stride > 1 &&
      `Each column shows the fullest of ${frame.stride} requests. Every request can still be picked, with the arrows or by its number.`,
    isCrowded && "Marks too close to draw apart share one sign.",
    dearest && "Under the chart is what each request cost at API rates.",
    moments[0].inherited &&
      "Fainter columns are from the session that this one came from.",
    showsNegatives &&
      "Below zero is what ctxleft counted and the provider did not; the solid line is its total.",
  ];
  byId("chart-notes").replaceChildren(...notes.filter(Boolean).map((note) => html("p", "", note)));
}
