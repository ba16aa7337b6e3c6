// A double click or a double Enter acts once. The second would land on whatever the first put in its place.

const DOUBLE_MILLISECONDS = 500;

let lastEnter = -Infinity;

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

function onClick(event) {
  if (event.detail > 1 && event.target.closest("button:not([data-repeats]), a, .check, .list li")) {
    swallow(event);
    document.activeElement.blur(); // or a later Enter would press it
  }
}

function onKey(event) {
  const isEnter = event.key === "Enter" && !event.isComposing;
  if (isEnter && (event.repeat || event.timeStamp - lastEnter < DOUBLE_MILLISECONDS)) swallow(event);
  else lastEnter = isEnter ? event.timeStamp : -Infinity;
}

addEventListener("click", onClick, { capture: true });
addEventListener("keydown", onKey, { capture: true });
for (const other of ["pointerdown", "input"]) addEventListener(other, () => (lastEnter = -Infinity), { capture: true });
