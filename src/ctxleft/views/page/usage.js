// Draws the page of a period for what is chosen.

const BAR = { id: "conversation" };
const CHOICE_NAMES = { day: "", window: "", project: "in ", part: "only " };
const weekday = new Intl.DateTimeFormat("en-GB", { weekday: "short", timeZone: "UTC" });

const nameChoice = (kind, key, name, aside) => choice(kind, key, "name", labelOf(name, aside));
const requestsIn = (total) => total.requests && counted(total.requests, "request");
const sumOf = (all) => ({ cost: sum(all, (a) => a.cost), tokens: sum(all, (a) => a.tokens) });
const sessionCount = (slices) => new Set(slices.map((slice) => slice.session)).size;

// A list is unfolded as far as its chosen row.
const reaching = (count, keys, kind) => Math.max(count, keys.indexOf(choices().get(kind)) + 1);

function withCopyButton(line) {
  const button = html("button", "", "Copy");
  button.onclick = () => {
    getSelection().selectAllChildren(line.firstChild);
    // The text stays selected, for a browser that refuses.
    navigator.clipboard?.writeText(line.firstChild.textContent).then(
      () => (button.textContent = "Copied"),
      () => (button.textContent = "Selected"),
    );
  };
  line.append(button);
  return line;
}

function drawLimits() {
  const row = (each) => {
    const name = nameChoice("window", windowKey(each), each.when, each.ranOut);
    const bar = meter({ id: each.ranOut ? "cause-waiting" : BAR.id }, each.percent, 100);
    const total = totalOf(inWindow(costs.slices, windowKey(each)));
    return costRow(name, bar, `${each.percent}%`, scaleOf(total).amount(total));
  };
  const limits = [...Map.groupBy(data.windows, (each) => each.limit)].map(([limit, own]) => {
    const spent = own.filter((each) => each.ranOut).length;
    const course = `${limit}: ran out in ${spent || "none"} of ${counted(own.length, "window")}`;
    const rows = someOf(own, reaching(2, own.map(windowKey), "window"), row);
    return html("div", "", html("h3", "", course), ...rows);
  });
  byId("limit-rows")?.replaceChildren(...limits);
}

function drawChosen(slices) {
  const chips = [...choices()].map(([kind, key]) =>
    choice(kind, key, "chip", CHOICE_NAMES[kind] + key, html("span", "", "×")),
  );
  const invitation = html("small", "", "Choose a window, a day, a project or a command.");
  byId("choices").replaceChildren(...(chips.length ? chips : ["The whole period ", invitation]));
  const total = totalOf(slices);
  const worth = total.cost ? `about ${price(total.cost)}` : total.tokens && `${toTokens.format(total.tokens)} tokens`;
  const unpriced = total.cost && total.unpriced && `no price for ${counted(total.unpriced, "request")}`;
  const facts = [counted(sessionCount(slices), "session"), requestsIn(total), worth, unpriced];
  byId("total").textContent = slices.length ? listed(...facts) : "Nothing matches.";
}

// Shares are of what the list itself adds up to.
function drawGroups(kind, title, groups, nameOf) {
  const scale = scaleOf(sumOf(groups));
  const ranked = scale.ranked(groups);
  const rows = kind === "day" ? groups.toSorted((a, b) => b.slices[0].day - a.slices[0].day) : ranked;
  const row = (each) => {
    const bar = meter(BAR, scale.size(each), scale.size(ranked[0]));
    return costRow(nameOf(each), bar, scale.share(each), scale.amount(each));
  };
  const shown = reaching(7, rows.map((each) => each.key), kind);
  const list = rows.length ? [html("h2", "", title), ...someOf(rows, shown, row)] : [];
  byId(`by-${kind}`).replaceChildren(...list);
}

function dayName(day) {
  const name = data.firstDay ? `${weekday.format(dateOf(day.slices[0].day))} ${day.key}` : day.key;
  return nameChoice("day", day.key, name, requestsIn(day));
}

