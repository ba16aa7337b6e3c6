// Zoom and pan: a point of the image is at `offset + point * scale` on the stage.

import { $ } from "./dom.js";
import { state, update } from "./state.js";

const MARGIN = 14;
const GREATEST_SCALE = 40;

let chosen = null; // with none, the image fits the stage

function fitted() {
  const room = [$("stage").clientWidth, $("stage").clientHeight];
  const scales = room.map((side, axis) => Math.max(side - 2 * MARGIN, 1) / state.size[axis]);
  const scale = Math.min(...scales, GREATEST_SCALE);
  return { scale, offset: room.map((side, axis) => (side - state.size[axis] * scale) / 2) };
}

export const view = () => (chosen?.id === state.current ? chosen : fitted());
export const stageCentre = () => [$("stage").clientWidth / 2, $("stage").clientHeight / 2];

/** The image always covers the stage's centre, so it cannot get lost. */
function setView(scale, offset) {
  const held = stageCentre().map((mid, axis) => Math.min(Math.max(offset[axis], mid - state.size[axis] * scale), mid));
  chosen = { id: state.current, scale, offset: held };
  update();
}

export function fit() {
  chosen = null;
  update();
}

export function zoom(factor, around = stageCentre()) {
  if (!state.size) return;
  const { scale, offset } = view();
  const wanted = Math.min(scale * factor, GREATEST_SCALE);
  if (wanted <= fitted().scale) return fit();
  setView(wanted, offset.map((start, axis) => around[axis] - ((around[axis] - start) * wanted) / scale));
}

export function pan(by) {
  const { scale, offset } = view();
  setView(scale, offset.map((start, axis) => start + by[axis]));
}

/** Pans to a box whose centre is off the stage. */
export function reveal(xyxy) {
  const { scale, offset } = view();
  const centre = stageCentre();
  const away = centre.map((mid, axis) => mid - offset[axis] - ((xyxy[axis] + xyxy[axis + 2]) / 2) * scale);
  if (away.some((distance, axis) => Math.abs(distance) > centre[axis])) pan(away);
}

export function stagePoint(event) {
  const frame = $("stage").getBoundingClientRect();
  return [event.clientX - frame.left, event.clientY - frame.top];
}

/** The pointer's place in the image, or the nearest on its edge. */
export function imagePoint(event) {
  const { scale, offset } = view();
  return stagePoint(event).map((at, axis) => Math.min(Math.max((at - offset[axis]) / scale, 0), state.size[axis]));
}
