// The user's labels: editing, undoing, and saving each edit against the revision that it was made on.

import { pause, request } from "./api.js";
import { $, counted, setText } from "./dom.js";
import { onUpdate, state, update } from "./state.js";

const RETRY_MILLISECONDS = 1500;

const saved = new Map(); // id -> the server's entry
const unsaved = new Map(); // id -> labels that it has yet to confirm
let undoable = []; // each step is a Map of id -> the labels to go back to
let redoable = [];
let isSaving = false;
let failure = null;
let version = 0;

const entryOf = (id) => saved.get(id) ?? state.overview.blank;
const plain = ({ boxes, done, rejected }) => ({ boxes, done, rejected });

export const labelsOf = (id) => unsaved.get(id) ?? entryOf(id);
export const sizeOf = (id) => entryOf(id).size;
export const labelsVersion = () => version;
export const labelledIds = () => [...new Set([...saved.keys(), ...unsaved.keys()])].filter((id) => state.images.has(id));

export function loadEntries(entries) {
  for (const [id, entry] of Object.entries(entries)) saved.set(id, entry);
  version++;
}

/** Fetches an image's entry, which another tab may have changed, and returns the image's size. */
export async function refresh(id) {
  const known = entryOf(id);
  const entry = await request("GET", `images/${id}`);
  if (!unsaved.has(id) && entryOf(id) === known) {
    if (entry.revision !== known.revision) forgetHistory([id]);
    loadEntries({ [id]: entry });
  }
  return entry.size;
}

/** One step to undo. `changes` are pairs of an id and some of `boxes`, `done` and `rejected`. */
export function edit(changes) {
  undoable.push(apply(changes));
  redoable = [];
}

export const undo = () => travel(undoable, redoable);
export const redo = () => travel(redoable, undoable);

/** Returns the id of the image that changed, if it was just one. */
function travel(from, to) {
  const step = from.pop();
  if (!step) return null;
  to.push(apply([...step]));
  update({ picked: null });
  return step.size === 1 ? [...step.keys()][0] : null;
}

function apply(changes) {
  const before = new Map(changes.map(([id]) => [id, plain(labelsOf(id))]));
  for (const [id, change] of changes) unsaved.set(id, { ...before.get(id), ...change });
  version++;
  save();
  update();
  return before;
}

/** Undoing past someone else's edit would erase it unseen. */
function forgetHistory(ids) {
  const isSafe = (step) => !ids.some((id) => step.has(id));
  undoable = undoable.filter(isSafe);
  redoable = redoable.filter(isSafe);
  if (ids.includes(state.current)) state.picked = null;
}

async function save() {
  if (isSaving) return;
  isSaving = true;
  // After a failure the images go one by one, so that one which has gone cannot hold up the rest.
  let turn = 0;
  while (unsaved.size) {
    const sent = failure ? [[...unsaved][turn++ % unsaved.size]] : [...unsaved];
    const changes = sent.map(([id, labels]) => [id, { base: entryOf(id).revision, labels }]);
    try {
      loadEntries(await request("PUT", "labels", Object.fromEntries(changes)));
      for (const [id, labels] of sent) if (unsaved.get(id) === labels) unsaved.delete(id);
      failure = null;
    } catch (error) {
      if (error.current) {
        await settleConflict(error.current);
      } else {
        failure = error.message;
        update();
        await pause(RETRY_MILLISECONDS);
      }
    }
    update();
  }
  isSaving = false;
  failure = null;
  update();
}

async function settleConflict(current) {
  const ids = Object.keys(current);
  const boxes = (labels) => counted(labels.boxes.length, "box", "boxes") + (labels.done ? " and is done" : "");
  const others = ids.length > 1 ? ` The same goes for ${counted(ids.length - 1, "more image")}.` : "";
  setText(
    "conflict-text",
    `Another tab or program saved ${state.images.get(ids[0]).name} before your edit. ` +
      `As saved it has ${boxes(current[ids[0]])}; yours has ${boxes(labelsOf(ids[0]))}.${others}`,
  );
  $("conflict").returnValue = "";
  $("conflict").showModal();
  await new Promise((resolve) => $("conflict").addEventListener("close", resolve, { once: true }));
  loadEntries(current);
  if ($("conflict").returnValue !== "mine") discard(ids);
}

function discard(ids) {
  for (const id of ids) unsaved.delete(id);
  forgetHistory(ids);
  version++;
  update();
}

export async function whenSaved() {
  while (unsaved.size) {
    if (failure) throw new Error(`Some edits are not saved yet. ${failure}`);
    await pause(50);
  }
}

$("take-theirs").onclick = () => $("conflict").close();
$("keep-mine").onclick = () => $("conflict").close("mine");
$("discard").onclick = () => discard([...unsaved.keys()]);
addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

onUpdate(() => {
  const hasEdited = undoable.length || redoable.length;
  setText("saved", unsaved.size ? (failure ? "Not saved" : "Saving…") : hasEdited ? "Saved" : "");
  $("unsaved").hidden = !(failure && unsaved.size);
  setText("unsaved-text", `Your edits to ${counted(unsaved.size, "image")} are not saved; trying again. ${failure}`);
  $("undo").disabled = !undoable.length;
  $("redo").disabled = !redoable.length;
});
