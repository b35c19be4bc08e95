// What is said about a place on the chart: in the tip under the mouse, and in the lines below it.

const FIRST_ARRIVALS = 8;

function describeGrowth(position) {
  const [before, moment] = [moments[position - 1], moments[position]];
  if (!before) return "";
  const growth = moment.used_tokens - before.used_tokens;
  const wasRewritten = moment.marks.some((mark) => ["compaction", "rollback"].includes(mark));
  const hasCause = growth > 0 && moment.cause !== null && !wasRewritten;
  return `${signed(growth)} tokens${hasCause ? `, most from ${data.labels[moment.cause]}` : ""}`;
}

const describeLeft = ({ percent_left }) => (percent_left === null ? "" : `${percent_left}% left`);

function drawCaption(position) {
  const moment = moments[position];
  const facts = [
    describeLeft(moment) || `${figure(moment.used_tokens)} used`,
    ...moment.marks.map((mark) => data.mark_names[mark]),
    describeGrowth(position),
  ];
  const words = facts.filter(Boolean).map((fact) => ` · ${fact}`);
  byId("caption").firstChild.replaceChildren(html("b", "", momentName(moment)), ...words);
}

function drawMarked(consumer) {
  byId("marked").hidden = !consumer;
  if (!consumer) return;
  const arrivals = arrivalsOf(consumer);
  const link = ({ position, tokens }) => {
    const size = html("small", "", ` ${signed(tokens)}`);
    const element = html("a", "", figure(position + 1), size);
    element.href = `#request=${position + 1}&consumer=${consumer.number}`;
    return element;
  };
  const times = arrivals.length === 1 ? "request" : `${figure(arrivals.length)} requests:`;
  byId("arrivals").replaceChildren(
    html("span", "", html("b", "", consumer.label), ` entered the window at ${times}`),
    ...firstFew(arrivals, FIRST_ARRIVALS, link, (rest) => `${figure(rest.length)} more`),
  );
}

function hideTip() {
  byId("tip").hidden = true;
  byId("hover").setAttribute("visibility", "hidden");
}

function showTip(position) {
  const frame = measure();
  const [moment, x, tip] = [moments[position], frame.x(position), byId("tip")];
  const line = (tokens, ...name) => html("p", "", ...name, html("span", "", tokens));
  const remarks = [...moment.marks.map((mark) => data.mark_names[mark]), describeGrowth(position)];
  const largest = bands
    .filter(({ id }) => moment.totals[id] > 0)
    .sort((a, b) => moment.totals[b.id] - moment.totals[a.id]);
  tip.replaceChildren(
    line(describeLeft(moment), html("b", "", momentName(moment))),
    html("p", "growth", remarks.filter(Boolean).join(" · ")),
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
  for (const [name, value] of Object.entries({ x1: x, x2: x, visibility: "visible" })) {
    byId("hover").setAttribute(name, value);
  }
}
