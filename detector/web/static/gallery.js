// The thumbnails. Only those on the screen exist, so the folder's size does not matter.

import { pause, picturePath } from "./api.js";
import { census, colourOf } from "./classes.js";
import { foundIn, proposalsFor, resultOf } from "./detections.js";
import { $, counted, element, setText, shape } from "./dom.js";
import { entryOf, labelsOf } from "./labels.js";
import { currentModel } from "./models.js";
import { show } from "./navigation.js";
import { onRecovery } from "./news.js";
import { onUpdate, state, update } from "./state.js";

const COLUMNS = 2;
const ROW_HEIGHT = 110;
const SETTLE_MILLISECONDS = 60; // tiles that fly past are never fetched

const tiles = new Map();
let followed = null;

function makeTile(id) {
  const { name, version } = state.images.get(id);
  const picture = element("img", { alt: "", draggable: false, fetchPriority: "low" });
  picture.onerror = () => picture.classList.add("failed"); // in place of the browser's own icon
  const [marks, badge] = [shape("svg"), element("span")];
  const node = element("div", { title: name, onclick: () => show(id) }, picture, marks, badge);
  node.append(element("span", { className: "name" }, element("bdi", {}, name)));
  const address = `api/${picturePath(id)}&small=true`;
  setTimeout(() => node.isConnected && (picture.src = address), SETTLE_MILLISECONDS);
  $("tiles").append(node);
  return { node, picture, marks, badge, version };
}

/** Resolves when those on the screen have come, or after a while. */
export async function firstThumbnails() {
  const hasCome = ({ picture }) => picture.src && picture.complete;
  for (let tries = 0; tries < 40 && !(tries && [...tiles.values()].every(hasCome)); tries++) await pause(50);
}

function removeTile(id) {
  tiles.get(id).picture.removeAttribute("src");
  tiles.get(id).node.remove();
  tiles.delete(id);
}

function outline({ xyxy: [x, y, right, bottom], label, score }) {
  const dashes = score && state.mode === "correct" ? "3 2" : "none";
  return shape("rect", { x, y, width: right - x, height: bottom - y, stroke: colourOf(label), "stroke-dasharray": dashes });
}

/** Its text and its style. */
function badgeFor(id, boxes, proposals) {
  if (state.images.get(id).dropped) return ["tried", "tried"];
  if (state.unreadable[id]) return ["unreadable", "bad"];
  if (entryOf(id).set_aside) return ["changed", "bad"];
  if (labelsOf(id).done && state.mode !== "browse") return ["✓", "done"];
  return [proposals ? `${proposals}?` : boxes || "", ""];
}

function drawTile({ node, marks, badge }, id, place) {
  node.className = id === state.current ? "tile current" : "tile";
  node.style.left = `${((place % COLUMNS) * 100) / COLUMNS}%`;
  node.style.top = `${Math.floor(place / COLUMNS) * ROW_HEIGHT}px`;
  const { boxes } = labelsOf(id);
  const proposals = state.mode === "correct" ? proposalsFor(id) : [];
  const shown = state.mode === "browse" ? foundIn(id) : [...boxes, ...proposals];
  const size = entryOf(id).size ?? resultOf(id)?.size ?? (id === state.current && state.size);
  if (size) marks.setAttribute("viewBox", `0 0 ${size[0]} ${size[1]}`);
  marks.replaceChildren(...(size ? shown.map(outline) : []));
  const [text, style] = badgeFor(id, shown.length, proposals.length);
  Object.assign(badge, { textContent: text, className: `badge ${style}` });
}

function followCurrent() {
  const [scroller, place] = [$("scroller"), state.listed.indexOf(state.current)];
  if (followed === `${state.mode} ${state.current}` || place < 0) return;
  followed = `${state.mode} ${state.current}`;
  const top = Math.floor(place / COLUMNS) * ROW_HEIGHT;
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + ROW_HEIGHT - scroller.clientHeight), top);
}

function summary() {
  const count = state.listed.length;
  if (state.isLoading) return `${counted(count, "image")} · reading the labels…`;
  if (state.mode === "correct") {
    const seen = state.listed.filter(resultOf).length;
    if (currentModel() && seen < count) return `Ranking: ${seen.toLocaleString("en")} of ${counted(count, "image")}…`;
    return `${count.toLocaleString("en")} to go, most uncertain first`;
  }
  return counted(count, "image") + (state.mode === "label" ? ` · ${census().done.toLocaleString("en")} done` : "");
}

$("scroller").onscroll = () => update();
onRecovery(() => {
  for (const [id, { picture }] of tiles) if (!picture.naturalWidth) removeTile(id);
  update();
});

onUpdate(() => {
  if ($("bench").hidden) return;
  $("tiles").style.height = `${Math.ceil(state.listed.length / COLUMNS) * ROW_HEIGHT}px`;
  followCurrent();
  const { scrollTop, clientHeight } = $("scroller");
  const first = Math.floor(scrollTop / ROW_HEIGHT) * COLUMNS;
  state.visible = state.listed.slice(first, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT + 1) * COLUMNS);
  for (const [id, tile] of tiles) {
    if (!state.visible.includes(id) || tile.version !== state.images.get(id)?.version) removeTile(id);
  }
  state.visible.forEach((id, offset) => {
    if (!tiles.has(id)) tiles.set(id, makeTile(id));
    drawTile(tiles.get(id), id, first + offset);
  });
  setText("gallery-count", summary());
});
