// The largest consumers over the whole session, to sort, search and mark on the chart.

const FIRST_CONSUMERS = 12;
const MORE_CONSUMERS = 100;
const TEXT_COLUMNS = ["label", "kind", "basis"];

const listing = { by: "tokens", descending: true, shown: FIRST_CONSUMERS };
const alphabet = new Intl.Collator("en", { numeric: true });
const mostAdded = Math.max(1, ...consumers.map((consumer) => consumer.tokens));
const mostCarried = Math.max(1, ...consumers.map((consumer) => consumer.carried_tokens));

function matchingConsumers() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const { by, descending } = listing;
  const compare = TEXT_COLUMNS.includes(by) ? alphabet.compare : (a, b) => a - b;
  return consumers
    .filter(({ label, kind }) =>
      words.every((word) => `${label} ${kind}`.toLowerCase().includes(word)),
    )
    .sort((a, b) => (descending ? -1 : 1) * compare(a[by], b[by]));
}

function drawConsumer(consumer) {
  const { category, label, kind, times, tokens, carried_tokens, basis } = consumer;
  const sized = (size, scale) =>
    html("td", "number", html("span", "sized", figure(size), meter(category, size, scale)));
  const name = html("button", "name", swatch(category), labelOf(label, category.note));
  const row = html(
    "tr",
    "",
    html("td", "", name, basisTag(basis)),
    html("td", "kind wide", kind),
    html("td", "number optional", figure(times)),
    sized(tokens, mostAdded),
    sized(carried_tokens, mostCarried),
    html("td", "optional", basisTag(basis)),
  );
  row.onclick = () => listing.onPick(consumer);
  return row;
}

function drawConsumers() {
  const matches = matchingConsumers();
  byId("consumer-rows").replaceChildren(...matches.slice(0, listing.shown).map(drawConsumer));
  const rest = matches.length - listing.shown;
  byId("more-consumers").hidden = rest <= 0;
  byId("more-consumers").textContent = `${figure(rest)} more`;
  byId("consumer-notes").textContent = [
    !matches.length && "Nothing matches.",
    data.consumers_left_out &&
      `This list leaves out ${figure(data.consumers_left_out)} smaller consumers. Each request still shows all of its parts.`,
  ]
    .filter(Boolean)
    .join(" ");
  for (const heading of document.querySelectorAll("#consumers th")) {
    if (heading.dataset.by === listing.by)
      heading.setAttribute("aria-sort", listing.descending ? "descending" : "ascending");
    else heading.removeAttribute("aria-sort");
  }
}

function startConsumers(onPick) {
  const relist = (changes) => {
    Object.assign(listing, changes);
    drawConsumers();
  };
  for (const consumer of consumers) consumer.kind = consumer.category.name;
  for (const heading of document.querySelectorAll("#consumers th")) {
    const by = heading.dataset.by;
    heading.onclick = () =>
      relist({
        by,
        descending: by === listing.by ? !listing.descending : !TEXT_COLUMNS.includes(by),
      });
  }
  byId("search").oninput = () => relist({ shown: FIRST_CONSUMERS });
  byId("more-consumers").onclick = () => {
    const { shown } = listing;
    relist({ shown: shown + MORE_CONSUMERS });
    byId("consumer-rows").rows[shown].querySelector("button").focus({ preventScroll: true });
  };
  byId("consumers").hidden = false;
  relist({ onPick });
}
