// Photos coming in to be tried, and results going out.

import { PATIENCE, download, query, request } from "./api.js";
import { detectionFailure, resultOf, retryDetecting, settingQuery } from "./detections.js";
import { $, counted, element, fill, setText, toast } from "./dom.js";
import { currentModel } from "./models.js";
import { clearFilters, enter, relist, show } from "./navigation.js";
import { currentImage, folderIds, onUpdate, state, update } from "./state.js";

let refusals = []; // why each of the latest files could not be tried

const triedIds = () => [...state.images.values()].filter((image) => image.dropped).map(({ id }) => id);
const reporting = (action) => () => action().catch((error) => toast(error.message));

function addImage(image) {
  state.images = new Map([[image.id, image], ...state.images]);
  clearFilters();
  update();
  return image.id;
}

async function upload(file) {
  const limit = state.overview.largest_upload;
  if (file.size > limit) throw new Error(`${file.name} has over ${limit >> 20} MB. Copy it into the folder instead.`);
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    throw new Error(`The browser cannot read ${file.name}. If it is a folder, drop the photos in it.`);
  }
  return request("POST", `images?${query({ name: file.name })}`, file, PATIENCE.long);
}

async function tryPhotos(files, folderNames = []) {
  if (!files.length && !folderNames.length) return;
  refusals = folderNames.map((name) => `${name} is a folder. Drop the photos in it, or start detector app on it.`);
  location.hash = "browse";
  enter("browse");
  let last = null;
  for (const file of files) {
    try {
      last = addImage(await upload(file));
    } catch (error) {
      refusals.push(error.isLost ? `${file.name}: ${error.message}` : error.message);
      update();
    }
  }
  if (state.images.has(last) && state.mode === "browse") show(last);
}

async function keepPhoto() {
  const id = state.current;
  const image = await request("POST", `images/${id}/keep`);
  state.images.delete(id);
  show(addImage(image));
  toast(`${image.name} is now in the folder, and can be labelled.`);
}

async function removeTried(ids) {
  await request("DELETE", "tried", ids);
  for (const id of ids) state.images.delete(id);
  state.listed = state.listed.filter((id) => state.images.has(id));
  show(state.images.has(state.current) ? state.current : (state.listed[0] ?? null));
}

function exportAll() {
  const [kind, settings] = [$("export-format").value, query({ ...settingQuery(), threshold: state.thresholds.browse })];
  download(`export/${kind}?${settings}`, `detections.${kind}`).catch((error) => toast(`Nothing was exported. ${error.message}`));
}

addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  if (!items.length) return;
  event.preventDefault();
  const folders = items.filter((item) => item.webkitGetAsEntry()?.isDirectory);
  const files = items.filter((item) => !folders.includes(item)).map((item) => item.getAsFile());
  tryPhotos(files, folders.map((item) => item.webkitGetAsEntry().name));
});
addEventListener("paste", (event) => tryPhotos([...event.clipboardData.files]));
$("open-photo").onclick = () => $("photo-file").click();
$("photo-file").onchange = () => {
  tryPhotos([...$("photo-file").files]);
  $("photo-file").value = "";
};
$("keep").onclick = reporting(keepPhoto);
$("remove-tried").onclick = reporting(() => removeTried([state.current]));
$("remove-all-tried").onclick = reporting(() => removeTried(triedIds()));
$("export").onclick = async () => {
  if (state.exporting) return update({ exporting: false });
  retryDetecting();
  await relist().then(() => update({ exporting: true }), (error) => toast(`Nothing was exported. ${error.message}`));
};

function dismiss() {
  refusals = [];
  update();
}

function drawTried() {
  fill("refusals", refusals, () =>
    refusals.length
      ? [
          element("p", {}, `${counted(refusals.length, "file")} could not be tried:`),
          element("ul", {}, ...refusals.map((refusal) => element("li", {}, refusal))),
          element("button", { onclick: dismiss }, "Dismiss"),
        ]
      : [],
  );
  const count = triedIds().length;
  $("tried").hidden = !currentImage()?.dropped;
  $("remove-all-tried").hidden = count < 2;
  setText("remove-all-tried", `Remove all ${count}`);
}

// The page has every image searched first, so that a long export shows progress and can be stopped.
onUpdate(() => {
  if (state.mode !== "browse" && !state.exporting) return;
  const ids = folderIds();
  const seen = state.exporting ? ids.filter(resultOf).length : 0;
  if (state.exporting && detectionFailure()) toast(`Nothing was exported. ${detectionFailure()}`);
  else if (state.exporting && seen === ids.length) exportAll();
  if (seen === ids.length || detectionFailure() || !currentModel()) state.exporting = false;
  setText("export", state.exporting ? `Stop (${Math.floor((100 * seen) / ids.length)}%)` : "Export all");
  $("export").disabled = !currentModel() || !ids.length;
  drawTried();
});
