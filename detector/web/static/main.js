// Starts the page. Each imported part draws itself from the state; see state.js.

import { request } from "./api.js";
import "./compare-page.js";
import { $, setText, showProblems } from "./dom.js";
import "./gallery.js";
import { follow } from "./jobs.js";
import "./keys.js";
import "./label-panel.js";
import { loadEntries } from "./labels.js";
import { enter, show } from "./navigation.js";
import "./stage.js";
import { LAYOUT, onUpdate, recall, state } from "./state.js";
import "./train-page.js";
import "./transfer.js";

const links = [...document.querySelectorAll("nav a")];

function followAddress() {
  const mode = (links.find((link) => link.hash === location.hash) ?? links[0]).hash.slice(1);
  if (mode !== state.mode) enter(mode);
}

function showMode() {
  for (const part of document.querySelectorAll("[data-modes]")) part.hidden = !part.dataset.modes.includes(state.mode);
  for (const link of links) link.ariaCurrent = link.hash === `#${state.mode}` ? "page" : null;
  showProblems("problems", state.overview.problems);
}

async function start() {
  const overview = await request("GET", "overview");
  const name = overview.folder.split(/[\\/]/).at(-1) || overview.folder;
  setText("folder", name);
  $("folder").title = overview.folder;
  document.title = `${name} · workbench`;
  state.overview = overview;
  state.images = new Map(overview.images.map((image) => [image.id, image]));
  state.modelName = (overview.models.find((model) => !model.error) ?? overview.models[0]).name;
  loadEntries(overview.entries);
  follow(overview);
  if (state.images.has(recall("image"))) show(recall("image"));
  followAddress();
  addEventListener("hashchange", followAddress);
}

onUpdate(showMode, LAYOUT);
start().catch((error) => {
  setText("unsaved-text", error.message);
  $("unsaved").hidden = false;
  $("discard").hidden = true;
});
