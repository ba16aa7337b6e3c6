// Keyboard shortcuts. One table drives both the keys and their help.

import * as actions from "./actions.js";
import { classIds } from "./classes.js";
import { $, element } from "./dom.js";
import { step } from "./navigation.js";
import { cancelDrag, holdSpace } from "./pointer.js";
import { ZOOM_STEP } from "./stage.js";
import { isLabelling, state, update } from "./state.js";
import { fit, zoom } from "./view.js";

const onPicked = (action) => () => actions.pickedBox() && action(state.picked);
const deletePicked = onPicked(actions.deleteBox);
const classKeys = [..."123456789"].map((key, index) => [key, () => actions.chooseClass(classIds()[index])]);
const nudges = { Left: [-1, 0], Right: [1, 0], Up: [0, -1], Down: [0, 1] };
const nudgeKeys = Object.entries(nudges).map(([side, by]) => [`Shift+Arrow${side}`, () => actions.nudge(...by)]);

function letGo() {
  cancelDrag();
  update({ picked: null, focus: null });
}

// The keys as the help shows them, what they do, and each key's action.
const VIEWING = [
  [["←", "→"], "Previous or next image", { ArrowLeft: () => step(-1), ArrowRight: () => step(1) }],
  [["+", "−", "0"], "Zoom in, out, or to fit", { "+": () => zoom(ZOOM_STEP), "=": () => zoom(ZOOM_STEP), "-": () => zoom(1 / ZOOM_STEP), 0: fit }],
  [["Space"], "Hold and drag to pan", { " ": () => holdSpace(true) }],
  [["H"], "Hold to hide the boxes", { h: () => $("stage").classList.add("bare") }],
  [["Esc"], "Let go of the box", { Escape: letGo }],
];
const LABELLING = [
  [["Enter"], "Mark the image as done, and go to the next", { Enter: actions.finish }],
  [["D"], "Done or not done", { d: actions.toggleDone }],
  [["1 … 9"], "The class of the next box, and of a box that you clicked", Object.fromEntries(classKeys)],
  [["N"], "Choose the next proposal or box", { n: actions.pickNext }],
  [["Delete"], "Delete the box", { Delete: deletePicked, Backspace: deletePicked }],
  [["I"], "Ignore the box: neither an object nor background", { i: onPicked(actions.toggleIgnored) }],
  [["Shift+arrows"], "Move the box by a pixel", Object.fromEntries(nudgeKeys)],
  [["A", "R"], "Accept or reject the proposal", { a: () => actions.accept(), r: () => actions.reject() }],
  [["Shift+A", "Shift+R"], "Accept or reject all on this image", {
    "Shift+a": () => actions.accept(actions.proposals()),
    "Shift+r": () => actions.reject(actions.proposals()),
  }],
  [["Ctrl+Z", "Ctrl+Shift+Z"], "Undo or redo", { "Ctrl+z": actions.undo, "Ctrl+Shift+z": actions.redo, "Ctrl+y": actions.redo }],
];
const MAY_REPEAT = /Arrow|Ctrl|^[-+=]$/; // a held Enter must not mark images unseen

/** On a keyboard without Latin letters, a key counts as the letter that is in its place elsewhere. */
function keyOf({ key, code }) {
  const latin = /^\P{ASCII}$/u.test(key) && code.match(/^Key(.)$/)?.[1];
  return latin || key;
}

function nameOf(event) {
  const key = keyOf(event);
  const isLetter = /^[a-z]$/i.test(key);
  const shift = event.shiftKey && (isLetter || key.startsWith("Arrow"));
  return (event.ctrlKey || event.metaKey ? "Ctrl+" : "") + (shift ? "Shift+" : "") + (isLetter ? key.toLowerCase() : key);
}

function belongsToControl({ target, key }) {
  if (target.matches("select")) return !/Arrow(Left|Right)/.test(key); // up and down suffice to choose
  if (target.matches("input:not([type=range], [type=checkbox])")) return true;
  if (target.matches("[type=range]")) return key.startsWith("Arrow");
  return target.matches("button, a, summary, input") && (key === "Enter" || key === " ");
}

addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]") || event.altKey || belongsToControl(event)) return;
  if (event.key === "?") return $("help").showModal();
  const name = nameOf(event);
  const usable = $("bench").hidden ? [] : isLabelling() ? [...VIEWING, ...LABELLING] : VIEWING;
  const action = usable.map(([, , keys]) => keys[name]).find(Boolean);
  if (!action) return;
  event.preventDefault();
  if (event.target.matches("select")) $("stage").focus();
  if ((!event.repeat || MAY_REPEAT.test(name)) && (!state.isDragging || name === "Escape")) action();
});

function release() {
  holdSpace(false);
  $("stage").classList.remove("bare");
}

addEventListener("keyup", (event) => /^[ h]$/i.test(keyOf(event)) && release());
addEventListener("blur", release);

// A control that was used with the pointer hands the keys back; one reached with Tab keeps them.
addEventListener("click", (event) => {
  const isPointer = event.detail > 0;
  if (isPointer && event.target.closest("button, a, .check, [type=range]")) document.activeElement.blur();
});
for (const id of ["model", "filter", "class-filter", "export-format"]) $(id).addEventListener("change", () => $(id).blur());

$("show-help").onclick = () => $("help").showModal();
$("close-help").onclick = () => $("help").close();
for (const [keys, meaning] of [...VIEWING, ...LABELLING]) {
  $("shortcuts").append(element("dt", {}, ...keys.map((key) => element("kbd", {}, key))), element("dd", {}, meaning));
}
