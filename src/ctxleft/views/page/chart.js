// The chart of the window over time: its frame, its legend, its columns and its cursor.

const MARGIN = { top: 30, right: 2, bottom: 26, left: 40 };
const GUTTER = 84; // for the names of the lines, where the chart is wide enough
const COST_HEIGHT = 44; // of the strip under the chart, which shows what each request cost
const FEWEST_COLUMNS = 8; // so that one request is a bar and not a wall
const EVENT_SIGNS = {
  compaction: "▼",
  model_switch: "◆",
  tool_change: "■",
  rollback: "◀",
  overflow: "▲",
};
const CHARACTER_WIDTH = 6.4;

// From the bottom up. A summary is older than all the conversation that follows it.
const layerOf = ({ id, half }) => (half === data.categories[0].half ? 0 : id === "summary" ? 1 : 2);
const bands = data.categories
  .filter(({ id }) => moments.some((moment) => moment.totals[id]))
  .sort((a, b) => layerOf(a) - layerOf(b));
const events = moments.flatMap((moment, position) => {
  const marks = moment.used_basis === "overflow" ? ["overflow"] : moment.marks;
  return marks.filter((mark) => mark in EVENT_SIGNS).map((mark) => ({ mark, position }));
});
const misses = moments.flatMap((moment, position) => (moment.missed_tokens ? [position] : []));
const dearest = moments.reduce((most, moment) => Math.max(most, moment.cost_usd ?? 0), 0);

const heightAbove = (moment) => sum(bands, ({ id }) => Math.max(0, moment.totals[id]));
const depthBelow = (moment) => sum(bands, ({ id }) => Math.min(0, moment.totals[id]));
const highest = moments.reduce(
  (most, m) => Math.max(most, m.window ?? 0, m.baseline_tokens, heightAbove(m)),
  1,
);
const lowest = moments.reduce((least, moment) => Math.min(least, depthBelow(moment)), 0);
const showsNegatives = -lowest > highest / 300;
// Over very many compactions, more lines would only hide the bands.
const isBusy = events.length > 30;
const showsCompared =
  !isBusy && moments.some((m) => m.compared_tokens - m.used_tokens > highest / 50);

function measure() {
  const { width, height } = byId("plot").getBoundingClientRect();
  const hasGutter = width > 640;
  const left = MARGIN.left;
  const right = Math.max(left + 1, width - (hasGutter ? GUTTER : MARGIN.right));
  const [top, bottom] = [MARGIN.top, height - MARGIN.bottom - (dearest ? COST_HEIGHT : 0)];
  const step = (right - left) / Math.max(moments.length, FEWEST_COLUMNS);
  const ceiling = highest * 1.07;
  return {
    left,
    right,
    top,
    bottom,
    step,
    gap: step >= 24 ? step * 0.12 : step >= 6 ? 0.75 : 0,
    hasGutter,
    stride: Math.ceil(1 / step),
    x: (position) => left + (position + 0.5) * step,
    y: (tokens) => bottom - ((tokens - lowest) / (ceiling - lowest)) * (bottom - top),
    positionAt: (x) => clamp(Math.floor((x - left) / step), 0, lastPosition),
  };
}

// With less than a pixel for each request, the fullest of each run stands for the run.
function columnsOf(frame) {
  const columns = [];
  for (let start = 0; start < moments.length; start += frame.stride) {
    const run = moments.slice(start, start + frame.stride);
    const moment = run.reduce((a, b) => (b.used_tokens > a.used_tokens ? b : a));
    const from = frame.left + start * frame.step;
    const hasMiss = run.some((each) => each.missed_tokens);
    columns.push({ moment, run, hasMiss, from, to: from + run.length * frame.step });
  }
  return columns;
}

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
      lineKey("baseline", "Baseline"),
      ...(showsCompared ? [lineKey("compared", "What Codex counts towards compaction")] : []),
      ...signs.map((mark) => html("li", "", `${EVENT_SIGNS[mark]}\ufe0e ${data.mark_names[mark]}`)),
      ...(misses.length ? [html("li", "", html("i", "miss-key"), "large cache miss")] : []),
    ],
  };
  for (const [name, keys] of Object.entries(rows)) {
    if (keys.length) byId("legend").append(html("b", "", name), html("ul", "legend", ...keys));
  }
}

function describeCost() {
  const own = moments.filter((moment) => moment.index && !moment.inherited);
  const unpriced = own.filter((moment) => moment.cost_usd === null).length;
  const whose = moments[0].inherited ? "This session's own requests" : "These requests";
  const total = dollars(sum(own, (moment) => moment.cost_usd ?? 0));
  const rest = unpriced ? `, without ${figure(unpriced)} unpriced` : "";
  const inAll = unpriced < own.length ? ` ${whose} come to about ${total}${rest}.` : "";
  return `Under the chart is each request's cost at API rates, which subscribers do not pay.${inAll}`;
}

function drawNotes(frame, isCrowded) {
  const notes = [
    frame.stride > 1 &&
      `The chart is thinned: each column is the fullest of ${frame.stride} requests. Every request can still be picked, with the arrows or by its number.`,
    isCrowded && "Events too close to draw apart share one sign.",
    dearest && describeCost(),
    moments[0].inherited &&
      "Fainter columns are inherited from the thread that this one was forked from.",
    showsNegatives &&
      "Below zero is what we counted and the provider did not; the solid line is its total.",
  ];
  byId("chart-notes").replaceChildren(...notes.filter(Boolean).map((note) => html("p", "", note)));
}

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
    ...drawCosts(frame, columns),
    ...drawMisses(frame, columns),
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

// What moves over the chart: the picked request, and the tip under the mouse.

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

function hideTip() {
  byId("tip").hidden = true;
  byId("hover").setAttribute("visibility", "hidden");
}

function showTip(position) {
  const frame = measure();
  const [moment, x, tip] = [moments[position], frame.x(position), byId("tip")];
  const line = (tokens, ...name) => html("p", "", ...name, html("span", "", tokens));
  const largest = bands
    .filter(({ id }) => moment.totals[id] > 0)
    .sort((a, b) => moment.totals[b.id] - moment.totals[a.id]);
  tip.replaceChildren(
    line(
      moment.percent_left === null ? "" : `${moment.percent_left}% left`,
      html("b", "", momentName(moment)),
    ),
    line(figure(moment.used_tokens), "Used"),
    ...(moment.index ? [line(figure(moment.cached_input_tokens), "Cached")] : []),
    ...(moment.cost_usd === null ? [] : [line(dollars(moment.cost_usd), "At API rates")]),
    ...(moment.missed_tokens ? [html("p", "missed", describeMiss(moment))] : []),
    ...largest
      .slice(0, 4)
      .map((band) => line(compact.format(moment.totals[band.id]), swatch(band), band.name)),
  );
  tip.hidden = false;
  const fitsAfter = x + 14 + tip.offsetWidth < frame.right;
  tip.style.left = `${fitsAfter ? x + 14 : Math.max(0, x - 14 - tip.offsetWidth)}px`;
  for (const [name, value] of [
    ["x1", x],
    ["x2", x],
    ["visibility", "visible"],
  ]) {
    byId("hover").setAttribute(name, value);
  }
}
