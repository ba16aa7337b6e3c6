// The Compare step, and its report.

import { census } from "./classes.js";
import { $, element, fill } from "./dom.js";
import { isRunning, start } from "./jobs.js";
import { onUpdate, state } from "./state.js";

let shown = null;

$("compare").onclick = () => {
  start("compare", { label: $("compare-class").value || null, features: $("compare-features").value.trim() || null });
};

onUpdate(() => {
  if (state.mode !== "compare") return;
  const usable = [...census().boxes].filter(([, counts]) => counts.done);
  const names = usable.sort((a, b) => b[1].done - a[1].done).map(([name]) => name);
  fill("compare-class", names, () => names.map((value) => element("option", { value }, value)));
  $("compare").disabled = isRunning();
  $("no-report").hidden = state.report !== null;
  $("report").hidden = $("save-report").hidden = state.report === null;
  if (state.report !== null && state.report !== shown) $("report").src = `api/report?made=${state.report}`;
  shown = state.report;
});
