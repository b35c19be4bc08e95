// Unpacks what report.py packed, and replays the changes to find the parts at any moment.

function unpack({ length, columns }) {
  const records = Array.from({ length }, () => ({}));
  for (const [field, column] of Object.entries(columns)) {
    const values = column.runs?.flatMap(([value, times]) => Array(times).fill(value)) ?? column;
    values.forEach((value, position) => (records[position][field] = value));
  }
  return records;
}

function withNames(record) {
  record.category = data.categories[record.category];
  record.label = data.labels[record.label];
  return record;
}

const subjects = unpack(data.subjects).map(withNames);
for (const subject of subjects) {
  subject.branch = data.branches[subject.branch];
  subject.row ??= subject.label;
}
const consumers = unpack(data.consumers).map(withNames);
consumers.forEach((consumer, position) => (consumer.number = position + 1));
// One for each request, and one more, with no index, if the window has changed since the last.
const moments = unpack(data.moments);
const lastPosition = moments.length - 1;

const momentName = (moment) => (moment.index ? `Request ${figure(moment.index)}` : "Now");
const describeMiss = (moment) =>
  `cache miss of ${figure(moment.missed_tokens)}, ${data.miss_reasons[moment.miss_reason]}`;

// Gives each moment its tokens by category, and each of its changes the size before it.
function replay() {
  const sizes = new Float64Array(subjects.length);
  const totals = Object.fromEntries(data.categories.map(({ id }) => [id, 0]));
  for (const moment of moments) {
    const packed = moment.changes;
    moment.changes = [];
    for (let at = 0; at < packed.length; at += 3) {
      const [position, tokens, count] = [packed[at], packed[at + 1], packed[at + 2]];
      const change = { subject: subjects[position], tokens, count, before: sizes[position] };
      totals[change.subject.category.id] += tokens - change.before;
      sizes[position] = tokens;
      moment.changes.push(change);
    }
    moment.totals = { ...totals };
  }
}

function partsAt(position) {
  const present = new Map();
  for (const moment of moments.slice(0, position + 1)) {
    for (const change of moment.changes) {
      if (change.count) present.set(change.subject, change);
      else present.delete(change.subject);
    }
  }
  return [...present.values()].map(({ subject, tokens, count }) => ({ ...subject, tokens, count }));
}

// A part that only went stale, or became surer, has not grown or shrunk.
function differencesAt(position) {
  const alike = Map.groupBy(
    moments[position].changes,
    ({ subject }) => subject.category.id + subject.label,
  );
  return [...alike.values()]
    .map((changes) => ({
      ...(changes.find((change) => change.count) ?? changes[0]).subject,
      tokens: sum(changes, (change) => change.tokens - change.before),
    }))
    .filter((difference) => difference.tokens)
    .sort((a, b) => Math.abs(b.tokens) - Math.abs(a.tokens));
}

// The requests at which a consumer grew. Their tokens add up to all that it added.
function arrivalsOf(consumer) {
  const isIts = ({ subject }) =>
    subject.category === consumer.category && subject.label === consumer.label;
  const growth = (moment) => sum(moment.changes.filter(isIts), (each) => each.tokens - each.before);
  consumer.arrivals ??= moments
    .map((moment, position) => ({ position, tokens: moment.index ? growth(moment) : 0 }))
    .filter(({ tokens }) => tokens > 0);
  return consumer.arrivals;
}

// A sum is only as sure as its least sure term.
function basisOf(parts) {
  const bases = data.bases.filter((basis) => parts.some((part) => part.basis === basis));
  const weakest = bases.at(-1);
  return bases.length > 1 && weakest !== "counted" ? `partly ${weakest}` : weakest;
}

replay();
