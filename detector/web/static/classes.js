// The classes, which the server keeps, and the numbers of their boxes.

import { toast } from "./dom.js";
import { labelledIds, labelsOf, labelsVersion, whenSaved, write } from "./labels.js";
import { catchUp } from "./news.js";
import { presentName, state, update } from "./state.js";
import { record } from "./undoing.js";

export const UNNAMED = "object";
const COLOURS = ["#3ddc84", "#ffc533", "#4cc3ff", "#ff7ab8", "#ff9248", "#b79bff", "#5ee6d8", "#d4e157", "#ff7d73"];

let tally = { version: -1 };
const arriving = new Set(); // classes that the server has yet to confirm
const strangers = []; // classes that only a model knows

/** The number of images that are done, and for each class its boxes and the done images that show it. */
export function census() {
  if (tally.version === labelsVersion()) return tally;
  tally = { version: labelsVersion(), done: 0, boxes: new Map() };
  for (const id of labelledIds()) {
    const { boxes, done } = labelsOf(id);
    tally.done += done;
    for (const box of boxes) {
      if (!tally.boxes.has(box.label)) tally.boxes.set(box.label, { done: 0, open: 0, ignored: 0, images: 0, lastImage: null });
      const counts = tally.boxes.get(box.label);
      counts[box.ignored ? "ignored" : done ? "done" : "open"]++;
      if (!done || box.ignored || counts.lastImage === id) continue;
      counts.images++;
      counts.lastImage = id;
    }
  }
  return tally;
}

export function boxCount(name) {
  const counts = census().boxes.get(name);
  return counts ? counts.done + counts.open + counts.ignored : 0;
}

/** In the order of their keys. */
export function classNames() {
  const unsaved = [...census().boxes.keys()].filter((name) => presentName(name) === name);
  return [...new Set([...state.classes.names, ...unsaved, ...arriving])];
}

export function currentClass() {
  const names = classNames();
  return [state.label, presentName(state.label)].find((name) => names.includes(name)) ?? names[0] ?? UNNAMED;
}

export function colourOf(name) {
  const known = classNames();
  if (!known.includes(name) && !strangers.includes(name)) strangers.push(name);
  const index = known.includes(name) ? known.indexOf(name) : known.length + strangers.indexOf(name);
  return COLOURS[index % COLOURS.length];
}

/** As training reads names: with single spaces, and a word's spellings in either case as one. */
export function spelling(typed, others = classNames()) {
  const name = typed.normalize("NFC").replace(/[\p{Cc}\p{Cs}\s\u200b]+/gu, " ").trim();
  return others.find((other) => name.length >= 3 && other.toLowerCase() === name.toLowerCase()) ?? name;
}

async function changeClasses(method, body) {
  const answer = await write(method, "classes", body);
  await catchUp().catch(() => {}); // the change is made, and the next poll will show it
  return answer;
}

/** The class can be drawn with at once. */
export async function addClass(name) {
  if (classNames().includes(name)) return;
  arriving.add(name);
  await changeClasses("POST", { name }).catch((error) => toast(`The class ${name} was not added. ${error.message}`));
  arriving.delete(name);
  update();
}

/** To another class's name, this merges the two. To null, it removes the class with its boxes. */
export async function renameClass(old, name) {
  let inverse;

  async function forth() {
    await whenSaved();
    await catchUp();
    const { names } = state.classes;
    const boxes = await changeClasses("PATCH", { old, new: name });
    const restoring = { name: old, place: Math.max(names.indexOf(old), 0), boxes, was_removed: name === null };
    inverse = name === null || names.includes(name) ? ["PUT", restoring] : ["PATCH", { old: name, new: old }];
  }

  async function back() {
    await whenSaved();
    await changeClasses(...inverse);
  }

  try {
    await forth();
    record({ back, forth });
    if (name === null) toast(`Removed ${old}. Undo brings it back.`);
  } catch (error) {
    toast(`${old} was not changed. ${error.message}`);
  }
  update();
}
