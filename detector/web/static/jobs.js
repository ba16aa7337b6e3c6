// Starting, following and cancelling a training run or a comparison.

import { pause, request } from "./api.js";
import { $, element, fill, setText, toast } from "./dom.js";
import { whenSaved } from "./labels.js";
import { chooseModel } from "./model-panel.js";
import { onUpdate, state, update } from "./state.js";

const POLL_MILLISECONDS = 400;
const ACTIVITY = { train: "Training", compare: "Comparing" };

let isFollowing = false;

export const isRunning = () => state.job.state === "running";
export const ownModel = () => state.models.find((model) => model.own);

function take({ job, models, report }) {
  const hasEnded = isRunning() && job.state !== "running";
  update({ job, models, report });
  if (!hasEnded) return;
  if (job.state === "finished" && job.kind === "train" && ownModel()) chooseModel(ownModel().name);
  if (state.mode !== job.kind) toast(job.error ?? `${ACTIVITY[job.kind]} has ${job.state === "finished" ? "finished" : "stopped"}.`);
}

export async function follow(results) {
  take(results);
  if (isFollowing) return;
  isFollowing = true;
  while (isRunning()) {
    await pause(POLL_MILLISECONDS);
    const lost = (error) => ({ ...state, job: { ...state.job, state: "failed", error: error.message } });
    take(await request("GET", "job").catch(lost));
  }
  isFollowing = false;
}

export async function start(kind, options) {
  try {
    await whenSaved();
    follow(await request("POST", kind, options));
  } catch (error) {
    toast(error.message);
  }
}

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

function describe({ state: outcome, phases, done, total, seconds, error }) {
  if (outcome === "failed") return [element("p", { className: "failed" }, error)];
  if (outcome === "cancelled") return [element("p", { className: "quiet" }, "Cancelled.")];
  if (outcome === "finished") return [element("p", { className: "quiet" }, `Finished in ${clock(seconds)}.`)];
  const phase = phases.length ? `Step ${phases.length}, ${phases.at(-1)}` : "Starting";
  return [element("progress", total > 1 ? { value: done, max: total } : {}), element("p", { className: "quiet" }, `${phase} · ${clock(seconds)}`)];
}

for (const kind of Object.keys(ACTIVITY)) {
  $(`cancel-${kind}`).onclick = () => request("DELETE", "job").then(take, (error) => toast(error.message));
}
addEventListener("focus", () => state.mode && request("GET", "job").then(follow, () => {}));

onUpdate(() => {
  const { job } = state;
  for (const kind of Object.keys(ACTIVITY)) {
    $(`cancel-${kind}`).hidden = !(isRunning() && job.kind === kind);
    fill(`${kind}-progress`, { ...job, seconds: Math.floor(job.seconds) }, () => (job.kind === kind ? describe(job) : []));
  }
  $("job-chip").hidden = !isRunning();
  if (!isRunning()) return;
  $("job-chip").href = `#${job.kind}`;
  setText("job-chip", `${ACTIVITY[job.kind]} · ${clock(job.seconds)}`);
});
