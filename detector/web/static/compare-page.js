// The Compare step, and its report.

import { download, query } from "./api.js";
import { census, nameOf } from "./classes.js";
import { $, fillOptions, toast } from "./dom.js";
import { isBusy, start } from "./jobs.js";
import { onRecovery } from "./news.js";
import { onUpdate, state } from "./state.js";
import { trainOptions } from "./train-page.js";

let shown = null;

function trainWinner(event) {
  event.preventDefault();
  if (isBusy()) return toast("Another job is still running. Wait for it, or cancel it.");
  location.hash = "train";
  start("train-winner", trainOptions());
}

$("compare").onclick = () => {
  start("compare", { label: $("compare-class").value || null, features: $("compare-features").value.trim() || null });
};
$("train-winner").onclick = trainWinner;
$("report").onload = () => {
  const link = $("report").contentDocument?.querySelector('a[href="#train"]');
  if (link && state.hasWinner) link.addEventListener("click", trainWinner);
};
$("save-report").onclick = () => download("report", "comparison.html").catch((error) => toast(error.message));
onRecovery(() => $("report").contentDocument?.querySelector("h1") || (shown = null));

onUpdate(() => {
  if (state.mode !== "compare") return;
  const usable = [...census().boxes].filter(([, counts]) => counts.done);
  fillOptions("compare-class", usable.sort((a, b) => b[1].done - a[1].done).map(([id]) => [nameOf(id), nameOf(id)]));
  $("compare").disabled = $("train-winner").disabled = isBusy();
  $("no-report").hidden = state.report !== null;
  $("report").hidden = $("save-report").hidden = state.report === null;
  $("stale-report").hidden = state.report === null || !state.standing?.is_report_stale;
  $("train-winner").hidden = !state.hasWinner;
  const address = state.report && `api/report?${query({ made: state.report, winner: state.hasWinner, folder: state.overview.folder_id })}`;
  if (address && address !== shown) $("report").src = address;
  shown = address;
});
