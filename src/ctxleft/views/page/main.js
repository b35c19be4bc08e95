// Joins the mouse, the keyboard and the theme switch to what is drawn.

let picked = lastPosition;

function pick(position) {
  picked = clamp(position, 0, lastPosition);
  const moment = moments[picked];
  drawCursor(picked);
  drawRequest(picked);
  byId("number").value = moment.index ?? "";
  byId("previous").setAttribute("aria-disabled", picked === 0);
  byId("next").setAttribute("aria-disabled", picked === lastPosition);
  byId("chart").setAttribute("aria-valuenow", picked + 1);
  byId("chart").setAttribute(
    "aria-valuetext",
    `${momentName(moment)}: ${figure(moment.used_tokens)} tokens used`,
  );
}

function positionAfterKey({ key, shiftKey }) {
  const page = Math.max(10, Math.round(moments.length / 20));
  const stops = [...events.map(({ position }) => position), ...misses].sort((a, b) => a - b);
  const earlierEvent = stops.findLast((position) => position < picked) ?? 0;
  const laterEvent = stops.find((position) => position > picked) ?? lastPosition;
  return {
    ArrowLeft: shiftKey ? earlierEvent : picked - 1,
    ArrowRight: shiftKey ? laterEvent : picked + 1,
    PageDown: picked - page,
    PageUp: picked + page,
    Home: 0,
    End: lastPosition,
  }[key];
}

// Left and right work anywhere but in a field. The keys that scroll work only on the chart.
function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
  if (event.target !== byId("chart") && !event.key.startsWith("Arrow")) return;
  const position = positionAfterKey(event);
  if (position === undefined) return;
  event.preventDefault();
  hideTip();
  pick(position);
}

function startHistory() {
  const chart = byId("chart");
  const positionOf = (event) =>
    measure().positionAt(event.clientX - chart.getBoundingClientRect().left);
  byId("history").hidden = byId("request").hidden = false;
  chart.setAttribute("aria-valuemax", moments.length);
  byId("number").max = moments.length;
  chart.onpointerdown = (event) => {
    if (event.button) return;
    chart.setPointerCapture(event.pointerId);
    pick(positionOf(event));
  };
  chart.onpointermove = (event) => {
    const position = positionOf(event);
    if (event.pointerType === "mouse") showTip(position);
    if (chart.hasPointerCapture(event.pointerId) && position !== picked) pick(position);
  };
  chart.onpointerleave = hideTip;
  byId("previous").onclick = () => pick(picked - 1);
  byId("next").onclick = () => pick(picked + 1);
  byId("number").onchange = ({ target }) =>
    pick(target.value ? Math.round(target.value) - 1 : picked);
  document.onkeydown = onKey;
  byId("plot").classList.toggle("brief", moments.length < 4);
  drawLegend();
  drawChart();
  pick(picked);
  new ResizeObserver(() => {
    drawChart();
    drawCursor(picked);
  }).observe(chart);
}

byId("theme").onclick = () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
};
if (moments.length) startHistory();
if (consumers.length) startConsumers();
