// Which images are listed, in what order, and which one is on the stage.

import { PATIENCE, picturePath, request } from "./api.js";
import { classIds, nameOf } from "./classes.js";
import { detectionsVersion, resultOf, retryDetecting, uncertaintyOf } from "./detections.js";
import { $, fillOptions, toast } from "./dom.js";
import { entryOf, isUnsaved, labelsOf, loadEntries, recount, writeCount } from "./labels.js";
import { adoptModel, currentModel } from "./models.js";
import { onRecovery } from "./news.js";
import { LAYOUT, currentImage, onUpdate, state, update } from "./state.js";

const FIRST_LOOK_MILLISECONDS = 2000; // how long Correct ranks a large folder before it opens an image

const STATUSES = {
  all: () => true,
  open: (id) => !labelsOf(id).done,
  begun: (id) => !labelsOf(id).done && labelsOf(id).boxes.length,
  done: (id) => labelsOf(id).done,
  empty: (id) => labelsOf(id).done && !labelsOf(id).boxes.length,
  held: (id) => state.standing?.heldOut.has(id),
  changed: (id) => entryOf(id).set_aside,
  unreadable: (id) => state.unreadable[id],
  tried: (id) => state.images.get(id).dropped,
};

let listedFor = null;
let opensAt = null;
let visits = 0;
let shownVersion = null;

export async function show(id) {
  const visit = ++visits;
  opensAt = null;
  if (id !== state.current) adoptModel();
  retryDetecting();
  update({ current: id, size: null, imageError: null, picked: null, focus: null });
  if (id === null) return;
  shownVersion = currentImage().version;
  $("picture").src = `api/${picturePath(id)}`;
  try {
    const [writes, wasLoading] = [writeCount(), state.isLoading];
    const decoding = $("picture").decode().then(() => true, () => false);
    const { entry, size } = await request("GET", `images/${id}`);
    if (!wasLoading && writes === writeCount() && (entry.revision !== entryOf(id).revision || entry.set_aside)) loadEntries({ [id]: entry });
    const isDecoded = await decoding;
    if (visit !== visits) return;
    if (!isDecoded) await request("GET", picturePath(id)); // for the server's reason
    currentImage().version = entry.version;
    update({ size });
  } catch (error) {
    if (visit === visits) update({ imageError: error.message });
  }
}

export function step(by) {
  const next = state.listed[state.listed.indexOf(state.current) + by];
  if (next) show(next);
}

/** In Correct the most uncertain image; otherwise the next that is not done. False if there is none. */
export function showNextOpen() {
  const { listed, current } = state;
  const start = state.mode === "correct" ? 0 : listed.indexOf(current) + 1;
  const ahead = state.mode === "correct" ? list() : [...listed.slice(start), ...listed.slice(0, start)];
  const next = ahead.find((id) => id !== current && !labelsOf(id).done && !state.unreadable[id]);
  if (next || state.mode === "correct") show(next ?? null);
  return Boolean(next);
}

export function enter(mode) {
  update({ mode, picked: null, focus: null });
  const listed = list();
  if (mode === "correct") {
    show(null);
    opensAt = performance.now() + FIRST_LOOK_MILLISECONDS;
  } else if ((mode === "browse" || mode === "label") && !listed.includes(state.current)) {
    show(listed[0] ?? null);
  }
}

/** Lists the folder again, whose photos may have been added, moved or renamed. */
export async function relist() {
  const images = await request("GET", "images", undefined, PATIENCE.long);
  const unsaved = [...state.images].filter(([id]) => isUnsaved(id));
  state.images = new Map([...images.map((image) => [image.id, image]), ...unsaved]);
  recount();
  [listedFor, state.listed] = [null, list()];
  if (!state.images.has(state.current)) show(state.listed[0] ?? null);
}

export function clearFilters() {
  $("search").value = $("class-filter").value = "";
  $("filter").value = "all";
}

function list() {
  const images = [...state.images.values()].filter((image) => !image.dropped || state.mode === "browse");
  if (state.mode === "correct") {
    const open = images.filter(({ id }) => !labelsOf(id).done && !state.unreadable[id]).map(({ id }) => [id, uncertaintyOf(id)]);
    return open.sort((a, b) => b[1] - a[1]).map(([id]) => id);
  }
  const [sought, hasStatus, wanted] = [$("search").value.toLowerCase(), STATUSES[$("filter").value], $("class-filter").value];
  const hasClass = (id) => !wanted || labelsOf(id).boxes.some(({ label }) => label === wanted);
  return images.filter(({ id, name }) => name.toLowerCase().includes(sought) && hasStatus(id) && hasClass(id)).map(({ id }) => id);
}

$("search").oninput = $("filter").onchange = $("class-filter").onchange = () => update();
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
onRecovery(() => state.imageError && show(state.current));

onUpdate(() => {
  fillOptions("class-filter", [["", "Any class"], ...classIds().map((id) => [id, nameOf(id)])]);
  if (state.current && currentImage().version !== shownVersion) {
    toast(`${currentImage().name} has changed on the disk.`);
    show(state.current);
  }
  // Edits alone do not reorder the list, so that it holds still while the user works on an image.
  const ranking = state.mode === "correct" && [detectionsVersion(), state.thresholds.correct];
  const filters = ["search", "filter", "class-filter"].map((id) => $(id).value);
  const inputs = JSON.stringify([state.mode, visits, state.isLoading, state.images.size, filters, ranking, state.standing?.heldOut.size, Object.keys(state.unreadable)]);
  if (inputs !== listedFor) {
    listedFor = inputs;
    state.listed = list();
  }
  if (opensAt !== null && state.mode === "correct") {
    if (!currentModel() || performance.now() > opensAt || state.listed.every(resultOf)) show(state.listed[0] ?? null);
  }
}, LAYOUT);
