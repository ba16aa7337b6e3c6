// Photos coming in, and results going out.

import { query, request } from "./api.js";
import { detectionFailure, resultOf, retryDetecting, settingQuery } from "./detections.js";
import { $, element, setText, toast } from "./dom.js";
import { enter, show } from "./navigation.js";
import { currentImage, currentModel, onUpdate, state, update } from "./state.js";

function addImage(image) {
  state.images = new Map([[image.id, image], ...state.images]);
  $("search").value = "";
  $("filter").value = "all";
  show(image.id);
}

async function tryPhotos(files) {
  const limit = state.overview.largest_upload;
  for (const file of files) {
    try {
      if (file.size > limit) throw new Error(`${file.name} has over ${limit >> 20} MB. Copy it into the folder instead.`);
      const image = await request("POST", `images?${query({ name: file.name })}`, file);
      location.hash = "browse";
      enter("browse");
      addImage(image);
    } catch (error) {
      toast(error.message);
    }
  }
}

async function keepPhoto() {
  const id = state.current;
  const image = await request("POST", `images/${id}/keep`);
  state.images.delete(id);
  addImage(image);
  toast(`${image.name} is now in the folder, and can be labelled.`);
}

function download() {
  const settings = query({ ...settingQuery(), threshold: state.thresholds.browse });
  element("a", { href: `api/export/${$("export-format").value}?${settings}`, download: "" }).click();
}

addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  tryPhotos([...event.dataTransfer.files]);
});
addEventListener("paste", (event) => tryPhotos([...event.clipboardData.files]));
$("open-photo").onclick = () => $("photo-file").click();
$("photo-file").onchange = () => {
  tryPhotos([...$("photo-file").files]);
  $("photo-file").value = "";
};
$("keep").onclick = () => keepPhoto().catch((error) => toast(error.message));
$("export").onclick = () => {
  retryDetecting();
  update({ exporting: !state.exporting });
};

// The page has every image searched first, so that a long export shows progress and can be stopped.
onUpdate(() => {
  const seen = state.exporting ? [...state.images.keys()].filter(resultOf).length : 0;
  if (state.exporting && seen === state.images.size) download();
  if (seen === state.images.size || detectionFailure() || !currentModel()) state.exporting = false;
  setText("export", state.exporting ? `Stop (${Math.floor((100 * seen) / state.images.size)}%)` : "Export all");
  $("export").disabled = !currentModel() || !state.images.size;
  $("keep").hidden = !currentImage()?.dropped;
});
