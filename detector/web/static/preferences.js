// The choices that survive a reload. The browser keeps them for each folder, unless it refuses to.

import { onUpdate, state } from "./state.js";

const KEPT = ["current", "label", "modelName", "thresholds", "minSize"];

const controls = [...document.querySelectorAll("[data-kept]")];
const property = (control) => (control.type === "checkbox" ? "checked" : "value");
const key = () => `preferences ${state.overview.folder}`;
let stored = null;

/** Sets the controls that are marked `data-kept`, and returns the kept parts of the state. */
export function recall() {
  try {
    const { values, usualModel, ...kept } = JSON.parse(localStorage.getItem(key()));
    if (usualModel !== state.overview.usual_model) kept.modelName = null; // as after a start with --model
    for (const control of controls) if (control.id in values) control[property(control)] = values[control.id];
    return kept;
  } catch {
    return {};
  }
}

function remember() {
  const values = Object.fromEntries(controls.map((control) => [control.id, control[property(control)]]));
  const text = JSON.stringify({ values, usualModel: state.models[0]?.name ?? state.overview.usual_model, ...Object.fromEntries(KEPT.map((name) => [name, state[name]])) });
  try {
    if (text !== stored) localStorage.setItem(key(), (stored = text));
  } catch {}
}

for (const control of controls) control.addEventListener("input", remember);
onUpdate(remember);
