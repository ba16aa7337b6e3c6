// The side panel's model, threshold, detections and proposals.

import { accept, focusedProposal, proposals, reject } from "./actions.js";
import { colourOf } from "./classes.js";
import { detectionFailure, foundIn, resultOf, thresholdOf } from "./detections.js";
import { $, element, fill, setText } from "./dom.js";
import { number, orElse, row } from "./rows.js";
import { currentModel, onUpdate, state, update } from "./state.js";

const setThreshold = (value) => update({ thresholds: { ...state.thresholds, [state.mode]: value } });

export function chooseModel(modelName) {
  update({ modelName, thresholds: { browse: null, correct: null } });
}

function whyNone() {
  if (!currentModel()) return state.models.find(({ name }) => name === state.modelName)?.error ?? "There is no model.";
  if (!state.current) return "";
  const result = resultOf(state.current);
  if (!result) return detectionFailure() ?? "Looking…";
  if (result.error) return `It cannot be searched: ${result.error}`;
  return state.mode === "correct" ? "None is left on this image." : "Nothing at this threshold.";
}

function drawList(id, found, focused) {
  const reason = whyNone();
  const choose = (each) => () => update({ focus: each, picked: null });
  const inputs = [state.current, found, found.indexOf(focused), reason, found.map(({ label }) => colourOf(label))];
  fill(id, inputs, () => {
    const rows = found.map((each) => row(each.label, each === focused, choose(each), number(each.score.toFixed(2))));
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

$("model").onchange = () => chooseModel($("model").value);
$("threshold").oninput = () => setThreshold($("threshold").valueAsNumber);
$("threshold-reset").onclick = () => setThreshold(null);
$("min-size").onchange = () => $("min-size").reportValidity() && update({ minSize: $("min-size").valueAsNumber || null });
$("accept").onclick = () => accept();
$("reject").onclick = () => reject();

onUpdate(() => {
  if (state.mode !== "browse" && state.mode !== "correct") return;
  const options = state.models.map(({ name, own }) => [name, own ? "Your model" : name]);
  fill("model", options, () => options.map(([value, text]) => element("option", { value }, text)));
  $("model").value = state.modelName;
  drawThreshold();
  const found = state.mode === "browse" ? foundIn(state.current) : proposals();
  if (state.mode === "browse") drawList("found", found, state.focus);
  else drawList("proposals", found, focusedProposal());
  setText(state.mode === "browse" ? "found-count" : "proposal-count", String(found.length || ""));
  $("accept").disabled = $("reject").disabled = !found.length;
});
