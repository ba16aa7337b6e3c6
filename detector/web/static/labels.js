// The user's labels: editing them, and saving each edit against the labels and the photo that it was made on.

import { pause, queue, request } from "./api.js";
import { askWhose } from "./conflict.js";
import { $, counted, setText, toast } from "./dom.js";
import { merge } from "./merging.js";
import { lastClass, onUpdate, state, takeClasses, update } from "./state.js";
import { record } from "./undoing.js";

const RETRY_MILLISECONDS = 1500;
const BATCH = 500; // images in one request, which must end well before its timeout

const saved = new Map(); // id -> the server's entry
const unsaved = new Map(); // id -> {labels, base: the entry that they started from, version: the photo's, sent}
const inTurn = queue();
let isSaving = false;
let hasEdited = false;
let failure = null;
let version = 0;
let writes = 0;
let classChanges = 0; // that are on their way

const plain = ({ boxes, done, rejected }) => ({ boxes, done, rejected });
const photoVersion = (id) => state.images.get(id)?.version;

export const entryOf = (id) => saved.get(id) ?? state.overview.blank;
export const labelsOf = (id) => unsaved.get(id)?.labels ?? entryOf(id);
export const labelsVersion = () => version;
export const isUnsaved = (id) => unsaved.has(id);
export const recount = () => version++;

export function labelledIds() {
  const fresh = [...unsaved.keys()].filter((id) => !saved.has(id));
  return [...saved.keys(), ...fresh].filter((id) => state.images.has(id));
}

/** If this has changed during a request, the answer may be older than what the page has. */
export const writeCount = () => writes;

/** A request that changes labels or classes. They reach the server in the order in which they were made. */
async function write(method, path, body) {
  const answer = await inTurn(() => request(method, path, body));
  writes++;
  hasEdited = true;
  return answer;
}

/** A change of the classes, after all earlier edits. It is repeated until the server says whether it is made. */
export async function writeSurely(path, body) {
  classChanges++;
  update();
  const earlier = [...unsaved.values()];
  try {
    while ([...unsaved.values()].some((edit) => earlier.includes(edit))) await pause(20);
    for (;;) {
      try {
        return await write("PUT", path, body);
      } catch (error) {
        if (!error.isLost) throw error;
        await pause(RETRY_MILLISECONDS);
      }
    }
  } finally {
    classChanges--;
  }
}

/** A class's boxes, with those of photos that have gone or been replaced. */
export function boxesEverywhere(label) {
  const count = ({ boxes }) => boxes.filter((box) => box.label === label).length;
  const counts = [...new Set([...saved.keys(), ...unsaved.keys()])].map((id) => count(labelsOf(id)) + count(entryOf(id).set_aside ?? { boxes: [] }));
  return counts.reduce((sum, each) => sum + each, 0);
}

export function loadEntries(entries, isWhole = false) {
  if (isWhole) saved.clear();
  for (const [id, entry] of Object.entries(entries)) saved.set(id, entry);
  if (isWhole || Object.keys(entries).length) version++;
}

/** One step to undo. `changes` are pairs of an id and some of `boxes`, `done` and `rejected`. */
export function edit(changes) {
  const steps = changes.map(([id, change]) => {
    const before = plain(labelsOf(id));
    return { id, before, after: { ...before, ...change } };
  });
  recordSteps(steps);
  put(steps.map(({ id, after }) => [id, after]));
}

function recordSteps(steps) {
  const marked = steps.map((step) => ({ ...step, photo: photoVersion(step.id) }));
  record({ back: () => replay(marked, "after", "before"), forth: () => replay(marked, "before", "after") });
}

/** Makes a change again, or takes it back, and leaves what was changed elsewhere since. */
function replay(steps, from, to) {
  const named = (labels) => ({ ...labels, boxes: labels.boxes.map((box) => ({ ...box, label: lastClass(box.label) })) });
  const possible = steps.filter(({ id, photo }) => photoVersion(id) === photo);
  const merged = possible.map((step) => [step.id, merge(named(step[from]), named(step[to]), labelsOf(step.id), "theirs")]);
  if (possible.length < steps.length || merged.some(([, { clashes }]) => clashes)) toast("What was changed elsewhere since then stays as it is.");
  put(merged.map(([id, { labels }]) => [id, labels]));
  return steps.length === 1 ? steps[0].id : null;
}

