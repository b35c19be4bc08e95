// The window over time: a column for each request, stacked by category.

function roundSteps(limit, most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, limit / most)));
  const step = [1, 2, 5, 10].map((n) => n * power).find((n) => limit / n <= most);
  return Array.from({ length: Math.floor(limit / step) }, (_, n) => (n + 1) * step);
}

function drawAxes(frame) {
  const levels = [0, ...roundSteps(highest, 6)].flatMap((tokens) => {
    const y = Math.round(frame.y(tokens)) + 0.5;
    return [
      svg("line", { class: "grid", x1: frame.left, x2: frame.right, y1: y, y2: y }),
      svg("text", { x: frame.left - 8, y: y + 4, "text-anchor": "end" }, compact.format(tokens)),
    ];
  });
  const columns = Math.max(moments.length, FEWEST_COLUMNS);
  const numbers = [
    ...new Set([1, ...roundSteps(columns, Math.max(2, (frame.right - frame.left) / 70))]),
  ]
    .filter((index) => moments[index - 1]?.index && frame.x(index - 1) < frame.right - 16)
    .map((index) =>
      svg(
        "text",
        { class: "tick", x: frame.x(index - 1), y: frame.bottom + 18, "text-anchor": "middle" },
        figure(index),
      ),
    );
  return [...levels, ...numbers];
}

function drawHatching() {
  const tile = {
    width: 5,
    height: 5,
    patternUnits: "userSpaceOnUse",
    patternTransform: "rotate(45)",
  };
  return svg(
    "pattern",
    { id: "hatching", class: "unexplained", ...tile },
    svg("rect", { width: 2, height: 5 }),
  );
}

function drawBands(frame, columns) {
  const gap = frame.step >= 24 ? frame.step * 0.12 : frame.step >= 6 ? 0.75 : 0;
  const stacks = columns.map(() => ({ above: 0, below: 0 }));
  return bands.map(({ id }) => {
    const boxes = columns.map(({ moment, from, to }, n) => {
      const tokens = moment.totals[id];
      if (!tokens) return "";
      const side = tokens > 0 ? "above" : "below";
      const [start, end] = [stacks[n][side], (stacks[n][side] += tokens)];
      // Whole pixels, or seams show between neighbours.
      return `M${Math.round(from + gap)} ${frame.y(start)}H${Math.round(to - gap)}V${frame.y(end)}H${Math.round(from + gap)}z`;
    });
    return svg("path", { class: `band ${id}`, "data-band": id, d: boxes.join("") });
  });
}

// The columns that have a value for `field`, the last carried on to the edge.
function levelsOf(frame, columns, field) {
  const extended = [...columns, { ...columns.at(-1), from: columns.at(-1).to, to: frame.right }];
  return extended.filter(({ moment }) => moment[field] !== null);
}

function drawLine(frame, columns, field, look) {
  const d = columns.map(
    ({ moment, from, to }, n) =>
      `${columns[n - 1]?.to > from - 0.01 ? "L" : "M"}${from} ${frame.y(moment[field])}H${to}`,
  );
  return svg("path", { class: `line ${look}`, d: d.join("") });
}

function drawReserve(frame, columns) {
  const d = levelsOf(frame, columns, "compacts_at").map(
    ({ moment, from, to }) =>
      `M${Math.round(from)} ${frame.y(moment.compacts_at)}H${Math.round(to)}V${frame.y(moment.window)}H${Math.round(from)}z`,
  );
  return svg("path", { class: "past-limit reserve", d: d.join("") });
}

function drawLevel(frame, columns, field, look, name, offset) {
  const levels = levelsOf(frame, columns, field);
  if (!levels.length) return [];
  const tokens = levels.at(-1).moment[field];
  const line = drawLine(frame, levels, field, look);
  const callout = (x, y, text) => svg("text", { class: `callout ${look}`, x, y }, text);
  if (frame.hasGutter) {
    const [x, y] = [frame.right + 10, frame.y(tokens) + (offset < 0 ? -12 : 9)];
    return [line, callout(x, y, name), callout(x, y + 13, figure(tokens))];
  }
  // Inside the chart, the baseline's name would cover the conversation.
  if (field === "baseline_tokens") return [line];
  const first = levels[0].moment[field];
  return [line, callout(frame.left + 4, frame.y(first) + offset, `${name} ${figure(first)}`)];
}

function drawInherited(frame) {
  const width = (moments.findLastIndex((moment) => moment.inherited) + 1) * frame.step;
  const box = { x: frame.left, y: frame.top, width, height: frame.bottom - frame.top };
  return width ? [svg("rect", { class: "inherited", ...box })] : [];
}

// Signs that would overlap are left out, and a name is written only where it fits.
function drawEvents(frame) {
  const placed = [];
  for (const event of events) {
    const previous = placed.at(-1);
    if (previous?.position === event.position) previous.marks.push(event.mark);
    else if (!previous || frame.x(event.position) - previous.x >= 12) {
      placed.push({ position: event.position, x: frame.x(event.position), marks: [event.mark] });
    }
  }
  const isCrowded = sum(placed, ({ marks }) => marks.length) < events.length;
  let taken = frame.left;
  const shapes = placed.flatMap(({ position, x, marks }, n) => {
    const y = frame.top - 10;
    const name = marks
      .map((mark) => (mark === "model_switch" && moments[position].model) || data.mark_names[mark])
      .join(", ");
    const width = name.length * CHARACTER_WIDTH + 18;
    const fitsAfter = x + width < (placed[n + 1]?.x ?? frame.right - 8);
    const fitsBefore = x - width > taken;
    taken = fitsAfter ? x + width : x;
    const side = fitsAfter ? { x: x + 9 } : { x: x - 9, "text-anchor": "end" };
    return [
      svg("line", {
        class: "event-line",
        x1: x,
        x2: x,
        y1: y + 3,
        y2: isBusy ? frame.top : frame.bottom,
      }),
      svg(
        "text",
        { class: "event-sign", x, y, "text-anchor": "middle" },
        EVENT_SIGNS[marks[0]] + "\ufe0e",
      ),
      ...(fitsAfter || fitsBefore ? [svg("text", { y, ...side }, name)] : []),
    ];
  });
  return { shapes, isCrowded };
}

function drawChart() {
  const frame = measure();
  const columns = columnsOf(frame);
  const compared = columns.filter(({ moment }) => moment.compared_tokens !== null);
  const { shapes, isCrowded } = drawEvents(frame);
  byId("plot").replaceChildren(
    drawHatching(),
    ...drawAxes(frame),
    drawReserve(frame, columns),
    ...drawBands(frame, columns),
    ...drawInherited(frame),
    ...(showsNegatives ? [drawLine(frame, columns, "used_tokens", "total")] : []),
    ...(showsCompared ? [drawLine(frame, compared, "compared_tokens", "compared")] : []),
    ...shapes,
    svg("line", {
      id: "hover",
      class: "hover",
      y1: frame.top,
      y2: frame.bottom,
      visibility: "hidden",
    }),
    svg("g", { id: "cursor", class: "cursor" }),
    ...drawLevel(frame, columns, "window", "window", "Window", -6),
    ...drawLevel(frame, columns, "compacts_at", "limit", "Compacts at", 15),
    ...drawLevel(frame, columns, "baseline_tokens", "baseline", "Baseline", -6),
  );
  drawNotes(frame, isCrowded);
}
