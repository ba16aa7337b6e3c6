// A control that is removed, hidden or disabled while it has the focus hands it on, so that keys go on working.

import { $ } from "./dom.js";
import { FETCHING, onUpdate } from "./state.js";

let focused = null;

addEventListener("focusin", ({ target }) => (focused = target));

onUpdate(() => {
  if (!focused || (focused.checkVisibility() && !focused.disabled)) return;
  const isLeft = [focused, document.body].includes(document.activeElement);
  focused = null;
  if (isLeft) ($("bench").hidden ? document.querySelector("main:not([hidden])") : $("stage")).focus({ preventScroll: true });
}, FETCHING);
