// The steps that can be undone. Each has the functions `back` and `forth`, which may return an image to show.

import { queue } from "./api.js";
import { $, toast } from "./dom.js";
import { onUpdate, update } from "./state.js";

const undoable = [];
const redoable = [];
const inTurn = queue();

export function record(step) {
  undoable.push(step);
  redoable.length = 0;
}

/** For a step that takes a while. It has its place in the order at once, and an undo waits for it. */
export function perform(step) {
  record(step);
  return inTurn(() => attempt(step, "forth")).then(() => !step.isRefused);
}

export const undo = () => travel(undoable, redoable, "back");
export const redo = () => travel(redoable, undoable, "forth");

/** The step is chosen now, since the user may edit more before its turn comes. */
async function travel(from, to, direction) {
  const step = from.pop();
  if (!step) return null;
  to.push(step);
  const id = await inTurn(() => attempt(step, direction));
  update({ picked: null });
  return id;
}

async function attempt(step, direction) {
  try {
    return step.isRefused ? null : await step[direction]();
  } catch (error) {
    step.isRefused = true;
    for (const steps of [undoable, redoable]) if (steps.includes(step)) steps.splice(steps.indexOf(step), 1);
    toast(error.message);
  } finally {
    update();
  }
}

onUpdate(() => {
  $("undo").disabled = !undoable.length;
  $("redo").disabled = !redoable.length;
});
