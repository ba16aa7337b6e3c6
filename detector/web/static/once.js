// A double click or a double Enter acts once. The second would land on whatever the first put in its place.

const DOUBLE_MILLISECONDS = 500;
const DOUBLE_PIXELS = 4;

let lastEnter = -Infinity;
let lastPress = { timeStamp: -Infinity };
let isSecondPress = false;

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** A click's own count follows the user's settings, but not every source of clicks keeps one. */
function onPress({ timeStamp, x, y }) {
  const isNear = Math.hypot(x - lastPress.x, y - lastPress.y) <= DOUBLE_PIXELS;
  isSecondPress = isNear && timeStamp - lastPress.timeStamp < DOUBLE_MILLISECONDS;
  lastPress = { timeStamp, x, y };
}

function onClick(event) {
  const isSecond = event.detail > 1 || (event.detail === 1 && isSecondPress);
  if (isSecond && event.target.closest("button:not([data-repeats]), a, .check, .list li")) {
    swallow(event);
    document.activeElement.blur(); // or a later Enter would press it
  }
}

function onKey(event) {
  const isEnter = event.key === "Enter" && !event.isComposing;
  if (isEnter && (event.repeat || event.timeStamp - lastEnter < DOUBLE_MILLISECONDS)) swallow(event);
  else lastEnter = isEnter ? event.timeStamp : -Infinity;
}

addEventListener("pointerdown", onPress, { capture: true });
addEventListener("click", onClick, { capture: true });
addEventListener("keydown", onKey, { capture: true });
for (const other of ["pointerdown", "input"]) addEventListener(other, () => (lastEnter = -Infinity), { capture: true });
