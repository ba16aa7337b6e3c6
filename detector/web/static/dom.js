// Making and changing elements. Nothing here parses HTML, so users' text stays text.

const MOST_PROBLEMS = 1000;

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function shape(tag, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Skips a text that is there already, which a screen reader would announce again. */
export function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

const filled = new Map();

/** Rebuilds an element's children only if `inputs` have changed, so that no click or focus is lost. */
export function fill(id, inputs, build) {
  const key = JSON.stringify(inputs);
  if (filled.get(id) === key) return;
  filled.set(id, key);
  $(id).replaceChildren(...build());
}

/** Gives a select these pairs of a value and its text. Its choice stays, if that is still among them. */
export function fillOptions(id, options) {
  const chosen = $(id).value;
  fill(id, options, () => options.map(([value, text]) => element("option", { value, selected: value === chosen }, text)));
}

export function tableRows(head, rows) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell instanceof Node ? cell : String(cell))));
  return rows.length ? [row("th", head), ...rows.map((cells) => row("td", cells))] : [];
}

export function showProblems(id, problems, title = "Notes on the files") {
  $(id).hidden = !problems.length;
  fill(id, [problems.length, problems[0], problems.at(-1)], () => [
    element("summary", {}, `${title} (${problems.length.toLocaleString("en")})`),
    element("ul", {}, ...problems.slice(0, MOST_PROBLEMS).map((problem) => element("li", {}, problem))),
  ]);
}

export function counted(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

let toastTimer;

export function toast(message) {
  setText("toast", message);
  $("toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 6000);
}
