// What to try next, from the figures that the page shows. The trainer's own words are for a terminal.

import { nameOf } from "./classes.js";
import { $, element } from "./dom.js";
import { trainOptions } from "./train-page.js";
import { start } from "./jobs.js";

const WEAK_AP = 0.8;

function tryOption(control, value) {
  $(control).value = value;
  $(control).dispatchEvent(new Event("input"));
  start("train", trainOptions());
}

/** Paragraphs, some with a button. */
export function adviceFor({ advice = [], options, scores }) {
  const weak = Object.entries(scores?.classes ?? {}).filter(([, { ap }]) => ap < WEAK_AP).map(([id]) => nameOf(id));
  const suggested = (flag) => advice.join(" ").match(new RegExp(`--${flag} ([\\w:=+-]+)`))?.[1];
  const [turns, features] = [suggested("rotate"), suggested("features")];
  const offer = (text, button, ...option) => [`${text} `, element("button", { onclick: () => tryOption(...option) }, button)];
  const parts = [
    weak.length && [`AP is weak for ${weak.join(", ")}. Correcting its proposals adds the examples that it lacks.`],
    advice.join(" ").includes("--backgrounds") && ["Mark some images with no object as done, to cut false alarms."],
    turns && options?.rotate !== Number(turns) && offer("Do your objects have no upright?", `Train with turns of ${turns}°`, "rotate", turns),
    features && weak.length && options?.features !== features && offer("Do they bend or vary in outline?", `Train with ${features} features`, "train-features", features),
  ];
  return parts.filter(Boolean).map((children) => element("p", {}, ...children));
}
