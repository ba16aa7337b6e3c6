// Starts the page. Each imported part draws itself from the state; see state.js.

import { PATIENCE, pause, request } from "./api.js";
import "./compare-page.js";
import { $, setText, showProblems } from "./dom.js";
import { firstThumbnails } from "./gallery.js";
import "./focus.js";
import "./history-panel.js";
import "./keys.js";
import "./label-panel.js";
import "./model-panel.js";
import { adoptModel } from "./models.js";
import { enter, show } from "./navigation.js";
import { keepUp, takeNews } from "./news.js";
import "./once.js";
import { recall } from "./preferences.js";
import "./stage.js";
import { LAYOUT, onUpdate, state, update } from "./state.js";
import "./train-page.js";
import "./transfer.js";

const RETRY_MILLISECONDS = 2000;

const links = [...document.querySelectorAll("nav a")];

function followAddress() {
  const mode = (links.find((link) => link.hash === location.hash) ?? links[0]).hash.slice(1);
  if (mode !== state.mode) enter(mode);
}

function showMode() {
  for (const part of document.querySelectorAll("[data-modes]")) part.hidden = !part.dataset.modes.includes(state.mode);
  document.body.classList.toggle("loading", state.isLoading);
  for (const link of links) link.ariaCurrent = link.hash === `#${state.mode}` ? "page" : null;
  const unreadable = Object.entries(state.unreadable).filter(([id]) => state.images.has(id));
  showProblems("unreadable", unreadable.map(([id, cause]) => `${state.images.get(id).name}: ${cause}.`), "Unreadable images");
  showProblems("problems", state.overview.problems);
}

async function insist(path) {
  for (;;) {
    try {
      return await request("GET", path, undefined, PATIENCE.long);
    } catch (error) {
      setText("alarm-text", error.message);
      $("alarm").hidden = false;
      update({ outage: error.message });
      await pause(RETRY_MILLISECONDS);
    }
  }
}

async function loadDetails() {
  const { formats, problems, ...news } = await insist("details");
  Object.assign(state.overview, { formats, problems });
  takeNews(news);
  adoptModel();
  update({ isLoading: false, outage: null });
}

async function start() {
  const overview = await insist("overview");
  const name = overview.folder.split(/[\\/]/).at(-1) || overview.folder;
  setText("folder", name);
  $("folder").title = overview.folder;
  document.title = `${name} · workbench`;
  state.overview = { ...overview, formats: [], problems: [] };
  state.images = new Map(overview.images.map((image) => [image.id, image]));
  const { current, ...kept } = recall();
  Object.assign(state, kept);
  $("min-size").value = state.minSize ?? "";
  if (overview.has_labels_ready) await loadDetails();
  if (state.images.has(current)) show(current);
  followAddress();
  addEventListener("hashchange", followAddress);
  if (state.isLoading) {
    await firstThumbnails(); // reading the labels would hold them up
    await loadDetails();
    if (state.mode === "correct") enter("correct");
  }
  keepUp();
}

onUpdate(showMode, LAYOUT);
start();
