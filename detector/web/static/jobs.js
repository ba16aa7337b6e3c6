// Starting, showing and cancelling the server's jobs.

import { request } from "./api.js";
import { $, element, fill, setText, toast } from "./dom.js";
import { whenSaved } from "./labels.js";
import { chooseModelNext, keptModels, ownModel } from "./models.js";
import { catchUp } from "./news.js";
import { LAYOUT, onUpdate, state, update } from "./state.js";

const ACTIVITY = { train: "Training", score: "Scoring", compare: "Comparing" };
const PAGES = { train: "train", score: "train", compare: "compare" };

let isStarting = false;
let seen = null;

export const isRunning = () => state.job.state === "running";
export const isBusy = () => isStarting || isRunning();

export async function start(path, options) {
  if (isBusy()) return;
  isStarting = true;
  update();
  try {
    await whenSaved();
    await request("POST", path, options);
    await catchUp().catch(() => {}); // it has started, and the next poll will show it
  } catch (error) {
    toast(error.message);
  }
  isStarting = false;
  update();
}

function announce(job) {
  if (job.state === "idle") return toast("The server was stopped, and its job with it.");
  const hasTrained = job.state === "finished" && job.kind === "train" && ownModel();
  const { number, held_back: doubt } = (hasTrained && keptModels()[0]) || {};
  if (doubt) return state.mode === "train" || toast(`Model ${number} was not put to use: ${doubt}. Train shows its figures.`);
  if (hasTrained && (!job.background || keptModels().length === 1)) chooseModelNext(ownModel().name);
  if (state.mode === PAGES[job.kind] || (hasTrained && job.background)) return;
  toast(job.error ?? `${ACTIVITY[job.kind]} has ${job.state === "finished" ? "finished" : "stopped"}.`);
}

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
const percent = (share) => `${Math.min(Math.floor(100 * share), 99)}%`;

function describe({ state: outcome, phase, share, left, seconds, error }) {
  if (outcome === "failed") return [element("p", { className: "failed" }, error)];
  if (outcome === "cancelled") return [element("p", { className: "quiet" }, "Cancelled.")];
  if (outcome === "finished") return [element("p", { className: "quiet" }, `Finished in ${clock(seconds)}.`)];
  const parts = [percent(share), left ? `about ${clock(Math.ceil(left))} left` : `${clock(seconds)} so far`, phase ?? "starting"];
  return [element("progress", phase ? { value: share } : {}), element("p", { className: "quiet" }, parts.join(" · "))];
}

for (const page of ["train", "compare"]) {
  $(`cancel-${page}`).onclick = () => request("DELETE", "job").then(catchUp).catch((error) => toast(error.message));
}

onUpdate(() => {
  const { job } = state;
  const hasEnded = seen && !isRunning() && (seen.state === "running" || (job.id && job.id !== seen.id));
  seen = job;
  if (hasEnded) announce(job);
}, LAYOUT);

onUpdate(() => {
  const { job } = state;
  for (const page of ["train", "compare"]) {
    const isOwn = PAGES[job.kind] === page;
    $(`cancel-${page}`).hidden = !(isRunning() && isOwn);
    fill(`${page}-progress`, { ...job, seconds: Math.floor(job.seconds) }, () => (isOwn ? describe(job) : []));
  }
  $("job-chip").hidden = !isRunning();
  if (!isRunning()) return;
  $("job-chip").href = `#${PAGES[job.kind]}`;
  setText("job-chip", `${ACTIVITY[job.kind]} · ${percent(job.share)}`);
});
