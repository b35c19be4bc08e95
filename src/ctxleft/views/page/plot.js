// What the chart has to show, and where on the screen each request and count falls.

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
const events = moments.flatMap(({ marks }, position) =>
  marks.filter((mark) => mark in EVENT_SIGNS).map((mark) => ({ mark, position })),
);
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
