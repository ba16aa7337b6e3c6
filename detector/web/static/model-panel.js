// The side panel's model, threshold, detections and proposals.

import { accept, focusedProposal, proposals, reject } from "./actions.js";
import { PATIENCE, request } from "./api.js";
import { colourOf } from "./classes.js";
import { detectionFailure, foundIn, resultOf, thresholdOf } from "./detections.js";
import { $, fill, fillOptions, setText, toast } from "./dom.js";
import { chooseModel, currentModel, isModelWaiting, keptModels } from "./models.js";
import { catchUp } from "./news.js";
import { number, orElse, row } from "./rows.js";
import { onUpdate, showsModel, state, update } from "./state.js";

const setThreshold = (value) => update({ thresholds: { ...state.thresholds, [state.mode]: value } });

function titleOf(model) {
  const kept = model.own && keptModels().find(({ key }) => key === model.key);
  return (model.own ? `Your model${kept ? ` (${kept.number})` : ""}` : model.name) + (model.error ? ", damaged" : "");
}

function whyNone() {
  if (!currentModel()) return state.model.error;
  if (!state.current) return "";
  const result = resultOf(state.current);
  if (!result) return detectionFailure() ?? "Looking…";
  if (result.error) return `It cannot be searched: ${result.error}`;
  return state.mode === "correct" ? "None is left on this image." : "Nothing at this threshold.";
}

function drawList(id, found, focused) {
  const reason = whyNone();
  const choose = (each) => () => update({ focus: each, picked: null });
  const inputs = [state.current, found, focused?.xyxy, reason, found.map(({ label }) => colourOf(label))];
  fill(id, inputs, () => {
    const rows = found.map((each) => row(each, each.xyxy === focused?.xyxy, choose(each), number(each.score.toFixed(2))));
    return orElse(rows, reason);
  });
}

function drawThreshold() {
  const values = Object.keys(currentModel()?.thresholds ?? { "": 0 }).map(thresholdOf);
  const [low, high] = [Math.min(...values).toFixed(2), Math.max(...values).toFixed(2)];
  $("threshold").value = low;
  setText("threshold-value", low === high ? low : `${low} to ${high}, by class`);
  $("threshold-reset").disabled = state.thresholds[state.mode] === null;
}

async function findByName({ key, target }) {
  const names = target.value.split(",").filter((name) => name.trim());
  if (key !== "Enter" || !names.length || !$("find-waiting").hidden) return;
  $("find-waiting").hidden = false;
  try {
    const { name } = await request("POST", "find", names, PATIENCE.long);
    await catchUp();
    chooseModel(name);
    target.value = "";
    target.blur();
  } catch (error) {
    toast(error.message);
  }
  $("find-waiting").hidden = true;
}

$("find").onkeydown = findByName;
$("model").onchange = () => chooseModel($("model").value);
$("threshold").oninput = () => setThreshold($("threshold").valueAsNumber);
$("threshold-reset").onclick = () => setThreshold(null);
$("min-size").onchange = ({ target }) => {
  if (target.validity.valid) return update({ minSize: target.valueAsNumber || null });
  toast(`The least height is a whole number of pixels, from ${target.min} to ${target.max}.`);
  target.value = state.minSize ?? "";
};
$("min-size").onblur = $("min-size").onchange; // text that is no number raises no change
$("accept").onclick = () => accept();
$("reject").onclick = () => reject();

onUpdate(() => {
  if (!showsModel() || !state.model) return;
  fillOptions("model", state.models.map((model) => [model.name, titleOf(model.name === state.modelName ? state.model : model)]));
  $("model-waiting").hidden = !isModelWaiting();
  $("model").value = state.modelName;
  drawThreshold();
  const found = state.mode === "browse" ? foundIn(state.current) : proposals();
  if (state.mode === "browse") drawList("found", found, state.focus);
  else drawList("proposals", found, focusedProposal());
  setText(state.mode === "browse" ? "found-count" : "proposal-count", String(found.length || ""));
  $("accept").disabled = $("reject").disabled = !found.length;
});
