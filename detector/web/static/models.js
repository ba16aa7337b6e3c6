// Which model searches the images. It changes only when the user asks, or between two images.

import { LAYOUT, onUpdate, showsModel, state, update } from "./state.js";

let nextName = null;

const named = (name) => state.models.find((model) => model.name === name);

export const ownModel = () => state.models.find((model) => model.own);
export const keptModels = () => state.models.filter((model) => model.number);
export const modelInUse = () => keptModels().find((model) => model.key === ownModel()?.key);
export const currentModel = () => (state.model?.error ? null : state.model);

/** For each of the open model's labels, its class and its name, which follow renames while the model stays. */
export const modelNaming = () => state.models.find(({ key, error }) => key === state.model.key && !error) ?? state.model;
export const isModelWaiting = () => named(nextName ?? state.modelName)?.key !== state.model?.key;

/** The model takes over with the next image. */
export function chooseModelNext(name) {
  nextName = name;
}

export function chooseModel(name) {
  chooseModelNext(name);
  adoptModel();
  update();
}

export function adoptModel() {
  if (!state.models.length) return;
  const model = named(nextName) ?? named(state.modelName) ?? state.models.find((each) => !each.error) ?? state.models[0];
  if (model.name !== state.modelName) state.thresholds = { browse: null, correct: null };
  Object.assign(state, { model, modelName: model.name });
  nextName = null;
}

onUpdate(() => (!showsModel() || !state.current || !currentModel()) && adoptModel(), LAYOUT);
