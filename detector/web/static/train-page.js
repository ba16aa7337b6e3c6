// The Train step: what there is to learn from, and starting to train, by hand or in the background.

import { census, classIds, countsOf, nameOf } from "./classes.js";
import { $, counted, element, fill, setText, tableRows } from "./dom.js";
import { isBusy, start } from "./jobs.js";
import { offerOldLabels, offerToFinish } from "./marking.js";
import { keptModels, ownModel } from "./models.js";
import { FETCHING, folderIds, onUpdate, state, update } from "./state.js";

const ENOUGH_IMAGES = 10;
const RETRAIN_AFTER = { images: 5, share: 0.1 }; // whichever is more, so that a large set keeps few models

let triedAt = 0; // the number of done images at the latest background run, which may have failed

const trainable = () => [...census().boxes].filter(([, counts]) => counts.done + counts.open);

export function trainOptions() {
  const rotate = $("rotate").value === "" ? null : $("rotate").valueAsNumber;
  return { mirror: $("mirror").checked, rotate, features: $("train-features").value.trim() || null };
}

function scarcity() {
  const scarce = trainable().filter(([, { images }]) => images < ENOUGH_IMAGES);
  const counts = scarce.map(([id, { images }]) => `${nameOf(id)} is on ${counted(images, "done image")}`);
  return scarce.length ? `Too few to learn well: ${counts.join(", ")}. A class needs about ${ENOUGH_IMAGES}.` : "";
}

/** How many more images must be done before the next background run. */
function imagesToGo() {
  const last = Math.max(triedAt, state.job.kind === "train" ? state.job.images : 0, keptModels()[0]?.images ?? 0);
  const commonest = Math.max(0, ...trainable().map(([, { images }]) => images));
  const step = Math.max(RETRAIN_AFTER.images, Math.ceil(RETRAIN_AFTER.share * last));
  return Math.max(last + step - census().done, ENOUGH_IMAGES - commonest, 0);
}

function drawLabels() {
  const { done } = census();
  const rows = classIds().map((id) => [nameOf(id), ...["images", "done", "open", "ignored"].map((part) => countsOf(id)[part])]);
  const isReady = rows.some(([, count]) => count);
  const hint = isReady ? "" : " Draw boxes under Label and mark the images as done; ten images make a start.";
  setText("train-summary", `Done: ${done.toLocaleString("en")} of ${counted(folderIds().length, "image")}.${hint}`);
  fill("train-classes", rows, () => tableRows(["Class", "Done images", "Boxes there", "Elsewhere", "Ignored"], rows));
  const warning = isReady ? scarcity() : "";
  fill("train-few", warning, () => (warning ? [element("p", {}, warning)] : []));
  offerToFinish("train-unfinished");
  offerOldLabels("train-replaced", false);
  $("train").disabled = !isReady || isBusy();
  setText("train", ownModel() ? "Train again" : "Train");
  setText("label-file", state.overview.label_file);
}

$("train").onclick = () => {
  if (!scarcity() || confirm(`${scarcity()} Train anyway?`)) start("train", trainOptions());
};
$("retrain").onchange = () => update();
$("retrain-here").onchange = () => {
  $("retrain").checked = $("retrain-here").checked;
  update();
};

onUpdate(() => {
  if (state.mode === "train") drawLabels();
  $("retrain-here").checked = $("retrain").checked;
  const toGo = $("retrain").checked && imagesToGo();
  setText("retrain-note", toGo ? `Next after ${counted(toGo, "more image")}.` : "");
});

onUpdate(() => {
  if (!$("retrain").checked || isBusy() || state.outage || imagesToGo()) return;
  triedAt = census().done;
  start("train?background=true", trainOptions());
}, FETCHING);
