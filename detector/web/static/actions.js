// What keys, buttons and the pointer do to the image on the stage.

import { currentClass } from "./classes.js";
import { proposalsFor } from "./detections.js";
import { toast } from "./dom.js";
import { edit, labelsOf } from "./labels.js";
import { show, showNextOpen } from "./navigation.js";
import { canEdit, state, update } from "./state.js";
import * as undoing from "./undoing.js";

const current = () => labelsOf(state.current);
const change = (parts) => canEdit() && edit([[state.current, parts]]);
const newId = () => crypto.getRandomValues(new Uint32Array(2)).reduce((id, part) => id + part.toString(36), "");
const rounded = (xyxy) => xyxy.map((edge) => Math.round(edge * 100) / 100); // as the server keeps them
const asBox = ({ label, xyxy }) => ({ id: newId(), label, xyxy: rounded(xyxy), ignored: false, difficult: false });

export const boxWith = (id) => current().boxes.find((box) => box.id === id);
export const pickedBox = () => (canEdit() ? boxWith(state.picked) : undefined);
export const pick = (id) => update({ picked: id, takesClass: true });
export const proposals = () => (state.mode === "correct" && state.size ? proposalsFor(state.current) : []);

/** The proposal that a key would decide. */
export const focusedProposal = () => proposals().find((each) => each.xyxy === state.focus?.xyxy) ?? proposals()[0];

/** The last one stays chosen, so that it can be adjusted at once. */
function addBoxes(boxes) {
  change({ boxes: [...current().boxes, ...boxes] });
  update({ picked: boxes.at(-1).id, takesClass: false });
}

export const addBox = (xyxy) => addBoxes([asBox({ label: currentClass(), xyxy })]);

export function changeBox(id, parts) {
  change({ boxes: current().boxes.map((box) => (box.id === id ? { ...box, ...parts } : box)) });
}

/** A box that another tab deleted while it was being dragged comes back. */
export function moveBox(box, xyxy) {
  if (boxWith(box.id)) changeBox(box.id, { xyxy: rounded(xyxy) });
  else addBoxes([{ ...box, xyxy: rounded(xyxy) }]);
  update({ takesClass: false });
}

export function deleteBox(id) {
  change({ boxes: current().boxes.filter((box) => box.id !== id) });
  update({ picked: null });
}

export const toggleIgnored = (id) => changeBox(id, { ignored: !boxWith(id).ignored, difficult: false });

/** The box moved, though no further out of the image than it is. */
export function shifted([left, top, right, bottom], across, down) {
  const [width, height] = state.size;
  const x = Math.min(Math.max(across, Math.min(-left, 0)), Math.max(width - right, 0));
  const y = Math.min(Math.max(down, Math.min(-top, 0)), Math.max(height - bottom, 0));
  return [left + x, top + y, right + x, bottom + y];
}

export function nudge(across, down) {
  if (pickedBox()) changeBox(state.picked, { xyxy: rounded(shifted(pickedBox().xyxy, across, down)) });
}

export function chooseClass(label) {
  if (!label) return;
  if (!state.takesClass) state.picked = null;
  if (pickedBox() && pickedBox().label !== label) changeBox(state.picked, { label });
  update({ label });
}

export function pickNext() {
  const [waiting, { boxes }] = [proposals(), current()];
  const placeOf = (chosen, all) => all.findIndex((each) => each.xyxy === chosen?.xyxy);
  if (waiting.length) update({ picked: null, focus: waiting[(placeOf(focusedProposal(), waiting) + 1) % waiting.length] });
  else if (pickedBox() && !state.takesClass) pick(state.picked);
  else if (boxes.length) pick(boxes[(placeOf(pickedBox(), boxes) + 1) % boxes.length].id);
}

export function accept(chosen = [focusedProposal()]) {
  if (chosen[0]) addBoxes(chosen.map(asBox));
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

export const undo = () => undoing.undo().then(showChanged);
export const redo = () => undoing.redo().then(showChanged);
