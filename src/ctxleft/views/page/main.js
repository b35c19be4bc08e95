// Joins the mouse, the keyboard and the address to what is drawn.

const chosen = { position: lastPosition, consumer: undefined };

function pick(wanted) {
  const position = (chosen.position = clamp(wanted, 0, lastPosition));
  drawCursor(position);
  drawCaption(position);
  drawRequest(position);
  byId("number").value = moments[position].index ?? "";
  byId("previous").setAttribute("aria-disabled", position === 0);
  byId("next").setAttribute("aria-disabled", position === lastPosition);
  byId("chart").setAttribute("aria-valuenow", position + 1);
  byId("chart").setAttribute("aria-valuetext", byId("caption").firstChild.textContent);
}

function show({ position, consumer }) {
  chosen.consumer = consumer;
  drawChart(consumer);
  drawMarked(consumer);
  pick(position);
}

// Brings what has changed onto the screen, and takes the keyboard there.
function reveal(what) {
  const card = what === "compaction" && document.querySelector(".compaction:not([hidden])");
  (card || byId("chart")).focus({ preventScroll: true });
  (card || byId("stage")).scrollIntoView({ block: "nearest" });
}

function revealRequest() {
  byId("request").focus({ preventScroll: true });
  byId("request").scrollIntoView();
}

// A link leads to its request. After Back or a reload, the browser knows where the reader was.
function followAddress() {
  show(readAddress(location.hash));
  if (history.state === OWN_ADDRESS || !location.hash.includes("request=")) return;
  if (chosen.consumer) reveal("chart");
  else revealRequest();
}

function go(place, what) {
  show({ ...chosen, ...place });
  writeAddress(chosen);
  reveal(what);
}

function markConsumer(consumer) {
  const largest = arrivalsOf(consumer).reduce((a, b) => (b.tokens > a.tokens ? b : a));
  go({ consumer, position: largest.position }, "chart");
}

function positionAfterKey({ key, shiftKey }) {
  const page = Math.max(10, Math.round(moments.length / 20));
  const positions = (some) => some.map(({ position }) => position);
  const stops = chosen.consumer
    ? positions(arrivalsOf(chosen.consumer))
    : [...positions(events), ...misses].sort((a, b) => a - b);
  const here = chosen.position;
  return {
    ArrowLeft: shiftKey ? (stops.findLast((stop) => stop < here) ?? 0) : here - 1,
    ArrowRight: shiftKey ? (stops.find((stop) => stop > here) ?? lastPosition) : here + 1,
    PageDown: here - page,
    PageUp: here + page,
    Home: 0,
    End: lastPosition,
  }[key];
}

// Left and right work anywhere but in a field. The keys that scroll work only on the chart.
function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
  if (event.key === "Escape" && chosen.consumer) return go({ consumer: undefined }, "chart");
  if (event.target !== byId("chart") && !event.key.startsWith("Arrow")) return;
  const position = positionAfterKey(event);
  if (position === undefined) return;
  event.preventDefault();
  hideTip();
  pick(position);
  // Browsers refuse to change the address as fast as a held key repeats.
  if (event.repeat) addEventListener("keyup", writeStep, { once: true });
  else writeStep();
}

const writeStep = () => writeAddress(chosen, true);

// The whole of a listed row leads where its link does.
function onClick(event) {
  const link = event.target.closest(".linked tr")?.querySelector("a") ?? event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go({ position: readAddress(link.hash).position }, link.dataset.shows);
}

function startChart(chart) {
  const signUnder = (event) => event.target.closest("[data-position]")?.dataset.position;
  const positionOf = (event) =>
    Number(
      signUnder(event) ?? measure().positionAt(event.clientX - chart.getBoundingClientRect().left),
    );
  chart.setAttribute("aria-valuemax", moments.length);
  chart.onpointerdown = (event) => {
    if (!event.button && !signUnder(event)) chart.setPointerCapture(event.pointerId);
  };
  chart.onpointermove = (event) => {
    const position = positionOf(event);
    if (event.pointerType === "mouse") showTip(position);
    if (chart.hasPointerCapture(event.pointerId) && position !== chosen.position) pick(position);
  };
  chart.onpointerup = (event) => {
    if (!chart.hasPointerCapture(event.pointerId)) return;
    pick(positionOf(event));
    writeAddress(chosen);
  };
  // A finger that scrolls the page has picked nothing.
  chart.onpointercancel = () => pick(readAddress(location.hash).position);
  chart.onclick = (event) => signUnder(event) && go({ position: positionOf(event) }, "compaction");
  chart.onpointerleave = hideTip;
  byId("plot").classList.toggle("brief", moments.length < 4);
  drawLegend();
  new ResizeObserver(() => {
    drawChart(chosen.consumer);
    drawCursor(chosen.position);
  }).observe(chart);
}

function startHistory() {
  byId("history").hidden = byId("request").hidden = false;
  startChart(byId("chart"));
  for (const [id, step] of Object.entries({ previous: -1, next: 1 })) {
    byId(id).onclick = () => {
      const top = () => byId(id).getBoundingClientRect().top;
      const before = top();
      pick(chosen.position + step);
      scrollBy(0, top() - before); // The lines above can rewrap, and the button must stay put.
      writeStep();
    };
  }
  byId("number").max = moments.length;
  byId("number").onchange = ({ target }) => {
    pick(target.value ? Math.round(target.value) - 1 : chosen.position);
    writeAddress(chosen);
  };
  byId("to-request").onclick = revealRequest;
  byId("unmark").onclick = () => go({ consumer: undefined }, "chart");
  document.onkeydown = onKey;
  document.onclick = onClick;
  window.onhashchange = followAddress;
}

if (moments.length) startHistory();
if (consumers.length) startConsumers(markConsumer);
if (moments.length) followAddress();
