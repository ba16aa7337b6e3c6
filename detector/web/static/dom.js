// Making and changing elements. Nothing here parses HTML, so users' text stays text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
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

export function tableRows(head, rows) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, String(cell))));
  return rows.length ? [row("th", head), ...rows.map((cells) => row("td", cells))] : [];
}

export function showProblems(id, problems) {
  const MOST = 200;
  $(id).hidden ||= !problems.length;
  fill(id, [problems.length, problems[0]], () => [
    element("summary", {}, `${counted(problems.length, "note")} on the files`),
    element("ul", {}, ...problems.slice(0, MOST).map((problem) => element("li", {}, problem))),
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
