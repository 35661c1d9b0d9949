// The cases, and how their measures are written. Users' text only ever becomes text nodes.

const byId = (id) => document.getElementById(id);
const listing = JSON.parse(byId("listing").textContent);
const cases = listing.rows.map((row, rank) => ({
  ...Object.fromEntries(listing.columns.map((column, at) => [column, row[at]])),
  rank,
}));

const RATIO = "vertical_cup_to_disc_ratio";
const RATIO_ERROR = `${RATIO}_error`;
const MAIN_MEASURES = [RATIO, `reference_${RATIO}`, RATIO_ERROR, "quality", "mean_dice"];
const LABELS = new Map([
  ["rank", "Worst first"],
  ["name", "Name"],
  ["quality", "Estimated Dice"],
  ["mean_dice", "True Dice"],
  [RATIO, "Cup-to-disc ratio"],
  [`reference_${RATIO}`, "Reference's ratio"],
  [RATIO_ERROR, "Ratio's error"],
]);
const BY_NAME = new Intl.Collator(undefined, { numeric: true }).compare;
const measures = listing.columns.filter((column) => cases.some((item) => typeof item[column] === "number"));

function label(column) {
  return LABELS.get(column) ?? column.replace(/^quality_(.*)/, "$1 estimated Dice").replaceAll("_", " ");
}

function written(column, value) {
  if (typeof value !== "number") return String(value ?? "–");
  if (column.endsWith("_pixels")) return value.toLocaleString("en");
  const digits = value.toFixed(/_(ml|hd95|msd)$/.test(column) ? 1 : 2).replace(/^-(?=[0.]*$)/, "");
  return column === RATIO_ERROR && digits > 0 ? `+${digits}` : digits;
}

function warning(item) {
  return [item.stale, item.review && item.review_reason].filter(Boolean).join("; ");
}

// Cards stay text until they are shown, which is what keeps thousands of cases quick.
function cardOf(item) {
  const absent = document.readyState === "loading" ? "still loading" : "run the command again with --review";
  return JSON.parse(byId(item.card)?.textContent ?? "null") ?? { problem: absent };
}

function make(tag, attributes = {}, ...children) {
  const isDrawn = ["svg", "g", "image", "path", "rect", "text"].includes(tag);
  const element = document.createElementNS(`http://www.w3.org/${isDrawn ? "2000/svg" : "1999/xhtml"}`, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