function put(changes) {
  for (const [id, labels] of changes) {
    if (!unsaved.has(id)) unsaved.set(id, { base: entryOf(id), version: photoVersion(id) });
    unsaved.get(id).labels = labels;
  }
  version++;
  save();
  update();
}

async function save() {
  if (isSaving) return;
  isSaving = true;
  // After a refusal the images go one by one, so that one which has gone cannot hold up the rest.
  let turn = 0;
  while (unsaved.size) {
    try {
      await send(failure && !failure.isLost ? [[...unsaved][turn++ % unsaved.size]] : [...unsaved].slice(0, BATCH));
      failure = null;
    } catch (error) {
      failure = error;
      update();
      await pause(RETRY_MILLISECONDS);
    }
    update();
  }
  isSaving = false;
  failure = null;
  update();
}

async function send(batch) {
  // A request without an answer may have been saved, so it is repeated as it was before anything newer is sent.
  const changes = batch.map(([id, edit]) => [id, { base: edit.base.revision, version: edit.version, labels: (edit.sent ??= edit.labels) }]);
  try {
    const { entries, classes } = await write("PUT", "labels", Object.fromEntries(changes));
    takeClasses(classes);
    loadEntries(entries);
    for (const [id, edit] of batch) {
      if (edit.labels !== edit.sent) rebase(edit, entries[id], merge(edit.sent, edit.labels, entries[id], "mine").labels);
      else if (unsaved.get(id) === edit) unsaved.delete(id);
    }
  } catch (error) {
    if (!error.current) throw error;
    await reconcile(error.current);
  }
}

const rebase = (edit, base, labels) => Object.assign(edit, { base, labels, sent: null });

/** Joins the unsaved edits with what was saved elsewhere, and asks only where both cannot be kept. */
async function reconcile(current) {
  while (state.isDragging) await pause(20); // a question would cut the drag short
  const cases = Object.entries(current).filter(([id]) => unsaved.has(id)).map(([id, entry]) => outcomes(id, entry));
  const disputed = cases.filter((each) => each.dispute);
  const more = disputed.length > 1 ? ` Your answer also holds for ${counted(disputed.length - 1, "more image")}.` : "";
  const chosen = disputed.length ? await askWhose(disputed[0].dispute + more) : "mine";
  for (const each of cases) {
    state.images.get(each.id).version = each.entry.version;
    rebase(each.edit, each.entry, each[each.dispute ? chosen : "mine"]).version = each.entry.version;
  }
  const other = chosen === "mine" ? "theirs" : "mine";
  if (disputed.length) recordSteps(disputed.map((each) => ({ id: each.id, before: each[other], after: each[chosen] })));
  loadEntries(current);
}

function outcomes(id, entry) {
  const [edit, { name }] = [unsaved.get(id), state.images.get(id)];
  if (entry.version !== edit.version) {
    return { id, edit, entry, mine: edit.labels, theirs: plain(entry), dispute: `${name} changed on the disk before your edit was saved, so your boxes may not fit it.` };
  }
  const [mine, theirs] = ["mine", "theirs"].map((winner) => merge(edit.base, edit.labels, entry, winner));
  const dispute = mine.clashes && `Another tab or program changed ${counted(mine.clashes, "box", "boxes")} of ${name} that you changed too. All other edits are kept.`;
  return { id, edit, entry, mine: mine.labels, theirs: theirs.labels, dispute };
}

function discard() {
  recordSteps([...unsaved].map(([id, { labels }]) => ({ id, before: labels, after: plain(entryOf(id)) })));
  unsaved.clear();
  version++;
  update();
}

export async function whenSaved() {
  while (unsaved.size || classChanges) {
    if (failure) throw Object.assign(new Error(`Some edits are not saved yet. ${failure.message}`), { isLost: true });
    await pause(20);
  }
}

$("discard").onclick = discard;
addEventListener("beforeunload", (event) => (unsaved.size || classChanges) && event.preventDefault());

onUpdate(() => {
  const hasFailed = Boolean(failure && unsaved.size);
  setText("saved", hasFailed ? "Not saved" : unsaved.size || classChanges ? "Saving…" : hasEdited ? "Saved" : "");
  $("alarm").hidden = !hasFailed && !state.outage;
  $("discard").hidden = !hasFailed;
  const unsavedText = hasFailed && `Your edits to ${counted(unsaved.size, "image")} are not saved; trying again. ${failure.message}`;
  setText("alarm-text", unsavedText || state.outage || "");
});
