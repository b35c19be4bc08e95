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
  const { gap } = frame;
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

// The columns whose `field` is on the chart, the last carried on to the edge.
// Codex's limit can be far above a local server's window.
function levelsOf(frame, columns, field) {
  const extended = [...columns, { ...columns.at(-1), from: columns.at(-1).to, to: frame.right }];
  return extended.filter(({ moment }) => moment[field] !== null && moment[field] <= highest);
}

function drawLine(frame, columns, field, look) {
  const d = columns.map(
    ({ moment, from, to }, n) =>
      `${columns[n - 1]?.to > from - 0.01 ? "L" : "M"}${from} ${frame.y(moment[field])}H${to}`,
  );
  return svg("path", { class: `line ${look}`, d: d.join("") });
}

function drawReserve(frame, columns) {
  const levels = levelsOf(frame, columns, "compacts_at");
  const reserved = levels.filter(({ moment }) => moment.window > moment.compacts_at);
  const d = reserved.map(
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
  // Inside the chart, the fixed cost's name would cover the conversation.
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
  // A sign and its name are each one target, as tall as a finger needs.
  const target = (position, x, width) =>
    svg("rect", { class: "target", "data-position": position, x, y: 0, width, height: frame.top });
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
      ...(fitsAfter || fitsBefore
        ? [svg("text", { y, ...side }, name), target(position, fitsAfter ? x : x - width, width)]
        : []),
    ];
  });
  const signs = placed.map(({ position, x }, n) => {
    const from = Math.max(x - 14, ((placed[n - 1]?.x ?? -Infinity) + x) / 2);
    return target(position, from, x + 14 - from);
  });
  return { shapes: [...shapes, ...signs], isCrowded };
}

// The dearest request of a column stands for it, so that thinning hides no spike.
function drawCosts(frame, columns) {
  if (!dearest) return [];
  const floor = frame.bottom + MARGIN.bottom + COST_HEIGHT;
  const { gap } = frame;
  const box = ({ run, from, to }) => {
    const cost = Math.max(...run.map((moment) => moment.cost_usd ?? 0));
    const top = floor - (cost / dearest) * (COST_HEIGHT - 4);
    return `M${Math.round(from + gap)} ${floor}H${Math.round(to - gap)}V${top}H${Math.round(from + gap)}z`;
  };
  const missed = columns.filter((column) => column.hasMiss);
  const label = (y, text) => svg("text", { x: frame.right + 10, y }, text);
  return [
    svg("path", { class: "costs", d: columns.map(box).join("") }),
    svg("path", { class: "miss", d: missed.map(box).join("") }),
    svg("text", { x: frame.left - 8, y: floor, "text-anchor": "end" }, "Cost"),
    ...(frame.hasGutter ? [label(floor - COST_HEIGHT + 12, dollars(dearest))] : []),
  ];
}

function drawMisses(frame, columns) {
  return columns
    .filter((column) => column.hasMiss)
    .map(({ moment, from, to }) => {
      const [cx, cy] = [(from + to) / 2, frame.y(heightAbove(moment)) - 7];
      return svg("circle", { class: "miss", cx, cy, r: 3 });
    });
}

function drawArrivals(frame, consumer) {
  const columnOf = ({ position }) => Math.floor(position / frame.stride);
  return [...Map.groupBy(arrivalsOf(consumer), columnOf).values()].map(([{ position }]) => {
    const [x, y] = [frame.x(position), frame.y(heightAbove(moments[position]))];
    const d = `M${x} ${frame.bottom}V${y}l-4 -8h8l-4 8`;
    return svg("path", { class: "arrival", d });
  });
}

function drawChart(consumer) {
  const frame = measure();
  const columns = columnsOf(frame);
  const compared = columns.filter(({ moment }) => moment.compared_tokens !== null);
  const { shapes, isCrowded } = drawEvents(frame);
  byId("plot").replaceChildren(
    drawHatching(),
    ...drawAxes(frame),
    drawReserve(frame, columns),
    ...drawBands(frame, columns),
    ...drawCosts(frame, columns),
    ...drawMisses(frame, columns),
    ...drawInherited(frame),
    ...(showsNegatives ? [drawLine(frame, columns, "used_tokens", "total")] : []),
    ...(showsCompared ? [drawLine(frame, compared, "compared_tokens", "compared")] : []),
    ...(consumer ? drawArrivals(frame, consumer) : []),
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
    ...drawLevel(frame, columns, "baseline_tokens", "baseline", "Fixed cost", -6),
    ...shapes,
  );
  byId("plot").classList.toggle("marking", Boolean(consumer));
  drawNotes(frame, isCrowded);
}

function drawCursor(position) {
  const frame = measure();
  const moment = moments[position];
  const [x, y] = [frame.x(position), frame.y(moment.used_tokens)];
  const name = moment.index ? figure(moment.index) : "now";
  const width = name.length * 7.5 + 12;
  const middle = Math.min(x, frame.right + 8 - width / 2);
  byId("cursor").replaceChildren(
    svg("line", { x1: x, x2: x, y1: y, y2: frame.bottom + 6 }),
    svg("circle", { cx: x, cy: y, r: 4 }),
    svg("rect", { x: middle - width / 2, y: frame.bottom + 5, width, height: 18, rx: 5 }),
    svg("text", { x: middle, y: frame.bottom + 18, "text-anchor": "middle" }, name),
  );
  for (const tick of document.querySelectorAll(".tick")) {
    const isCovered = Math.abs(tick.getAttribute("x") - middle) < width;
    tick.setAttribute("visibility", isCovered ? "hidden" : "visible");
  }
}
