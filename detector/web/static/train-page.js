// The Train step: what there is to learn from, and how the model did.

import { census } from "./classes.js";
import { $, counted, element, fill, setText, showProblems, tableRows } from "./dom.js";
import { isRunning, ownModel, start } from "./jobs.js";
import { offerToFinish, unfinishedIds } from "./label-panel.js";
import { chooseModel } from "./model-panel.js";
import { onUpdate, state } from "./state.js";

function drawLabels() {
  const { done, boxes } = census();
  const rows = [...boxes].map(([name, counts]) => [name, counts.done, counts.open, counts.ignored]);
  const isReady = rows.some(([, count]) => count);
  const total = [...state.images.values()].filter((image) => !image.dropped).length;
  const hint = isReady ? "" : " Draw boxes under Label and mark the images as done; ten images make a start.";
  setText("train-summary", `Done: ${done.toLocaleString("en")} of ${counted(total, "image")}.${hint}`);
  fill("train-classes", rows, () => tableRows(["Class", "Boxes on done images", "On others", "Ignored"], rows));
  const open = unfinishedIds();
  const sentence =
    `${counted(open.length, "image has", "images have")} boxes but no mark as done. ` +
    "Training learns from those boxes, but takes nothing else there as background.";
  offerToFinish("train-unfinished", open, sentence);
  $("train").disabled = !isReady || isRunning();
  setText("train", ownModel() ? "Train again" : "Train");
  setText("label-file", state.overview.label_file);
}

function drawModel({ training: { held_out: heldOut = {}, advice = [], problems = [] } }) {
  const rows = Object.entries(heldOut).map(([name, figures]) => [
    name,
    figures.images,
    figures.objects,
    ...[figures.ap, figures.precision, figures.recall].map((value) => value?.toFixed(2) ?? "–"),
  ]);
  fill("figures", rows, () => tableRows(["Class", "Images", "Objects", "AP", "Precision", "Recall"], rows));
  $("figures-note").hidden = !rows.length;
  fill("advice", advice, () => advice.map((sentence) => element("p", { className: "notice" }, sentence)));
  $("train-problems").hidden = false;
  showProblems("train-problems", problems);
}

$("train").onclick = () => {
  const rotate = $("rotate").value === "" ? null : $("rotate").valueAsNumber;
  start("train", { mirror: $("mirror").checked, rotate, features: $("train-features").value.trim() || null });
};
$("go-correct").onclick = () => chooseModel(ownModel().name);

onUpdate(() => {
  if (state.mode !== "train") return;
  drawLabels();
  $("no-model").hidden = Boolean(ownModel());
  $("trained").hidden = !ownModel();
  if (ownModel()) drawModel(ownModel());
});
