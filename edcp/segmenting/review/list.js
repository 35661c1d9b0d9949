// The list of cases, of which only the rows in sight exist; and the keys and buttons that move through it.

const ROW_HEIGHT = 90;
const FILTERS = {
  all: () => true,
  "to look at": (item) => warning(item),
  undecided: (item) => !item.decision,
  accepted: (item) => item.decision === "accepted",
  rejected: (item) => item.decision === "rejected",
};
const sizes = measures.filter((column) => /_(ml|pixels)$/.test(column));
const usualColumns = ["quality", "mean_dice", ...(measures.includes(RATIO) ? [RATIO, RATIO_ERROR] : sizes.slice(0, 1))];
let [shown, columns, current, direction] = [[], [], null, 1];

// A missing value comes last, whichever way the list runs. An error counts by its size.
function ordering(column) {
  if (column === "name") return (one, other) => direction * BY_NAME(one.name, other.name);
  const size = (item) => (column === RATIO_ERROR ? Math.abs(item[column]) : item[column]);
  return (one, other) => (one[column] == null) - (other[column] == null) || direction * (size(one) - size(other));
}

function arrange() {
  const [sought, sorted] = [byId("search").value.normalize().toLowerCase(), byId("sort").value];
  shown = cases.filter((item) => FILTERS[byId("filter").value](item) && item.name.normalize().toLowerCase().includes(sought));
  shown.sort(ordering(sorted));
  columns = [...new Set([...usualColumns, sorted])].filter((column) => measures.includes(column));
  const order = (column) => (column !== sorted ? "none" : direction > 0 ? "ascending" : "descending");
  const heading = (column) => make("th", { "data-column": column, "aria-sort": order(column) }, label(column));
  byId("headings").replaceChildren(...["rank", "name", ...columns].map(heading));
  showTotals();
}

function showTotals() {
  const counts = Object.entries(FILTERS).map(([name, test]) => `${cases.filter(test).length} ${name === "all" ? "cases" : name}`);
  if (listing.problems) counts.push(`${listing.problems} with a problem, in left_out.csv`);
  byId("counts").textContent = counts.join(" · ");
  const mean = (name, column, measure = Number) => {
    const values = shown.filter((item) => !item.stale && item[column] != null).map((item) => measure(item[column]));
    const total = values.reduce((sum, value) => sum + value, 0);
    return values.length ? [`${name} ${(total / values.length).toFixed(3)} (${values.length})`] : [];
  };
  const means = [
    ...mean("estimated Dice", "quality"),
    ...mean("true Dice", "mean_dice"),
    ...mean("cup-to-disc ratio", RATIO),
    ...mean("its absolute error", RATIO_ERROR, Math.abs),
  ];
  byId("means").textContent = `${shown.length} shown.${means.length ? ` Means: ${means.join(" · ")}` : ""}`;
}

function listRow(item) {
  const card = cardOf(item);
  const status = make("div", { class: item.decision || "marked" }, item.decision || warning(item));
  const row = make(
    "tr",
    { "aria-selected": item === current, style: `height: ${ROW_HEIGHT}px` },
    make("td", {}, card.problem ? "" : view(frameOf(card), drawing(card, card.first))),
    make("td", { title: item.name }, make("div", {}, item.name), status),
    ...columns.map((column) => make("td", {}, written(column, item[column]))),
  );
  row.onclick = () => select(item);
  return row;
}

function showRows() {
  const { scrollTop, clientHeight } = byId("list");
  const start = Math.max(0, Math.min(Math.floor(scrollTop / ROW_HEIGHT), shown.length) - 2);
  const rows = shown.slice(start, start + Math.ceil(clientHeight / ROW_HEIGHT) + 4).map(listRow);
  const gap = (count) => make("tr", { style: `height: ${count * ROW_HEIGHT}px` });
  byId("rows").replaceChildren(gap(start), ...rows, gap(shown.length - start - rows.length));
}

function select(item) {
  current = item;
  byId("viewer").hidden = !item;
  if (item) showCase(item);
  const [list, top] = [byId("list"), shown.indexOf(item) * ROW_HEIGHT];
  showRows(); // the list must have its length before it can scroll
  list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW_HEIGHT + byId("headings").offsetHeight - list.clientHeight));
}

function fromTheTop() {
  arrange();
  select(shown[0]);
}

function refresh() {
  arrange();
  select(shown.includes(current) ? current : shown[0]);
}

function step(by) {
  select(shown[shown.indexOf(current) + by] ?? current);
}

function judge(decision) {
  const at = shown.indexOf(current);
  const next = decision ? shown[at + 1] : null;
  decide(current, decision, current.note);
  arrange();
  select(next ?? shown[Math.min(at, shown.length - 1)]);
}

const KEYS = {
  arrowdown: () => step(1),
  arrowup: () => step(-1),
  arrowright: () => stepSlice(1),
  arrowleft: () => stepSlice(-1),
  a: () => judge("accepted"),
  r: () => judge("rejected"),
  c: () => judge(""),
  z: () => byId("close").click(),
  ...Object.fromEntries(LAYERS.map((layer, at) => [at + 1, () => byId(layer).click()])),
};

addEventListener("keydown", (event) => {
  if (event.target.matches("#search, #note")) return ["Enter", "Escape"].includes(event.key) && event.target.blur();
  const action = KEYS[event.key.toLowerCase()];
  if (!action || !current || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  // A key that is held down must not decide cases that nobody has seen.
  if (!event.repeat || event.key.startsWith("Arrow")) action();
});
byId("headings").onclick = ({ target }) => {
  if (!target.dataset.column) return;
  direction = target.dataset.column === byId("sort").value ? -direction : 1;
  byId("sort").value = target.dataset.column;
  fromTheTop();
};
byId("sort").onchange = () => ((direction = 1), fromTheTop());
byId("search").oninput = byId("filter").onchange = fromTheTop;
byId("list").onscroll = window.onresize = showRows;
byId("layers").onchange = byId("regions").onchange = () => (showSlice(), showRows());
for (const decision of DECISIONS) byId(decision || "undecided").onclick = () => judge(decision);
byId("note").oninput = () => decide(current, current.decision, byId("note").value);
byId("save").onclick = save;
byId("load").onclick = () => byId("file").click();
byId("file").onchange = async ({ target }) => {
  byId("message").textContent = load(await target.files[0].text());
  target.value = "";
  refresh();
};
// The same page may be open in another tab.
addEventListener("storage", () => (recall(), refresh()));
// Cards follow this script, so the list works while they load.
const loading = setInterval(showLoaded, 200);
addEventListener("DOMContentLoaded", () => (clearInterval(loading), showLoaded()));

function showLoaded() {
  if (current && openCard.problem) showCase(current);
  showRows();
}

document.title = byId("title").textContent = `Review of ${listing.folder}`;
byId("filter").append(...Object.keys(FILTERS).map((name) => new Option(name)));
byId("sort").append(...["rank", "name", ...measures].map((column) => new Option(label(column), column)));
recall();
fromTheTop();
