// Which images are listed, in what order, and which one is on the stage.

import { pictureAddress } from "./api.js";
import { detectionsVersion, resultOf, retryDetecting, uncertaintyOf } from "./detections.js";
import { $ } from "./dom.js";
import { labelsOf, refresh } from "./labels.js";
import { LAYOUT, currentModel, onUpdate, remember, state, update } from "./state.js";

const FIRST_LOOK_MILLISECONDS = 2000; // how long Correct ranks a large folder before it opens an image

let listedFor = null;
let opensAt = null;
let visits = 0;

export async function show(id) {
  const visit = ++visits;
  opensAt = null;
  retryDetecting();
  update({ current: id, size: null, imageError: null, picked: null, focus: null });
  if (id === null) return;
  remember("image", id);
  $("picture").src = pictureAddress(id);
  try {
    const [size, isDecoded] = await Promise.all([refresh(id), $("picture").decode().then(() => true, () => false)]);
    if (!isDecoded && visit === visits) throw new Error((await (await fetch(pictureAddress(id))).json()).error);
    if (visit === visits) update({ size });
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
  const next = ahead.find((id) => id !== current && !labelsOf(id).done);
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

function list() {
  const images = [...state.images.values()].filter((image) => !image.dropped || state.mode === "browse");
  if (state.mode === "correct") {
    const open = images.filter(({ id }) => !labelsOf(id).done).map(({ id }) => [id, uncertaintyOf(id)]);
    return open.sort((a, b) => b[1] - a[1]).map(([id]) => id);
  }
  const [sought, filter] = [$("search").value.toLowerCase(), $("filter").value];
  const passes = (id) => filter === "all" || labelsOf(id).done === (filter === "done");
  return images.filter(({ id, name }) => name.toLowerCase().includes(sought) && passes(id)).map(({ id }) => id);
}

$("search").oninput = $("filter").onchange = () => update();
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
addEventListener("focus", () => state.size && refresh(state.current).then(() => update(), () => {}));

onUpdate(() => {
  // Edits alone do not reorder the list, so that it holds still while the user works on an image.
  const ranking = state.mode === "correct" && [detectionsVersion(), state.thresholds.correct];
  const inputs = JSON.stringify([state.mode, visits, $("search").value, $("filter").value, ranking]);
  if (inputs !== listedFor) {
    listedFor = inputs;
    state.listed = list();
  }
  if (opensAt !== null && state.mode === "correct") {
    if (!currentModel() || performance.now() > opensAt || state.listed.every(resultOf)) show(state.listed[0] ?? null);
  }
}, LAYOUT);
