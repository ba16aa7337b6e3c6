// The question for when two edits cannot both be kept. No stray key can answer it.

import { $, setText } from "./dom.js";

/** Resolves to "mine" or "theirs". */
export async function askWhose(text) {
  const dialog = $("conflict");
  setText("conflict-text", text);
  dialog.returnValue = "";
  while (!dialog.returnValue) {
    dialog.showModal();
    $("conflict-title").focus();
    await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  }
  return dialog.returnValue;
}

$("conflict").oncancel = (event) => event.preventDefault();
$("take-theirs").onclick = () => $("conflict").close("theirs");
$("keep-mine").onclick = () => $("conflict").close("mine");
