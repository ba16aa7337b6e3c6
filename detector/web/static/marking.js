// Notices with a button that changes many images at once.

import { counted, element, fill, toast } from "./dom.js";
import { edit, entryOf, labelledIds, labelsOf, labelsVersion, whenSaved } from "./labels.js";
import { catchUp } from "./news.js";
import { currentImage, state } from "./state.js";

/**
 * Fills the notice `place`, unless no image passes `applies`. Its button makes the `change` to the images that it
 * counted, except those that have changed elsewhere since the user saw them.
 */
function offer(place, applies, sentence, buttonText, change, among = labelledIds) {
  async function onclick({ target }) {
    const ids = among().filter(applies);
    target.disabled = true;
    try {
      await whenSaved();
      const seen = new Map(ids.map((id) => [id, entryOf(id).revision]));
      await catchUp();
      const unchanged = ids.filter((id) => applies(id) && entryOf(id).revision === seen.get(id));
      if (unchanged.length) edit(unchanged.map((id) => [id, change(id)]));
      if (unchanged.length < ids.length) toast(`Left out ${counted(ids.length - unchanged.length, "image")} that changed elsewhere.`);
    } catch (error) {
      toast(error.message);
    }
    target.disabled = false;
  }

  const count = among().filter(applies).length;
  const text = count ? sentence(count) : "";
  fill(place, text, () => (text ? [element("p", {}, text), element("button", { onclick }, buttonText(count))] : []));
}

export function offerToFinish(place) {
  offer(
    place,
    (id) => !labelsOf(id).done && labelsOf(id).boxes.length,
    (count) =>
      `${counted(count, "image has", "images have")} boxes but no mark as done. ` +
      "Training learns from those boxes, but takes nothing else there as background.",
    (count) => (count > 1 ? "Mark them all as done" : "Mark it as done"),
    () => ({ done: true }),
  );
}

let reopenedFor = null;

/** Counted once for each change to the labels, since a drag draws the page many times. */
export function offerToReopen(place) {
  if (reopenedFor === labelsVersion()) return;
  reopenedFor = labelsVersion();
  const formats = state.overview.formats.join(" and ") || "their own";
  offer(
    place,
    (id) => entryOf(id).inherited && labelsOf(id).done,
    (count) => `${counted(count, "image")} came with ${formats} labels, as done. Do some objects there lack a box?`,
    () => "Mark as not done",
    () => ({ done: false }),
  );
}

/** For the photos that changed on the disk after they were labelled: all of them, or only the open one. */
export function offerOldLabels(place, onlyOpen) {
  const subject = (count) => (onlyOpen ? `${currentImage().name} has` : counted(count, "photo has", "photos have"));
  offer(
    place,
    (id) => entryOf(id).set_aside,
    (count) => `${subject(count)} changed on the disk since being labelled. The old labels are set aside, and are not trained on.`,
    (count) => (count > 1 ? "Use the old labels on all" : "Use the old labels"),
    (id) => ({ boxes: entryOf(id).set_aside.boxes, done: entryOf(id).set_aside.done }),
    onlyOpen ? () => [state.current] : labelledIds,
  );
}
