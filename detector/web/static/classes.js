// The classes, which the server keeps, and the numbers of their boxes. A class is known by its id; see class_list.py.

import { toast } from "./dom.js";
import { labelledIds, labelsOf, labelsVersion, writeSurely } from "./labels.js";
import { catchUp } from "./news.js";
import { presentClass, state, update } from "./state.js";
import { perform } from "./undoing.js";

export const UNNAMED = "object";
const COLOURS = ["#3ddc84", "#ffc533", "#4cc3ff", "#ff7ab8", "#ff9248", "#b79bff", "#5ee6d8", "#d4e157", "#ff7d73"];

let tally = { version: -1 };
const arriving = new Set(); // classes that the server has yet to confirm
const strangers = []; // classes that only a model knows

export const nameOf = (id) => state.classes.names.get(id) ?? id.split("\t")[0];

/** The number of images that are done, and for each class its boxes and the done images that show it. */
export function census() {
  if (tally.version === labelsVersion()) return tally;
  tally = { version: labelsVersion(), done: 0, boxes: new Map() };
  for (const id of labelledIds()) {
    const { boxes, done } = labelsOf(id);
    tally.done += done;
    for (const box of boxes) {
      if (!tally.boxes.has(box.label)) tally.boxes.set(box.label, countsOf(box.label));
      const counts = tally.boxes.get(box.label);
      counts[box.ignored ? "ignored" : done ? "done" : "open"]++;
      if (!done || box.ignored || counts.lastImage === id) continue;
      counts.images++;
      counts.lastImage = id;
    }
  }
  return tally;
}

export const countsOf = (id) => census().boxes.get(id) ?? { done: 0, open: 0, ignored: 0, images: 0, lastImage: null };

export function boxCount(id) {
  const { done, open, ignored } = countsOf(id);
  return done + open + ignored;
}

/** In the order of their keys. */
export function classIds() {
  const unsaved = [...census().boxes.keys()].filter((id) => presentClass(id) === id);
  return [...new Set([...state.classes.names.keys(), ...unsaved, ...arriving])];
}

/** The class of this name, or else the id that a new one would get. Two tabs would give it the same. */
export function idFor(name) {
  const known = classIds();
  let id = known.find((each) => nameOf(each) === name);
  for (let number = 1; !id; number++) {
    const choice = number > 1 ? `${name}\t${number}` : name;
    if (!known.includes(choice) && !state.classes.retired.has(choice)) id = choice;
  }
  return id;
}

export function currentClass() {
  const ids = classIds();
  return ids.find((id) => id === presentClass(state.label)) ?? ids[0] ?? idFor(UNNAMED);
}

export function colourOf(id) {
  const known = classIds();
  if (!known.includes(id) && !strangers.includes(id)) strangers.push(id);
  const index = known.includes(id) ? known.indexOf(id) : known.length + strangers.indexOf(id);
  return COLOURS[index % COLOURS.length];
}

/** As training reads names: with single spaces, and a word's spellings in either case as one. */
export function spelling(typed, others = classIds()) {
  const name = typed.normalize("NFC").replace(/[\p{Cc}\p{Cs}\s\u200b]+/gu, " ").trim();
  return others.map(nameOf).find((other) => name.length >= 3 && other.toLowerCase() === name.toLowerCase()) ?? name;
}

/** A step's one direction. */
const asking = (change, body, subject = nameOf(body.id)) => async () => {
  try {
    await writeSurely(`classes/${change}`, body);
  } catch (error) {
    throw new Error(`${subject} was not changed. ${error.message}`);
  }
  await catchUp().catch(() => {}); // the change is made, and the next poll will show it
  if (change === "name" && state.classes.names.has(body.id) && nameOf(body.id) !== body.name) {
    toast(`Another class is called ${body.name}, so this one is ${nameOf(body.id)}.`);
  }
};

/** The class can be drawn with at once. */
export function addClass(name) {
  const id = idFor(name);
  if (classIds().includes(id)) return id;
  arriving.add(id);
  perform({ forth: asking("name", { id, name }), back: asking("retire", { id, most_boxes: 0 }) }).then(() => {
    arriving.delete(id);
    update();
  });
  return id;
}

/** To another class's name, this merges the two. */
export function renameClass(id, name) {
  const into = classIds().find((other) => other !== id && nameOf(other) === name);
  if (into) return perform({ forth: asking("retire", { id, into }), back: asking("restore", { id }) });
  return perform({ forth: asking("name", { id, name, renames: true }), back: asking("name", { id, name: nameOf(id), renames: true }, name) });
}

/** The server refuses, if the class has more boxes than the user was told of. */
export async function removeClass(id, boxes) {
  const name = nameOf(id);
  const step = { forth: asking("retire", { id, most_boxes: boxes }), back: asking("restore", { id }) };
  if (await perform(step)) toast(`Removed ${name}. Undo brings it back.`);
}
