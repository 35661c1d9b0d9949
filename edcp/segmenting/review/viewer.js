// One case, large: its picture and outlines, its slices and its measures.

const LAYERS = ["mask", "reference", "unadapted"];
const REGION_MEASURES = [
  ["ml", (region) => `${region}_ml`],
  ["pixels", (region) => `${region}_pixels`],
  ["est. Dice", (region) => `quality_${region}`],
  ["Dice", (region) => `${region}_dice`],
  ["HD95", (region) => `${region}_hd95`],
];
const hiddenRegions = new Set();
let openCard = null;

const colour = (at) => listing.colours[at % listing.colours.length];
const placed = ([x, y, width, height]) => ({ x, y, width, height, preserveAspectRatio: "none" });
const picture = (data, frame) => make("image", { href: `data:image/webp;base64,${data}`, ...placed(frame) });
const frameOf = (card) => card.frames[byId("close").checked ? "close" : "pictured"];

// Outlines count half pixels of the picture. Each lies on a dark line, so that it shows on any ground.
function drawing(card, at) {
  const { pictures, outlines } = card.slices[at];
  const grid = [0, 0, 2 * card.shape[1], 2 * card.shape[0]];
  const paths = LAYERS.toReversed()
    .filter((layer) => byId(layer).checked && outlines[layer])
    .flatMap((layer) => outlines[layer].map((d, region) => ({ d, class: layer, color: colour(region), region })))
    .filter(({ region }) => !hiddenRegions.has(card.regions[region]));
  return make(
    "svg",
    { viewBox: grid.join(" "), ...placed(card.frames.pictured) },
    picture(pictures[byId("channel").selectedIndex] ?? pictures[0], grid),
    make("g", { class: "ground" }, ...paths.map((path) => make("path", path))),
    ...paths.map((path) => make("path", path)),
  );
}

function view(frame, ...parts) {
  const viewBox = frame.join(" ");
  return make("svg", { class: "view", viewBox }, make("svg", { viewBox, ...placed(frame) }, ...parts));
}

function showSlice() {
  if (openCard.problem) {
    byId("stage").replaceChildren(make("p", {}, `No picture: ${openCard.problem}`));
    return byId("whole").replaceChildren();
  }
  const { slices, depth, sides, whole, frames, first } = openCard;
  const [at, frame] = [byId("slice").valueAsNumber, frameOf(openCard)];
  const [x, y, width, height] = frame;
  const size = Math.max(width, height) / 30;
  const places = [{ x: x + width / 2, y: y + size }, { x: x + size / 3, y: y + height / 2 }];
  const letters = [...sides].map((side, axis) => make("text", { ...places[axis], "font-size": size }, side));
  byId("stage").replaceChildren(view(frame, drawing(openCard, at), ...letters));
  // The surroundings are kept for one slice and channel only.
  const surroundings = picture(whole, frames.whole);
  surroundings.style.opacity = at === first && byId("channel").selectedIndex === 0 ? 1 : 0.25;
  byId("whole").replaceChildren(view(frames.whole, surroundings, drawing(openCard, at), make("rect", placed(frame))));
  const shown = slices.length < depth ? ` (${slices.length} shown)` : "";
  byId("place").textContent = `Slice ${slices[at].number} of ${depth}${shown}`;
}

function stepSlice(step) {
  byId("slice").valueAsNumber += step;
  showSlice();
}

function tableRow(tag, cells) {
  return make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
}

// The legend too: each region's box has its colour, and switches its outlines.
function regionRows(item, regions) {
  const shown = REGION_MEASURES.filter(([, column]) => regions.some((region) => item[column(region)] != null));
  const rows = regions.map((region, at) => {
    const box = make("input", { type: "checkbox", style: `accent-color: ${colour(at)}` });
    box.checked = !hiddenRegions.has(region);
    box.onchange = () => hiddenRegions[box.checked ? "delete" : "add"](region);
    const name = make("label", { style: `color: ${colour(at)}` }, box, region);
    return tableRow("td", [name, ...shown.map(([, column]) => written(column(region), item[column(region)]))]);
  });
  return [tableRow("th", ["", ...shown.map(([heading]) => heading)]), ...rows];
}

function showDecision(item) {
  for (const decision of ["accepted", "rejected"]) byId(decision).ariaPressed = item.decision === decision;
  byId("note").value = item.note;
}

function showCase(item) {
  const card = (openCard = cardOf(item));
  const { slices = [], channels = [], regions = [], first = 0 } = card;
  byId("name").textContent = item.name;
  byId("warning").textContent = warning(item) && `Look closely: ${warning(item)}`;
  for (const layer of LAYERS) byId(layer).disabled = !slices[0]?.outlines[layer];
  const channel = byId("channel").value;
  byId("channel").replaceChildren(...channels.map((name) => new Option(name, name, false, name === channel)));
  byId("channel").hidden = channels.length < 2;
  byId("slices").hidden = slices.length < 2;
  byId("slice").max = Math.max(0, slices.length - 1);
  byId("slice").value = first;
  const main = MAIN_MEASURES.filter((column) => measures.includes(column));
  byId("measures").replaceChildren(...main.map((column) => tableRow("td", [label(column), written(column, item[column])])));
  byId("regions").replaceChildren(...regionRows(item, regions));
  const details = ["input", "mask", "reference", "method", "options", "model", "crop", "shift"].filter((column) => item[column]);
  byId("details").replaceChildren(...details.flatMap((column) => [make("dt", {}, column), make("dd", {}, written(column, item[column]))]));
  showDecision(item);
  showSlice();
}

byId("slice").oninput = showSlice;
byId("stage").onwheel = (event) => {
  if (byId("slices").hidden || event.ctrlKey) return;
  event.preventDefault();
  stepSlice(Math.sign(event.deltaY));
};
byId("brightness").oninput = byId("contrast").oninput = () => {
  document.body.style.setProperty("--tones", `brightness(${byId("brightness").value}) contrast(${byId("contrast").value})`);
};
