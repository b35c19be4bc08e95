// What every page has: its data, the theme switch, and tables that unfold.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

byId("theme").onclick = () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
};

for (const fold of document.querySelectorAll(".fold")) {
  fold.querySelector("button").onclick = () => {
    const rest = fold.nextElementSibling;
    rest.hidden = false;
    (rest.querySelector("a") ?? rest).focus({ preventScroll: true });
    fold.remove();
  };
}
