// Which images are held out, and whether a model's figures still hold. It is fetched only while it is shown.

import { request } from "./api.js";
import { $ } from "./dom.js";
import { labelsVersion } from "./labels.js";
import { onRecovery } from "./news.js";
import { FETCHING, onUpdate, state, update } from "./state.js";

let fetchedFor = null;

export const isScoredNow = (model) => Boolean(model.scores) && (!state.standing || model.scores.basis === state.standing.scoring);
export const hasMoreToLearn = (model) => Boolean(model.basis && state.standing) && model.basis !== state.standing.training;

onRecovery(() => {
  fetchedFor = null;
  update();
});

onUpdate(async () => {
  const inputs = `${labelsVersion()} ${state.job.id} ${state.job.state} ${state.classes.retired.size}`;
  if (inputs === fetchedFor || state.isLoading || (!["train", "compare"].includes(state.mode) && $("filter").value !== "held")) return;
  fetchedFor = inputs;
  const standing = await request("GET", "standing").catch(() => null); // an outage has its own notice
  if (standing && inputs === fetchedFor) update({ standing: { ...standing, heldOut: new Set(standing.held_out) } });
}, FETCHING);
