// One request: its figures, its parts as a tree, and what changed since the one before.

const FIRST_ROWS = 6;
const FIRST_CHANGES = 12;

// Which branches the reader has opened or closed. They stay so from request to request.
const isOpen = new Map();

const tokensOf = (parts) => sum(parts, (part) => part.tokens);

function drawFigures(moment) {
  const isGuess = moment.used_basis === "estimated";
  const derived = isGuess ? "estimated" : "derived";
  const predicted = moment.predicted_input_tokens;
  const prediction =
    predicted === moment.input_tokens ? "as ctxleft predicted" : `ctxleft predicted ${figure(predicted)}`;
  const isMeasured = moment.baseline_basis === "complete";
  const figures = [
    [
      "percent_left",
      "Left",
      derived,
      `${figure(moment.free_tokens)} of ${figure(moment.room_tokens)}`,
    ],
    [
      "used_tokens",
      "Used",
      moment.used_basis,
      moment.codex_window && `Codex shows ${moment.codex_percent_left}% left`,
    ],
    ["input_tokens", "Input", "reported", predicted !== null && prediction],
    [
      "cached_input_tokens",
      "Cached",
      "reported",
      moment.input_tokens &&
        `${Math.floor((100 * moment.cached_input_tokens) / moment.input_tokens)}% of the input`,
    ],
    [
      "output_tokens",
      "Output",
      "reported",
      moment.pending_tokens && `then ${figure(moment.pending_tokens)} more to be sent`,
    ],
    ["cost_usd", "Cost", "estimated", "at API rates"],
    [
      "baseline_tokens",
      "Fixed cost",
      isMeasured ? derived : "estimated",
      data.fixed_cost_notes[moment.baseline_basis],
    ],
    [
      "tokens_until_compaction",
      "Until compaction",
      "estimated",
      moment.tokens_until_compaction && moment.compared_tokens !== moment.used_tokens
        ? `Codex counts ${figure(moment.compared_tokens)} of ${figure(moment.compacts_at)}`
        : `Codex compacts at ${figure(moment.compacts_at)}`,
    ],
  ];
  const formats = { percent_left: (percent) => `${percent}%`, cost_usd: dollars };
  const draw = ([field, name, basis, note]) => {
    const value = html("b", "", (formats[field] ?? figure)(moment[field]));
    value.dataset.field = field;
    return html(
      "div",
      "",
      html("dt", "", name),
      html("dd", "", value, " ", basisTag(basis)),
      html("dd", "note", note),
    );
  };
  byId("request-figures").replaceChildren(
    ...figures.filter(([field]) => moment[field] !== null).map(draw),
  );
}

function drawTags(moment) {
  const words = data.opening_words[moment.turn - 1];
  const facts = [moment.model, moment.turn && `turn ${moment.turn}${words ? `: “${words}”` : ""}`];
  const happenings = [
    ...moment.marks.map((mark) => data.mark_names[mark]),
    moment.missed_tokens && describeMiss(moment),
    moment.inherited && "inherited",
    !moment.index && moment.used_basis === "estimated" && "not yet counted by the provider",
  ];
  byId("request-tags").replaceChildren(
    ...facts.filter(Boolean).map((fact) => html("li", "", fact)),
    ...happenings.filter(Boolean).map((name) => html("li", "event", name)),
  );
}

// Adds up the parts that share a heading. Their names and places come from breakdown.py.
function gather(parts, depth, polls) {
  const isLeaf = (part) => depth === part.branch.headings.length;
  const nameOf = (part) => part.branch.headings[depth] ?? part.row;
  const alike = Map.groupBy(parts, (part) => `${isLeaf(part)} ${nameOf(part)}`);
  return [...alike.values()].map((members) => {
    const [first] = members;
    const node = { name: nameOf(first), category: first.category, parts: members };
    if (isLeaf(first)) {
      // A poll brings one more result of the same run.
      const polled = first.category.id === "tool_results" ? (polls.get(first.row) ?? []) : [];
      const countOf = (some) => sum(some, (part) => part.count);
      const count = first.branch.shows_count ? countOf(members) - countOf(polled) : 1;
      return { ...node, aside: count > 1 && `×${figure(count)}` };
    }
    const children = gather(members, depth + 1, polls);
    children.sort((a, b) => tokensOf(b.parts) - tokensOf(a.parts));
    const givesWay = children.length === 1 && !children[0].children;
    return givesWay && depth >= first.branch.lasting ? children[0] : { ...node, children };
  });
}

