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

export const undo = () => inTurn(() => travel(undoable, redoable, "back"));
export const redo = () => inTurn(() => travel(redoable, undoable, "forth"));

async function travel(from, to, direction) {
  const step = from.pop();
  if (!step) return null;
  try {
    const id = await step[direction]();
    to.push(step);
    return id;
  } catch (error) {
    if (error.isLost) from.push(step);
    toast(error.message);
  } finally {
    update({ picked: null });
  }
}

onUpdate(() => {
  $("undo").disabled = !undoable.length;
  $("redo").disabled = !redoable.length;
});
