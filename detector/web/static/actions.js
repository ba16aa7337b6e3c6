// What keys, buttons and the pointer do to the image on the stage.

import { currentClass } from "./classes.js";
import { proposalsFor } from "./detections.js";
import { toast } from "./dom.js";
import * as labels from "./labels.js";
import { show, showNextOpen } from "./navigation.js";
import { canEdit, state, update } from "./state.js";

const current = () => labels.labelsOf(state.current);
const change = (parts) => canEdit() && labels.edit([[state.current, parts]]);
const asBox = ({ label, xyxy }) => ({ label, xyxy, ignored: false });

export const pickedBox = () => (canEdit() ? current().boxes[state.picked] : undefined);
export const proposals = () => (state.mode === "correct" && state.size ? proposalsFor(state.current) : []);

/** The proposal that a key would decide. */
export const focusedProposal = () => proposals().find((each) => each === state.focus) ?? proposals()[0];

export function addBox(xyxy) {
  change({ boxes: [...current().boxes, asBox({ label: currentClass(), xyxy })] });
  update({ picked: current().boxes.length - 1 });
}

export function changeBox(index, parts) {
  change({ boxes: current().boxes.map((box, place) => (place === index ? { ...box, ...parts } : box)) });
}

export function deleteBox(index) {
  change({ boxes: current().boxes.filter((_, place) => place !== index) });
  update({ picked: null });
}

export const toggleIgnored = (index) => changeBox(index, { ignored: !current().boxes[index].ignored });

/** The box moved, though no further out of the image than it is. */
export function shifted([left, top, right, bottom], across, down) {
  const [width, height] = state.size;
  const x = Math.min(Math.max(across, Math.min(-left, 0)), Math.max(width - right, 0));
  const y = Math.min(Math.max(down, Math.min(-top, 0)), Math.max(height - bottom, 0));
  return [left + x, top + y, right + x, bottom + y];
}

export function nudge(across, down) {
  if (pickedBox()) changeBox(state.picked, { xyxy: shifted(pickedBox().xyxy, across, down) });
}

export function chooseClass(label) {
  if (!label) return;
  if (pickedBox() && pickedBox().label !== label) changeBox(state.picked, { label });
  update({ label });
}

export function pickNext() {
  const [waiting, count] = [proposals(), current().boxes.length];
  if (waiting.length) update({ picked: null, focus: waiting[(waiting.indexOf(focusedProposal()) + 1) % waiting.length] });
  else if (count) update({ picked: ((state.picked ?? -1) + 1) % count });
}

/** An accepted box stays chosen, so that it can be adjusted at once. */
export function accept(chosen = [focusedProposal()]) {
  if (!chosen[0]) return;
  change({ boxes: [...current().boxes, ...chosen.map(asBox)] });
  update({ picked: current().boxes.length - 1 });
}

export function reject(chosen = [focusedProposal()]) {
  if (!chosen[0]) return;
  change({ rejected: [...current().rejected, ...chosen.map(asBox)] });
  update({ picked: null });
}

export const toggleDone = () => change({ done: !current().done });

export function finish() {
  if (!canEdit()) return;
  if (!current().done) change({ done: true });
  if (!showNextOpen()) toast("No listed image is left to do. Train is the next step.");
}

function showChanged(id) {
  if (id && id !== state.current) show(id);
}

export const undo = () => showChanged(labels.undo());
export const redo = () => showChanged(labels.redo());