function drawRow(tag, look, node, scale) {
  const tokens = tokensOf(node.parts);
  return html(
    tag,
    `row ${look}`,
    html("span", "name", node.hasSwatch && swatch(node.category), labelOf(node.name, node.aside)),
    meter(node.category, tokens, scale),
    html("span", "number", figure(tokens)),
    basisTag(basisOf(node.parts)),
  );
}

function drawNode(node, scale) {
  if (!node.children) return drawRow("div", "leaf", node, scale);
  const key = node.category.id + node.name;
  const describe = (rest) =>
    `${figure(rest.length)} more, with ${figure(sum(rest, ({ parts }) => tokensOf(parts)))} tokens`;
  const rows = firstFew(node.children, FIRST_ROWS, (child) => drawNode(child, scale), describe);
  const summary = drawRow("summary", "branch", node, scale);
  const branch = html("details", "", summary, html("div", "children", ...rows));
  branch.open = isOpen.get(key) ?? Boolean(node.isLargest);
  summary.dataset.key = key;
  summary.onclick = () => void isOpen.set(key, !branch.open);
  return branch;
}

function drawParts(parts) {
  const order = data.categories.map((category) => category.half);
  const polls = Map.groupBy(parts.filter((part) => part.is_poll), (part) => part.row);
  const halves = gather(parts, 0, polls);
  halves.sort((a, b) => order.indexOf(a.name) - order.indexOf(b.name));
  const categories = halves.flatMap((half) => half.children);
  categories.sort((a, b) => tokensOf(b.parts) - tokensOf(a.parts));
  for (const node of categories) node.hasSwatch = true;
  const scale = Math.max(1, tokensOf(categories[0]?.parts ?? []));
  Object.assign(categories.find((node) => node.children?.length > 1) ?? {}, { isLargest: true });
  const rows = halves.flatMap(({ name, parts, children }) => [
    drawRow("div", "total", { name, parts }, scale),
    ...children.map((node) => drawNode(node, scale)),
  ]);
  const focused = document.activeElement.dataset.key;
  byId("parts").replaceChildren(...rows);
  for (const summary of document.querySelectorAll("summary")) {
    if (summary.dataset.key === focused) summary.focus({ preventScroll: true });
  }
}

function drawChanges(position) {
  const differences = differencesAt(position);
  const before = moments[position - 1];
  const draw = ({ category, label, tokens, basis }) => {
    const name = html("span", "name", swatch(category), labelOf(label, category.note));
    name.firstChild.title = category.name;
    return html("div", "row", name, html("span", "number", signed(tokens)), basisTag(basis));
  };
  const describe = (rest) => `${figure(rest.length)} more, with ${signed(tokensOf(rest))} tokens`;
  byId("changes-name").textContent = before
    ? `What changed since request ${figure(before.index)}`
    : "What it began with";
  byId("changes").replaceChildren(
    html(
      "div",
      "row total",
      html("span", "name", "In all"),
      html("span", "number", signed(tokensOf(differences))),
      basisTag("derived"),
    ),
    ...firstFew(differences, FIRST_CHANGES, draw, describe),
  );
}

function drawRequest(position) {
  const moment = moments[position];
  byId("request-name").textContent = momentName(moment);
  drawTags(moment);
  drawFigures(moment);
  drawParts(partsAt(position));
  drawChanges(position);
  for (const card of document.querySelectorAll(".compaction")) {
    card.hidden = Number(card.dataset.position) !== position;
  }
}
