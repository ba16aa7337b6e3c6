// The thumbnails. Only those on the screen exist, so the folder's size does not matter.

import { pictureAddress } from "./api.js";
import { census, colourOf } from "./classes.js";
import { foundIn, proposalsFor, resultOf } from "./detections.js";
import { $, counted, element, setText } from "./dom.js";
import { labelsOf, sizeOf } from "./labels.js";
import { show } from "./navigation.js";
import { currentModel, onUpdate, state, update } from "./state.js";

const COLUMNS = 2;
const ROW_HEIGHT = 110;
const SETTLE_MILLISECONDS = 60; // tiles that fly past are never fetched
const SVG = "http://www.w3.org/2000/svg";

const tiles = new Map();
let followed = null;

function makeTile(id) {
  const { name } = state.images.get(id);
  const picture = element("img", { alt: "", draggable: false, fetchPriority: "low" });
  const [marks, badge] = [document.createElementNS(SVG, "svg"), element("span")];
  const node = element("div", { title: name, onclick: () => show(id) }, picture, marks, badge);
  node.append(element("span", { className: "name" }, element("bdi", {}, name)));
  setTimeout(() => node.isConnected && (picture.src = `${pictureAddress(id)}?small=true`), SETTLE_MILLISECONDS);
  $("tiles").append(node);
  return { node, picture, marks, badge };
}

function outline({ xyxy: [x, y, right, bottom], label, score }) {
  const rectangle = document.createElementNS(SVG, "rect");
  const dashes = score && state.mode === "correct" ? "3 2" : "none";
  const attributes = { x, y, width: right - x, height: bottom - y, stroke: colourOf(label), "stroke-dasharray": dashes };
  for (const [name, value] of Object.entries(attributes)) rectangle.setAttribute(name, value);
  return rectangle;
}

function drawTile({ node, marks, badge }, id, place) {
  node.className = id === state.current ? "tile current" : "tile";
  node.style.left = `${((place % COLUMNS) * 100) / COLUMNS}%`;
  node.style.top = `${Math.floor(place / COLUMNS) * ROW_HEIGHT}px`;
  const { boxes, done } = labelsOf(id);
  const proposals = state.mode === "correct" ? proposalsFor(id) : [];
  const shown = state.mode === "browse" ? foundIn(id) : [...boxes, ...proposals];
  const size = sizeOf(id) ?? resultOf(id)?.size ?? (id === state.current && state.size);
  if (size) marks.setAttribute("viewBox", `0 0 ${size[0]} ${size[1]}`);
  marks.replaceChildren(...(size ? shown.map(outline) : []));
  const isTicked = done && state.mode !== "browse";
  badge.className = isTicked ? "badge done" : "badge";
  badge.textContent = isTicked ? "✓" : proposals.length ? `${proposals.length}?` : shown.length || "";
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
  if (state.mode === "correct") {
    const seen = state.listed.filter(resultOf).length;
    if (currentModel() && seen < count) return `Ranking: ${seen.toLocaleString("en")} of ${counted(count, "image")}…`;
    return `${count.toLocaleString("en")} to go, most uncertain first`;
  }
  return counted(count, "image") + (state.mode === "label" ? ` · ${census().done.toLocaleString("en")} done` : "");
}

$("scroller").onscroll = () => update();

onUpdate(() => {
  if ($("bench").hidden) return;
  $("tiles").style.height = `${Math.ceil(state.listed.length / COLUMNS) * ROW_HEIGHT}px`;
  followCurrent();
  const { scrollTop, clientHeight } = $("scroller");
  const first = Math.floor(scrollTop / ROW_HEIGHT) * COLUMNS;
  state.visible = state.listed.slice(first, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT + 1) * COLUMNS);
  for (const [id, tile] of tiles) {
    if (state.visible.includes(id)) continue;
    tile.picture.removeAttribute("src");
    tile.node.remove();
    tiles.delete(id);
  }
  state.visible.forEach((id, offset) => {
    if (!tiles.has(id)) tiles.set(id, makeTile(id));
    drawTile(tiles.get(id), id, first + offset);
  });
  setText("gallery-count", summary());
});
