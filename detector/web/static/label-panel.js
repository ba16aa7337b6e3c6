// The side panel's classes and boxes, and the way to mark images as done.

import * as actions from "./actions.js";
import { UNNAMED, addClass, boxCount, classIds, currentClass, nameOf, removeClass, renameClass, spelling } from "./classes.js";
import { $, counted, element, fill, setText } from "./dom.js";
import { boxesEverywhere, labelsOf } from "./labels.js";
import { offerOldLabels, offerToReopen } from "./marking.js";
import { number, orElse, row, rowButton } from "./rows.js";
import { canEdit, isLabelling, onUpdate, state, update } from "./state.js";

function askForName(id) {
  const typed = prompt("A new name for all the boxes of this class. Another class's name merges the two.", nameOf(id));
  const name = spelling(typed ?? "", classIds().filter((other) => other !== id));
  if (name && name !== nameOf(id)) renameClass(id, name);
}

function askToRemove(id) {
  const count = boxesEverywhere(id);
  const unseen = count > boxCount(id) ? ` That includes ${counted(count - boxCount(id), "box", "boxes")} on photos that were moved away or replaced.` : "";
  if (!count || confirm(`Remove ${nameOf(id)} and its ${counted(count, "box", "boxes")} from all images?${unseen}`)) removeClass(id, count);
}

function classRow(id, index) {
  return row(
    { label: id },
    id === currentClass(),
    () => actions.chooseClass(id),
    rowButton("✎", `Rename ${nameOf(id)}`, () => askForName(id), { className: "plain rare" }),
    rowButton("✕", `Remove ${nameOf(id)}`, () => askToRemove(id), { className: "plain rare" }),
    number(boxCount(id)),
    index < 9 && element("kbd", {}, String(index + 1)),
  );
}

function boxRow({ id, label, ignored, xyxy: [left, top, right, bottom] }) {
  const pressed = { ariaPressed: String(ignored) };
  return row(
    { label },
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
  if (!["Enter", "Escape"].includes(event.key) || event.isComposing) return;
  const name = event.key === "Enter" && spelling($("new-class").value);
  // A box that was drawn before any class was named takes this name.
  const first = classIds().length === 1 && actions.pickedBox()?.label;
  if (name && first && nameOf(first) === UNNAMED && boxCount(first) === 1) renameClass(first, name);
  else if (name) update({ label: addClass(name), picked: null });
  $("new-class").value = "";
  $("stage").focus();
};
$("is-done").onchange = actions.toggleDone;
$("finish").onclick = actions.finish;
$("undo").onclick = actions.undo;
$("redo").onclick = actions.redo;

onUpdate(() => {
  if (!isLabelling()) return;
  const [labels, ids] = [labelsOf(state.current), classIds()];
  const names = ids.map(nameOf);
  fill("classes", [ids, names, currentClass(), ids.map(boxCount)], () => orElse(ids.map(classRow), "Name what you want to find."));
  fill("boxes", [labels.boxes, state.picked, names], () => orElse(labels.boxes.map(boxRow), "Drag on the image to draw one."));
  setText("box-count", String(labels.boxes.length || ""));
  setText("finish-text", finishText(labels));
  $("is-done").checked = labels.done;
  $("is-done").disabled = $("finish").disabled = !canEdit();
  offerOldLabels("replaced", true);
  offerToReopen("existing");
});
