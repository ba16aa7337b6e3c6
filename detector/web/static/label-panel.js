// The side panel's classes and boxes, and the way to mark images as done.

import * as actions from "./actions.js";
import { UNNAMED, addClass, census, classNames, currentClass, removeUnusedClass, renameClass } from "./classes.js";
import { $, counted, element, fill, setText } from "./dom.js";
import { edit, labelledIds, labelsOf } from "./labels.js";
import { number, orElse, row, rowButton } from "./rows.js";
import { canEdit, isLabelling, onUpdate, state, update } from "./state.js";

/** A notice with a button that marks all these images as done. With no images it is empty. */
export function offerToFinish(id, ids, sentence) {
  const onclick = () => edit(ids.map((each) => [each, { done: true }]));
  const button = element("button", { onclick }, ids.length > 1 ? "Mark them all as done" : "Mark it as done");
  fill(id, [ids, sentence], () => (ids.length ? [element("p", {}, sentence), button] : []));
}

export const unfinishedIds = () => labelledIds().filter((id) => !labelsOf(id).done && labelsOf(id).boxes.length);

function askForName(name) {
  const typed = prompt("A new name for all the boxes of this class. Another class's name merges the two.", name);
  if (typed !== null) renameClass(name, typed);
}

function classRow(name, index) {
  const counts = census().boxes.get(name);
  return row(
    name,
    name === currentClass(),
    () => actions.chooseClass(name),
    rowButton("Rename", `Rename ${name}`, () => askForName(name), { className: "plain rename" }),
    counts ? number(counts.done + counts.open) : rowButton("✕", `Remove ${name}`, () => removeUnusedClass(name)),
    index < 9 && element("kbd", {}, String(index + 1)),
  );
}

function boxRow({ label, ignored, xyxy: [left, top, right, bottom] }, index) {
  const pressed = { ariaPressed: String(ignored) };
  return row(
    label,
    index === state.picked,
    () => update({ picked: index }),
    rowButton(ignored ? "Ignored" : "Ignore", "Neither an object nor background (I)", () => actions.toggleIgnored(index), pressed),
    number(`${Math.round(right - left)}×${Math.round(bottom - top)}`),
    rowButton("✕", "Delete the box", () => actions.deleteBox(index)),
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
  const name = addClass($("new-class").value);
  // A box that was drawn before any class was named takes this name.
  if (actions.pickedBox()?.label !== UNNAMED) update({ picked: null });
  actions.chooseClass(name);
  if (name !== UNNAMED && !census().boxes.has(UNNAMED)) removeUnusedClass(UNNAMED);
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
  fill("classes", [names, currentClass(), [...census().boxes]], () =>
    orElse(names.map(classRow), "Name what you want to find."),
  );
  fill("boxes", [labels.boxes, state.picked, names], () => orElse(labels.boxes.map(boxRow), "Drag on the image to draw one."));
  setText("box-count", String(labels.boxes.length || ""));
  setText("finish-text", finishText(labels));
  $("is-done").checked = labels.done;
  $("is-done").disabled = $("finish").disabled = !canEdit();

  const { ids, formats } = state.overview.existing;
  const open = ids.filter((id) => state.images.has(id) && !labelsOf(id).done);
  const sentence = `${counted(open.length, "image")} came with ${formats.join(" and ")} labels. Is every object labelled?`;
  offerToFinish("existing", open, sentence);
});
