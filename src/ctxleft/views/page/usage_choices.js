// What is chosen lives in the address alone, so that a reload, Back and a link all return to it.

const DAY = 86_400_000;
const dateOf = (day) => new Date(Date.parse(data.firstDay) + day * DAY);
const dayKey = (day) =>
  data.firstDay ? dateOf(day).toISOString().slice(0, 10) : `Day ${figure(day + 1)}`;
const windowKey = ({ limit, when }) => `${limit}: ${when}`;

for (const slice of costs.slices) slice.dayKey = dayKey(slice.day);

// Each slice keeps only the rows of that name, as with `usage --part`.
function inPart(slices, name) {
  const isNamed = costs.rows.map((row) => row[1] === name);
  return slices.flatMap((slice) => {
    const own = (column) => column.filter((_, n) => isNamed[slice.rows[n]]);
    const [rows, units, tokens] = [slice.rows, slice.units, slice.tokens].map(own);
    if (!units.some(Boolean) && !tokens.some(Boolean)) return [];
    const causes = costs.causes.map(() => [0, 0, 0]);
    rows.forEach((place, n) => {
      const [cause] = costs.rows[place];
      causes[cause][1] += units[n] * costs.unit;
      causes[cause][2] += tokens[n] ?? 0;
    });
    return [{ ...slice, rows, units, tokens, causes, models: [] }];
  });
}

function inWindow(slices, key) {
  const [first, end] = data.windows.find((each) => windowKey(each) === key)?.stretches ?? [];
  return slices.filter(({ stretch }) => first <= stretch && stretch < end);
}

const FILTERS = {
  day: (slices, key) => slices.filter((slice) => slice.dayKey === key),
  window: inWindow,
  project: (slices, key) => slices.filter((slice) => slice.project === key),
  part: inPart,
};

const choices = () =>
  new Map([...new URLSearchParams(location.hash.slice(1))].filter(([kind]) => Object.hasOwn(FILTERS, kind)));

// A list leaves out its own kind of choice, so that it still offers the others.
function narrowed(...except) {
  const chosen = [...choices()].filter(([kind]) => !except.includes(kind));
  return chosen.reduce((slices, [kind, key]) => FILTERS[kind](slices, key), costs.slices);
}

function toggle(kind, key) {
  const chosen = choices();
  if (chosen.get(kind) === key) chosen.delete(kind);
  else chosen.set(kind, key);
  // An empty address would scroll to the top.
  location.hash = String(new URLSearchParams([...chosen])) || "all";
}

function choice(kind, key, className, ...children) {
  const button = html("button", className, ...children);
  button.dataset.choice = `${kind}=${key}`;
  button.setAttribute("aria-pressed", choices().get(kind) === key);
  button.onclick = () => toggle(kind, key);
  return button;
}

function groupsOf(slices, field) {
  const groups = Map.groupBy(slices, (slice) => slice[field]);
  return [...groups].map(([key, own]) => ({ key, slices: own, ...totalOf(own) }));
}