function modelsOf(slices) {
  const uses = Map.groupBy(slices.flatMap((slice) => slice.models), ([model]) => model);
  return [...uses].map(([key, own]) => {
    const total = { key, ...nothing() };
    for (const [, requests, , cost, tokens] of own) add(total, requests, cost, tokens);
    return total;
  });
}

// A run is carried from one slice into the next, so runs are counted only for the whole period.
function rowName(row) {
  const isWhole = [...choices().keys()].every((kind) => kind === "part");
  const aside = `${isWhole ? row.times : ""} in ${counted(row.sessions, "session")}`;
  return nameChoice("part", row.name, row.name, aside.trim());
}

function insideOf(session) {
  const scale = scaleOf(session);
  const named = Map.groupBy(rowsOf(session.slices).filter((row) => row.isCommand), (row) => row.name);
  const commands = scale.ranked([...named].map(([name, own]) => ({ name, ...sumOf(own) })));
  const rows = commands.slice(0, 5).map((each) => {
    const bar = meter(BAR, scale.size(each), scale.size(commands[0]));
    const name = nameChoice("part", each.name, each.name);
    return costRow(name, bar, scale.share(each), scale.amount(each), "command");
  });
  const command = data.sessions[session.key]?.command;
  const lists = html(
    "div",
    "pairs",
    html("div", "", html("h3", "", "Causes"), ...causeRows(session.slices, scale, null, 0)),
    rows.length && html("div", "", html("h3", "", "Top commands, with their polls"), ...rows),
  );
  return html("div", "inside", lists, command && withCopyButton(html("p", "copy", html("code", "", command))));
}

function drawSessions(slices, scale) {
  const sessions = scale.ranked(groupsOf(slices, "session"));
  const row = (each) => {
    const projects = new Set(each.slices.map((slice) => slice.project));
    const name = data.sessions[each.key]?.name ?? each.key;
    const label = plainName(name, listed(requestsIn(each), ...projects));
    const bar = meter(BAR, scale.size(each), scale.size(sessions[0]));
    const summary = costRow(label, bar, scale.share(each), scale.amount(each), "", "summary");
    const details = html("details", "", summary);
    summary.addEventListener("click", () => details.append(insideOf(each)), { once: true });
    return details;
  };
  byId("session-rows").replaceChildren(...someOf(sessions, 10, row));
}

function drawDays() {
  const slices = narrowed("day");
  const days = groupsOf(slices, "dayKey");
  drawChart(days, scaleOf(totalOf(slices)));
  return days;
}

function draw() {
  const slices = narrowed();
  // A command's share is of all that the other choices leave, as in the terminal.
  const scale = scaleOf(totalOf(narrowed("part")));
  drawLimits();
  drawChosen(slices);
  drawGroups("day", "Days", drawDays(), dayName);
  drawGroups("project", "Projects", groupsOf(narrowed("project"), "project"), (each) =>
    nameChoice("project", each.key, each.key, requestsIn(each)),
  );
  drawGroups("model", "Models", modelsOf(slices), (each) => plainName(each.key, requestsIn(each)));
  byId("cause-rows").replaceChildren(...causeRows(slices, scale, rowName));
  drawSessions(slices, scale);
}

// The button that was pressed is drawn anew, and keeps its focus and its place on the screen.
function redraw() {
  const pressed = document.activeElement;
  const home = pressed.closest("[id]");
  const { top } = pressed.getBoundingClientRect();
  draw();
  if (pressed.isConnected) return;
  const buttons = [...home.querySelectorAll("[data-choice]")];
  const twin = buttons.find((each) => each.dataset.choice === pressed.dataset.choice);
  (twin ?? byId("chosen")).focus({ preventScroll: true });
  if (twin) scrollBy(0, twin.getBoundingClientRect().top - top);
}

document.querySelectorAll(".copy").forEach(withCopyButton);
addEventListener("hashchange", redraw);
addEventListener("resize", drawDays);
draw();
