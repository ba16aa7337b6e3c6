// The rows of the side panel's lists.

import { colourOf, nameOf } from "./classes.js";
import { element } from "./dom.js";

export function row({ label, name = nameOf(label) }, isPicked, onclick, ...more) {
  const swatch = element("span", { className: "swatch" });
  swatch.style.setProperty("--colour", colourOf(label));
  return element("li", { className: isPicked ? "picked" : "", onclick }, swatch, element("bdi", { title: name }, name), ...more);
}

export function rowButton(text, title, action, properties = {}) {
  const onclick = (event) => {
    event.stopPropagation();
    action();
  };
  return element("button", { className: "plain", title, ariaLabel: title, onclick, ...properties }, text);
}

export const number = (text) => element("span", { className: "number" }, String(text));
export const orElse = (rows, text) => (rows.length ? rows : [element("li", { className: "quiet" }, text)]);
