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
