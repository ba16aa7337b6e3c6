// The classes: those that have boxes, and those that the user has just named.

import { edit, labelledIds, labelsOf, labelsVersion } from "./labels.js";
import { recall, remember, state, update } from "./state.js";

export const UNNAMED = "object";
const COLOURS = ["#3ddc84", "#ffc533", "#4cc3ff", "#ff7ab8", "#ff9248", "#b79bff", "#5ee6d8", "#d4e157", "#ff7d73"];

let names = null; // in the order of their keys, which a new class must not disturb
let tally = { version: -1 };
const strangers = []; // classes that only a model knows

/** The numbers of images that are done, and of each class's boxes on them and on the rest. */
export function census() {
  if (tally.version === labelsVersion()) return tally;
  tally = { version: labelsVersion(), done: 0, boxes: new Map() };
  for (const id of labelledIds()) {
    const { boxes, done } = labelsOf(id);
    tally.done += done;
    for (const box of boxes) {
      if (!tally.boxes.has(box.label)) tally.boxes.set(box.label, { done: 0, open: 0, ignored: 0 });
      tally.boxes.get(box.label)[box.ignored ? "ignored" : done ? "done" : "open"]++;
    }
  }
  return tally;
}

export function classNames() {
  names ??= recall("classes") ?? [];
  const unlisted = [...census().boxes.keys()].filter((name) => !names.includes(name));
  if (unlisted.length) setNames([...names, ...unlisted.sort()]);
  return names;
}

function setNames(list) {
  names = [...new Set(list)];
  remember("classes", names);
}

export const currentClass = () => (classNames().includes(state.label) ? state.label : (names[0] ?? UNNAMED));

export function colourOf(name) {
  if (!names?.includes(name) && !strangers.includes(name)) strangers.push(name);
  const known = classNames();
  const index = known.includes(name) ? known.indexOf(name) : known.length + strangers.indexOf(name);
  return COLOURS[index % COLOURS.length];
}

/** As training reads names: with single spaces, and a word's spellings in either case as one. */
function spelling(typed, others) {
  const name = typed.normalize("NFC").replace(/[\p{Cc}\p{Cs}\s\u200b]+/gu, " ").trim();
  return others.find((other) => name.length >= 3 && other.toLowerCase() === name.toLowerCase()) ?? name;
}

export function addClass(typed) {
  const name = spelling(typed, classNames());
  if (name) setNames([...names, name]);
  return name;
}

/** To another class's name, this merges the two. */
export function renameClass(old, typed) {
  const name = spelling(typed, classNames().filter((other) => other !== old));
  if (!name || name === old) return;
  const renamed = (box) => (box.label === old ? { ...box, label: name } : box);
  const ids = labelledIds().filter((id) => labelsOf(id).boxes.some((box) => box.label === old));
  if (ids.length) edit(ids.map((id) => [id, { boxes: labelsOf(id).boxes.map(renamed) }]));
  setNames(names.map((other) => (other === old ? name : other)));
  update({ label: name });
}

export function removeUnusedClass(name) {
  setNames(classNames().filter((other) => other !== name));
  update();
}
