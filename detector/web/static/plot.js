// AP against the number of labelled images, with a point for each model.

import { counted, element, shape } from "./dom.js";

const [WIDTH, HEIGHT] = [480, 220];
const PLOT = { left: 44, right: WIDTH - 16, top: 20, bottom: HEIGHT - 40 };
const MOST_NAMED = 12;

/** From 0 to at least `largest`, in round steps. */
function ticks(largest) {
  const power = 10 ** Math.max(Math.floor(Math.log10(largest / 6)), 0);
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((each) => each * 6 >= largest);
  return Array.from({ length: Math.ceil(largest / step) + 1 }, (_, index) => index * step);
}

/** `points` have `number`, `images`, `ap`, `isStale` and `isInUse`. The line joins those that can be compared. */
export function learningCurve(points) {
  const across = ticks(Math.max(1, ...points.map(({ images }) => images)));
  const x = (images) => PLOT.left + ((PLOT.right - PLOT.left) * images) / across.at(-1);
  const y = (ap) => PLOT.bottom - (PLOT.bottom - PLOT.top) * ap;
  const text = (words, left, top, anchor = "middle") => shape("text", { x: left, y: top, "text-anchor": anchor }, String(words));
  const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((ap) => [
    shape("line", { x1: PLOT.left, x2: PLOT.right, y1: y(ap), y2: y(ap) }),
    text(ap.toFixed(2), PLOT.left - 8, y(ap) + 4, "end"),
  ]);
  const line = points.filter(({ isStale }) => !isStale).sort((a, b) => a.images - b.images);
  const dots = points.flatMap(({ number, images, ap, isStale, isInUse }) => [
    shape(
      "circle",
      { cx: x(images), cy: y(ap), r: isInUse ? 6 : 4, class: isStale ? "stale" : "" },
      shape("title", {}, `Model ${number}: AP ${ap.toFixed(2)} with ${counted(images, "image")}`),
    ),
    ...(isInUse || points.length <= MOST_NAMED ? [text(number, x(images), y(ap) - 9)] : []),
  ]);
  const plot = shape(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "AP against the number of done images" },
    ...grid,
    ...across.map((images) => text(images, x(images), PLOT.bottom + 16)),
    text("Done images", (PLOT.left + PLOT.right) / 2, HEIGHT - 6),
    text("AP", PLOT.left - 8, 9, "end"),
    shape("polyline", { points: line.map(({ images, ap }) => `${x(images)},${y(ap)}`).join(" ") }),
    ...dots,
  );
  const hollow = line.length < points.length && "A hollow point was scored on other held-out images or labels.";
  return [plot, element("p", { className: "quiet" }, hollow)];
}
