// The chart has a place for every day of the period. The list of days serves the keyboard.

// With room for a week, one day is a bar and not a wall.
const PLACES = Math.max(data.days, 7);
const PIXELS_FOR_AN_AMOUNT = 44;
const PIXELS_FOR_A_DATE = 72;

const shortDate = new Intl.DateTimeFormat("en-GB", {
  day: "numeric",
  month: "short",
  year: data.days > 366 ? "2-digit" : undefined,
  timeZone: "UTC",
});

function placed(element, shares) {
  for (const [side, share] of Object.entries(shares)) element.style[side] = `${100 * share}%`;
  return element;
}

// The axis rises by a round step, and by no less than can be written.
function ticksUpTo(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 0.04) / 4));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => 4 * each >= most);
  return Array.from({ length: Math.max(1, Math.ceil(most / step)) + 1 }, (_, n) => n * step);
}

function dayColumn(day, scale, top, hasAmount) {
  const parts = day.causes.map((each, place) => {
    const part = html("i", costs.causes[place].id);
    return placed(part, { height: Math.max(0, scale.size(each)) / top });
  });
  const amount = hasAmount && html("small", "", scale.amount(day));
  const column = choice("day", day.key, "day", ...parts, amount);
  column.tabIndex = -1;
  column.title = listed(day.key, scale.amount(day));
  return placed(column, { left: day.slices[0].day / PLACES, width: 1 / PLACES });
}

function drawChart(days, scale) {
  const [busiest] = scale.ranked(days);
  const ticks = ticksUpTo(busiest ? scale.size(busiest) : 0);
  const width = byId("chart").clientWidth;
  const middle = (day) => ({ left: (day + 0.5) / PLACES });
  const lines = ticks.map((tick) => {
    const line = html("div", "tick", html("small", "", scale.format(tick).replace(".00", "")));
    return placed(line, { bottom: tick / ticks.at(-1) });
  });
  const hasRoom = width / PLACES >= PIXELS_FOR_AN_AMOUNT;
  const columns = days.map((day) => dayColumn(day, scale, ticks.at(-1), hasRoom || day === busiest));
  const spent = data.windows.filter((each) => each.ranOut);
  const marks = [...Map.groupBy(spent, (each) => each.ranOutOn)].map(([day, own]) => {
    const mark = html("b", "ran-out", "▼");
    mark.title = own.map((each) => `${windowKey(each)}: ${each.ranOut}`).join("\n");
    return placed(mark, middle(day));
  });
  // Dates count back from the last day. The first day has one too, and none crowds it.
  const step = Math.ceil((PLACES * PIXELS_FOR_A_DATE) / width);
  const dated = [0];
  for (let day = data.days - 1; day >= step; day -= step) dated.push(day);
  const dates = dated.map((day) => {
    const name = data.firstDay ? shortDate.format(dateOf(day)) : dayKey(day);
    return placed(html("small", "date", name), middle(day));
  });
  byId("chart").replaceChildren(...lines, ...columns, ...marks, ...dates);
  const causes = costs.causes.filter((_, n) => days.some((day) => scale.size(day.causes[n]) > 0));
  const keys = causes.map((cause) => html("li", "", swatch(cause), cause.name));
  if (marks.length) keys.push(html("li", "", html("b", "ran-out", "▼"), " A limit ran out"));
  byId("legend").replaceChildren(...keys);
}
