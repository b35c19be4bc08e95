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
  const rows = {
    Conversation: bands
      .filter((band) => !band.fixed)
      .reverse()
      .map(key),
    Fixed: bands
      .filter((band) => band.fixed)
      .reverse()
      .map(key),
    Marks: [
      lineKey("baseline", "Baseline"),
      ...(showsCompared ? [lineKey("compared", "What Codex counts towards compaction")] : []),
      ...signs.map((mark) => html("li", "", `${EVENT_SIGNS[mark]}\ufe0e ${data.mark_names[mark]}`)),
    ],
  };
  for (const [name, keys] of Object.entries(rows)) {
    if (keys.length) byId("legend").append(html("b", "", name), html("ul", "legend", ...keys));
  }
}

function drawNotes(frame, isCrowded) {
  const notes = [
    frame.stride > 1 &&
      `The chart is thinned: each column is the fullest of ${frame.stride} requests. Every request can still be picked, with the arrows or by its number.`,
    isCrowded && "Events too close to draw apart share one sign.",
    moments[0].inherited &&
      "Fainter columns are inherited from the thread that this one was forked from.",
    showsNegatives &&
      "Below zero is what we counted and the provider did not; the solid line is its total.",
  ];
  byId("chart-notes").replaceChildren(...notes.filter(Boolean).map((note) => html("p", "", note)));
}
