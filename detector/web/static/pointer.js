// Drawing, moving and resizing boxes, and panning, with the pointer.

import { addBox, boxWith, moveBox, pick, proposals, shifted } from "./actions.js";
import { $ } from "./dom.js";
import { canEdit, state, update } from "./state.js";
import { imagePoint, pan, stagePoint, view, zoom } from "./view.js";

const CLICK_SLACK = 3; // screen pixels that a click may wander
const SMALLEST_SIDE = 2; // image pixels; training takes no smaller box

const stage = $("stage");
let drag = null;
let holdsSpace = false;

/** The drag that is going on: its `box`, or null for a new one, and `xyxy`, the edges so far. */
export const dragged = () => (drag?.xyxy && drag.id === state.current && drag.size === state.size ? drag : null);
export const isDrawing = () => canEdit() && !holdsSpace;

export function cancelDrag() {
  drag = null;
  update({ isDragging: false });
}

export function holdSpace(isHeld) {
  holdsSpace = isHeld;
  update();
}

const ordered = ([a, b, c, d]) => [Math.min(a, c), Math.min(b, d), Math.max(a, c), Math.max(b, d)];

/** A gesture is the function from the pointer's place to the box's edges. */
function gestureFor(event) {
  const from = imagePoint(event);
  const data = (!event.shiftKey && event.target.closest(".box")?.dataset) || {};
  const box = boxWith(data.box);
  if (!box) {
    update({ picked: null, focus: proposals()[data.proposal] ?? state.focus });
    return { box: null, edges: (to) => ordered([...from, ...to]) };
  }
  const sides = event.target.dataset.sides;
  pick(box.id);
  if (!sides) return { box, edges: (to) => shifted(box.xyxy, to[0] - from[0], to[1] - from[1]) };
  return { box, edges: (to) => ordered([..."wnes"].map((side, at) => (sides.includes(side) ? to[at % 2] : box.xyxy[at]))) };
}

stage.onpointerdown = (event) => {
  if (!state.size) return;
  event.preventDefault();
  stage.focus();
  stage.setPointerCapture(event.pointerId);
  const gesture = isDrawing() && event.button === 0 ? gestureFor(event) : {};
  drag = { id: state.current, size: state.size, start: stagePoint(event), ...gesture };
  state.isDragging = true;
};

stage.onpointermove = (event) => {
  const point = stagePoint(event);
  $("guides").hidden = !isDrawing();
  $("guides").style.translate = `${point[0]}px ${point[1]}px`;
  if (drag?.id !== state.current || !state.size) return;
  const moved = point.map((at, axis) => at - drag.start[axis]);
  if (!drag.edges) {
    drag.start = point;
    pan(moved);
  } else if (drag.xyxy || Math.hypot(...moved) > CLICK_SLACK) {
    drag.xyxy = drag.edges(imagePoint(event)).map((edge) => Math.round(edge * 10) / 10);
    update();
  }
};

stage.onpointerup = () => {
  const { box, xyxy } = dragged() ?? {};
  cancelDrag();
  if (!xyxy) return;
  const side = Math.min(xyxy[2] - xyxy[0], xyxy[3] - xyxy[1]);
  if (!box && side >= SMALLEST_SIDE && side * view().scale > CLICK_SLACK) addBox(xyxy);
  if (box && side >= SMALLEST_SIDE) moveBox(box, xyxy);
};

stage.onpointercancel = stage.onlostpointercapture = cancelDrag;
stage.onpointerleave = () => ($("guides").hidden = true);
stage.oncontextmenu = (event) => event.preventDefault();

function onWheel(event) {
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
  const isPinch = event.ctrlKey;
  zoom(Math.exp(-pixels * (isPinch ? 0.01 : 0.002)), stagePoint(event));
}

stage.addEventListener("wheel", onWheel, { passive: false });
