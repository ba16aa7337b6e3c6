// The large image with its boxes.

import { focusedProposal, pickedBox, proposals } from "./actions.js";
import { colourOf, currentClass, nameOf } from "./classes.js";
import { foundIn } from "./detections.js";
import { $, element, setText } from "./dom.js";
import { labelsOf } from "./labels.js";
import { dragged, isDrawing } from "./pointer.js";
import { currentImage, onUpdate, state, update } from "./state.js";
import { fit, reveal, view, zoom } from "./view.js";

export const ZOOM_STEP = 1.5;
const HANDLES = { nw: [0, 0], n: [50, 0], ne: [100, 0], e: [100, 50], se: [100, 100], s: [50, 100], sw: [0, 100], w: [0, 50] };
const TAGGED_WIDTH = 36; // on a narrower box, tags would hide its neighbours
const HANDLED_SIDE = 44; // a smaller box has its handles outside, where they do not cover it
const TAG_HEIGHT = 18;
const ON_TOP = 2 ** 30;

let revealed = null;

function handle([sides, [left, top]]) {
  const node = element("div", { className: "handle" });
  node.dataset.sides = sides;
  Object.assign(node.style, { left: `${left}%`, top: `${top}%`, cursor: `${sides}-resize` });
  node.style.setProperty("--outward", `${(left - 50) / 7}px ${(top - 50) / 7}px`);
  return node;
}

function drawBox({ xyxy, label, name = nameOf(label), score, ignored, difficult, landmarks }, { scale, offset }, kind, isPicked, data = {}) {
  const [left, top, right, bottom] = xyxy.map((edge) => edge * scale);
  const [width, height] = [right - left, bottom - top];
  const text = score ? `${name} ${score.toFixed(2)}` : ignored ? `${name} · ${difficult ? "difficult" : "ignored"}` : name;
  const node = element("div", { className: `box ${kind}` }, element("bdi", { className: "tag" }, text));
  const marks = { picked: isPicked, ignored, small: width < TAGGED_WIDTH, tiny: Math.min(width, height) < HANDLED_SIDE, "at-top": top + offset[1] < TAG_HEIGHT };
  for (const [name, holds] of Object.entries(marks)) node.classList.toggle(name, Boolean(holds));
  Object.assign(node.dataset, data);
  Object.assign(node.style, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });
  // Smaller boxes lie on top, so that each can be reached.
  node.style.zIndex = Math.max(Math.round(ON_TOP - width * height), 0);
  node.style.setProperty("--colour", colourOf(label));
  if (isPicked && kind === "own") node.append(...Object.entries(HANDLES).map(handle));
  for (const [x, y] of landmarks ?? []) {
    Object.assign(node.appendChild(element("div", { className: "landmark" })).style, { left: `${x * scale - left}px`, top: `${y * scale - top}px` });
  }
  return node;
}

function boxes(now) {
  if (state.mode === "browse") return foundIn(state.current).map((each) => drawBox(each, now, "found", each.xyxy === state.focus?.xyxy));
  const [drag, focused] = [dragged(), focusedProposal()];
  const own = labelsOf(state.current).boxes.map((box) => {
    const xyxy = drag?.box?.id === box.id ? drag.xyxy : box.xyxy;
    return drawBox({ ...box, xyxy }, now, "own", box.id === state.picked, { box: box.id });
  });
  return [
    ...proposals().map((each, index) => drawBox(each, now, "proposal", each.xyxy === focused.xyxy, { proposal: index })),
    ...own,
    ...(drag?.box === null ? [drawBox({ xyxy: drag.xyxy, label: currentClass() }, now, "new", false)] : []),
  ];
}

function message() {
  if (state.current) return state.imageError ?? "";
  if (!state.images.size) return "This folder has no images. Drop a photo here to try it.";
  if (state.mode !== "correct") return "No image is listed.";
  return state.listed.length ? "Looking for the most uncertain image…" : "Every image is done. Train again to learn from them.";
}

function revealChoice() {
  const chosen = state.mode === "browse" ? state.focus : (focusedProposal() ?? pickedBox());
  const key = chosen?.score ? chosen.xyxy : state.picked;
  if (chosen && key !== revealed && !state.isDragging) reveal(chosen.xyxy); // what is pressed is in sight
  revealed = key;
}

$("zoom-in").onclick = () => zoom(ZOOM_STEP);
$("zoom-out").onclick = () => zoom(1 / ZOOM_STEP);
$("zoom-fit").onclick = fit;
new ResizeObserver(() => update()).observe($("stage"));

onUpdate(() => {
  if ($("bench").hidden) return;
  setText("image-name", currentImage()?.name ?? "");
  setText("image-size", state.size?.join(" × ") ?? "");
  setText("stage-message", message());
  $("stage").classList.toggle("drawing", isDrawing());
  $("picture").hidden = !state.size;
  if (!state.size) return $("overlay").replaceChildren();
  revealChoice();
  const now = view();
  const [left, top] = now.offset.map((start) => `${start}px`);
  const [width, height] = state.size.map((side) => `${side * now.scale}px`);
  Object.assign($("picture").style, { left, top, width, height });
  Object.assign($("overlay").style, { left, top });
  $("picture").classList.toggle("enlarged", now.scale > 4);
  $("overlay").replaceChildren(...boxes(now));
  setText("zoom-fit", `${Math.round(now.scale * 100)}%`);
});
