// The reviewer's decisions: kept by the browser as they are made, and saved and loaded as CSV.

const DECISIONS = ["accepted", "rejected", ""];
const FIRST_COLUMNS = ["name", "decision", "note", ...MAIN_MEASURES.filter((column) => measures.includes(column))];
const SAVED_COLUMNS = [...new Set([...FIRST_COLUMNS, ...listing.columns])].filter((column) => column !== "card");
const FORMULA = /^[=+\-@\t\r']/;
let isKeptNowhere = false;

function recall() {
  for (const item of cases) {
    let kept = null;
    try {
      kept = JSON.parse(localStorage.getItem(listing.store + item.review_id));
    } catch {} // a browser may forbid storage, which `decide` then reports
    [item.decision, item.note] = kept ?? ["", ""];
  }
}

function decide(item, decision, note) {
  [item.decision, item.note] = [decision, note];
  try {
    localStorage.setItem(listing.store + item.review_id, JSON.stringify([decision, note]));
  } catch {
    isKeptNowhere = true;
    byId("message").textContent = "This browser does not keep decisions: save them before you close the page.";
  }
}

function toCell(value) {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value !== "string") return value ?? "";
  const text = FORMULA.test(value) ? `'${value}` : value;
  return /[",;\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function save() {
  const inOrder = cases.toSorted((one, other) => BY_NAME(one.name, other.name));
  const rows = [SAVED_COLUMNS, ...inOrder.map((item) => SAVED_COLUMNS.map((column) => item[column]))];
  // Without the byte order mark, Excel garbles accents.
  const file = new Blob(["\ufeff", ...rows.map((row) => `${row.map(toCell).join(",")}\r\n`)], { type: "text/csv" });
  make("a", { href: URL.createObjectURL(file), download: `${listing.folder}-review.csv` }).click();
  isKeptNowhere = false;
}

// A spreadsheet may have saved the file again with semicolons or tabs.
function parsed(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const rows = [[]];
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\r\n]*))(${separator}|\r\n?|\n|$)`, "gy");
  for (const [, quoted, plain, end] of text.matchAll(cell)) {
    rows.at(-1).push((quoted?.replaceAll('""', '"') ?? plain).replace(/^'/, ""));
    if (end !== separator) rows.push([]);
  }
  return rows;
}

// Returns what to tell the reviewer. An empty cell undoes nothing, so several reviewers' files add up.
function load(text) {
  const [header, ...rows] = parsed(text);
  const places = ["review_id", "decision", "note"].map((column) => header.indexOf(column));
  if (places.includes(-1)) return "Nothing was loaded: the file needs the columns review_id, decision and note.";
  const given = rows
    .map((row) => places.map((at) => row[at] ?? ""))
    .map(([id, decision, note]) => ({ id, decision: decision.trim().toLowerCase(), note }))
    .filter(({ decision, note }) => decision || note);
  const odd = given.find(({ decision }) => !DECISIONS.includes(decision));
  if (odd) return `Nothing was loaded: the decision "${odd.decision}" is neither accepted nor rejected.`;
  const byMask = new Map(cases.map((item) => [item.review_id, item]));
  const known = given.filter(({ id }) => byMask.has(id));
  for (const { id, decision, note } of known) {
    const item = byMask.get(id);
    decide(item, decision || item.decision, note || item.note);
  }
  const others = given.length - known.length;
  return `Loaded ${known.length}.${others ? ` Left out ${others}, whose masks have changed or are not here.` : ""}`;
}

addEventListener("beforeunload", (event) => isKeptNowhere && event.preventDefault());
