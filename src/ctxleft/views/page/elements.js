// Building blocks. Text only ever enters the page as a text node, so a label cannot be markup.

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const sum = (items, size) => items.reduce((total, item) => total + size(item), 0);

const grouping = new Intl.NumberFormat("en-US");
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });
const figure = (number) => grouping.format(number).replace("-", "−");
const signed = (number) => (number > 0 ? "+" : "") + figure(number);
const dollars = (amount) => {
  if (amount > 0 && amount < 0.001) return "<$0.001";
  const digits = amount < 1 ? 3 : 2;
  return amount.toLocaleString("en-US", {
    style: "currency",
    currency: "USD",
    minimumFractionDigits: digits,
  });
};

function html(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS(byId("plot").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const swatch = (category) => html("i", `swatch ${category.id}`);
const basisTag = (basis) => html("span", `basis ${basis.split(" ").at(-1)}`, basis);

const labelOf = (text, aside) =>
  html("span", "label", text, aside && " ", aside && html("small", "", aside));

function meter(category, tokens, scale) {
  const bar = html("i", category?.id);
  bar.style.width = tokens > 0 ? `max(2px, ${Math.min(1, tokens / scale)} * 100%)` : "0";
  return html("span", "meter", bar);
}

// The first few of `items`, and a button that draws more of them in its own place.
function firstFew(items, count, draw, describeRest) {
  if (items.length <= count + 1) return items.map(draw);
  const rest = items.slice(count);
  const more = html("button", "more", describeRest(rest));
  more.onclick = () => {
    const rows = firstFew(rest, 200, draw, describeRest);
    more.replaceWith(...rows);
    const first = rows[0].querySelector("summary") ?? rows[0];
    if (first.matches("div")) first.tabIndex = -1;
    first.focus();
  };
  return [...items.slice(0, count).map(draw), more];
}
