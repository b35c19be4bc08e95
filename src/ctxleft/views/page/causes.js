// Adds up slices of a cost, and lists its causes. Amounts are worded as in the terminal.

const { costs } = data;

const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;
const listed = (...facts) => facts.filter(Boolean).join(" · ");

const formatOf = (options) => new Intl.NumberFormat("en-US", { roundingMode: "halfEven", ...options });
const toPercent = formatOf({ style: "percent" });
const toCents = formatOf({ style: "currency", currency: "USD" });
const toDollars = formatOf({ style: "currency", currency: "USD", maximumFractionDigits: 0 });
const toTokens = formatOf({ notation: "compact", maximumSignificantDigits: 3 });

const percentage = (share) => (share > 0 && share < 0.005 ? "<1%" : toPercent.format(share));
const price = (cost) =>
  cost > 0 && cost < 0.005 ? "<$0.01" : (cost < 100 ? toCents : toDollars).format(cost);

const nothing = () => ({ requests: 0, cost: 0, tokens: 0 });

function add(total, requests, cost, tokens) {
  total.requests += requests;
  total.cost += cost;
  total.tokens += tokens;
}

function totalOf(slices) {
  const total = { ...nothing(), unpriced: 0, causes: costs.causes.map(nothing) };
  for (const { causes, models } of slices) {
    for (const [place, [requests, cost, tokens]] of causes.entries()) {
      add(total.causes[place], requests, cost, tokens);
      add(total, 0, cost, tokens);
    }
    for (const [, requests, isPriced] of models) {
      total.requests += requests;
      if (!isPriced) total.unpriced += requests;
    }
  }
  return total;
}

// Returns the total of each row that the slices hold. A session's slices lie together.
function rowsOf(slices) {
  const totals = Array(costs.rows.length);
  for (const { rows, units, tokens, session } of slices) {
    rows.forEach((place, n) => {
      const total = (totals[place] ??= emptyRow(costs.rows[place]));
      add(total, 0, units[n] * costs.unit, tokens[n] ?? 0);
      if (total.lastSession !== session) total.sessions += 1;
      total.lastSession = session;
    });
  }
  return totals.filter(Boolean);
}

function emptyRow([cause, name, times, isCommand]) {
  return { cause, name, times, isCommand, requests: 0, cost: 0, tokens: 0, sessions: 0, lastSession: null };
}

// Sizes are in dollars, or in tokens where nothing in the `whole` has a price.
function scaleOf(whole) {
  const size = (each) => (whole.cost ? each.cost : each.tokens);
  const format = whole.cost ? price : toTokens.format;
  return {
    size,
    format,
    amount: (each) => (size(each) || !each.tokens ? format(size(each)) : "no price"),
    share: (each) => (size(each) ? percentage(size(each) / size(whole)) : ""),
    ranked: (all) => all.toSorted((a, b) => size(b) - size(a) || b.tokens - a.tokens),
  };
}

function costRow(name, bar, share, amount, look = "", tag = "div") {
  const numbers = [share, amount].map((text) => html("span", "number", text));
  return html(tag, `row cost ${look}`, name, bar, ...numbers);
}

const plainName = (text, aside, mark) => html("span", "name", mark, labelOf(text, aside));
const someOf = (items, count, draw) =>
  firstFew(items, count, draw, (rest) => `${figure(rest.length)} more`);

// `nameOf` draws a row's name, and `shown` is how many rows each cause starts with.
function causeRows(slices, scale, nameOf, shown = 3) {
  const rows = shown ? scale.ranked(rowsOf(slices)).filter((row) => scale.size(row) > 0) : [];
  const totals = totalOf(slices).causes;
  const all = costs.causes.map((cause, place) => ({ ...cause, ...totals[place], place }));
  const causes = scale.ranked(all).filter((cause) => scale.size(cause) !== 0);
  // Where the provider counted no input, the output is no share of anything.
  if (causes.every((cause) => cause.id === "cause-output")) return [];
  return causes.map((cause) => {
    const line = (each, name, look) => {
      const bar = meter(cause, scale.size(each), scale.size(causes[0]));
      return costRow(name, bar, scale.share(each), scale.amount(each), look);
    };
    const requests = cause.takesWholeRequests ? `${counted(cause.requests, "request")} ` : "";
    const meaning = shown && (cause.requests || !requests) ? requests + cause.meaning : "";
    const own = rows.filter((row) => row.cause === cause.place);
    const children = someOf(own, shown, (row) => line(row, nameOf(row), "consumer"));
    const heading = line(cause, plainName(cause.name, meaning, swatch(cause)), "cause");
    return html("div", "", heading, html("div", "children", ...children));
  });
}
