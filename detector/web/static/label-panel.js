// The side panel's classes and boxes, and the way to mark images as done.

import * as actions from "./actions.js";
import { UNNAMED, addClass, boxCount, classNames, currentClass, renameClass, spelling } from "./classes.js";
import { $, counted, element, fill, setText } from "./dom.js";
import { labelsOf } from "./labels.js";
import { offerOldLabels, offerToReopen } from "./marking.js";
import { number, orElse, row, rowButton } from "./rows.js";
import { canEdit, isLabelling, onUpdate, state, update } from "./state.js";

function askForName(old) {
  const typed = prompt("A new name for all the boxes of this class. Another class's name merges the two.", old);
  const name = spelling(typed ?? "", classNames().filter((other) => other !== old));
  if (name && name !== old) renameClass(old, name);
}

function askToRemove(name) {
  const count = boxCount(name);
  if (!count || confirm(`Remove ${name} and its ${counted(count, "box", "boxes")} from all images?`)) renameClass(name, null);
}

function classRow(name, index) {
  return row(
    name,
    name === currentClass(),
    () => actions.chooseClass(name),
    rowButton("✎", `Rename ${name}`, () => askForName(name), { className: "plain rare" }),
    rowButton("✕", `Remove ${name}`, () => askToRemove(name), { className: "plain rare" }),
    number(boxCount(name)),
    index < 9 && element("kbd", {}, String(index + 1)),
  );
}

function boxRow({ id, label, ignored, xyxy: [left, top, right, bottom] }) {
  const pressed = { ariaPressed: String(ignored) };
  return row(
    label,
    id === state.picked,
    () => actions.pick(id),
    rowButton(ignored ? "Ignored" : "Ignore", "Neither an object nor background (I)", () => actions.toggleIgnored(id), pressed),
    number(`${Math.round(right - left)}×${Math.round(bottom - top)}`),
    rowButton("✕", "Delete the box", () => actions.deleteBox(id)),
  );
}

function finishText({ boxes, done }) {
  const waiting = actions.proposals().length;
  if (done) return "Next image to do";
  if (waiting) return `Done, dropping ${waiting}`;
  return boxes.length ? "Done, next image" : "Done: nothing here";
}

$("new-class").onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  const name = spelling($("new-class").value);
  // A box that was drawn before any class was named takes this name.
  const isFirst = actions.pickedBox()?.label === UNNAMED && classNames().length === 1 && boxCount(UNNAMED) === 1;
  if (name && isFirst) renameClass(UNNAMED, name);
  else if (name) addClass(name);
  if (name) update({ label: name, picked: isFirst ? state.picked : null });
  $("new-class").value = "";
  $("stage").focus();
};
$("is-done").onchange = actions.toggleDone;
$("finish").onclick = actions.finish;
$("undo").onclick = actions.undo;
$("redo").onclick = actions.redo;

onUpdate(() => {
  if (!isLabelling()) return;
  const [labels, names] = [labelsOf(state.current), classNames()];
  fill("classes", [names, currentClass(), names.map(boxCount)], () =>
    orElse(names.map(classRow), "Name what you want to find."),
  );
  fill("boxes", [labels.boxes, state.picked, names], () => orElse(labels.boxes.map(boxRow), "Drag on the image to draw one."));
  setText("box-count", String(labels.boxes.length || ""));
  setText("finish-text", finishText(labels));
  $("is-done").checked = labels.done;
  $("is-done").disabled = $("finish").disabled = !canEdit();
  offerOldLabels("replaced", true);
  offerToReopen("existing");
});
