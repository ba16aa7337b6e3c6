// Joining two sets of edits that were made to the same labels. Boxes are matched by their ids.

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const fieldsOf = (box) => box && [box.label, box.xyxy, box.ignored, box.difficult];

/**
 * The labels with both sides' changes to `base`, and the number of boxes that the two changed in different ways.
 * For those, `winner` says whose change counts: "mine" or "theirs".
 */
export function merge(base, mine, theirs, winner) {
  const clashes = new Set();

  function choose(id, [old, own, other], value = (each) => each) {
    if (same(value(own), value(old))) return other;
    if (same(value(other), value(old)) || same(value(other), value(own))) return own;
    clashes.add(id);
    return winner === "mine" ? own : other;
  }

  function mergeBox(id, versions) {
    if (!versions.every(Boolean)) return choose(id, versions, fieldsOf);
    const field = (name) => choose(id, versions.map((box) => box[name]));
    return { id, label: field("label"), xyxy: field("xyxy"), ignored: field("ignored"), difficult: field("difficult") };
  }

  function mergeBoxes(part) {
    const sides = [base, mine, theirs].map((labels) => new Map(labels[part].map((box) => [box.id, box])));
    const ids = new Set([...sides[1].keys(), ...sides[2].keys()]);
    return [...ids].map((id) => mergeBox(id, sides.map((boxes) => boxes.get(id)))).filter(Boolean);
  }

  const done = choose(null, [base.done, mine.done, theirs.done]);
  return { labels: { boxes: mergeBoxes("boxes"), done, rejected: mergeBoxes("rejected") }, clashes: clashes.size };
}
