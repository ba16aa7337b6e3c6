// The model in use beside the one before it, and the list of all that were trained.

import { adviceFor } from "./advice.js";
import { download, request } from "./api.js";
import { nameOf } from "./classes.js";
import { $, counted, element, fill, setText, showProblems, tableRows, toast } from "./dom.js";
import { isBusy, start } from "./jobs.js";
import { chooseModel, keptModels, modelInUse, ownModel } from "./models.js";
import { catchUp } from "./news.js";
import { learningCurve } from "./plot.js";
import { hasMoreToLearn, isScoredNow } from "./standing.js";
import { onUpdate, state } from "./state.js";

const FEW_OBJECTS = 30;

const figure = (value) => value?.toFixed(2) ?? "–";
const when = (date) => new Date(date).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
const isMeasurable = () => state.standing?.scorable;

function optionsText({ options }) {
  if (!options) return "trained elsewhere";
  const { mirror, rotate, labels, map, features, classifier, kernel } = options;
  const parts = [labels && `only ${labels.join(", ")}`, map, features, classifier, kernel, !mirror && "no mirroring", rotate !== null && `turns ${rotate}°`];
  return parts.filter(Boolean).join(", ") || "default";
}

/** The latest, the one that it replaced, or any other, provided that both have figures from today's held-out images. */
function modelToCompare(model) {
  const peers = keptModels().filter((other) => other !== model && isScoredNow(model) && other.scores?.basis === model.scores.basis);
  return peers.find((other) => other.number > model.number) ?? peers.find((other) => other.number === model.previous) ?? peers[0];
}

/** Its classes that no held-out image shows. */
const unmeasured = ({ classes = {}, scores }) => [...new Set(Object.values(classes))].filter((id) => id && !Object.hasOwn(scores.classes, id));

function verdict(model, other) {
  const { scores } = model;
  if (!scores) return "";
  const [covered, left] = [Object.keys(scores.classes), unmeasured(model)].map((ids) => ids.map(nameOf).join(", "));
  const images = counted(scores.images, "held-out image") + (left && `, for ${covered} only. None of them shows ${left}`);
  const ap = figure(scores.ap);
  if (!other) return `AP ${ap} on ${images}.`;
  const lead = Number(ap) - Number(figure(other.scores.ap));
  const word = lead > 0 ? "Better than" : lead < 0 ? "Worse than" : "As good as";
  return `${word} model ${other.number}: AP ${ap} against ${figure(other.scores.ap)}, on the same ${images}.`;
}

function drawHeldBack(inUse) {
  const [latest] = keptModels();
  const text = latest?.held_back && latest.key !== inUse.key && `Model ${latest.number} was not put to use: ${latest.held_back}.`;
  fill("held-back", text, () => (text ? [element("p", {}, text), element("button", { onclick: () => use(latest.number) }, "Use it anyway")] : []));
}

function cautions(model, other) {
  const objects = Object.values(model.scores?.classes ?? {}).reduce((sum, each) => sum + each.objects, 0);
  const outsider = [model, other].find((each) => each?.scores && !each.options);
  return [
    !model.scores && (isMeasurable() ? "It has not been scored on the held-out images yet." : "No done image with an object is held out yet, so it has no figures. Every fifth image of a class is held out."),
    model.scores && !isScoredNow(model) && "These figures are out of date: the held-out images or their labels have changed.",
    model.scores?.is_one_scene && "Most of the images are near-duplicates, like frames of one clip, so the figures flatter. Add other scenes.",
    hasMoreToLearn(model) && "The labels have changed since it was trained.",
    model.scores && objects < FEW_OBJECTS && `The figures rest on ${counted(objects, "object")}, so a small difference may be chance.`,
    outsider && `Model ${outsider.number} was trained elsewhere, and may have learned from the held-out images.`,
  ].filter(Boolean);
}

function drawModelInUse() {
  const [own, model] = [ownModel(), modelInUse() ?? {}];
  const other = modelToCompare(model);
  setText("model-title", model.number ? `Model ${model.number} is in use` : "Your model");
  setText("model-damage", own?.error ?? "");
  $("no-model").hidden = Boolean(own);
  $("trained").hidden = !own || Boolean(own.error);
  setText("verdict", verdict(model, other));
  const rows = Object.entries(model.scores?.classes ?? {}).map(([id, { objects, ap, precision, recall }]) => [
    nameOf(id),
    objects,
    ...[...(other ? [other.scores.classes[id]?.ap] : []), ap, precision, recall].map(figure),
  ]);
  const head = ["Class", "Objects", ...(other ? [`Model ${other.number}'s AP`] : []), "AP", "Precision", "Recall"];
  fill("figures", [head, rows], () => tableRows(head, rows));
  $("figures").classList.toggle("stale", !isScoredNow(model));
  $("figures-note").hidden = !rows.length;
  const notes = cautions(model, other);
  fill("cautions", notes, () => notes.map((sentence) => element("p", {}, sentence)));
  fill("advice", [model.key, rows], () => adviceFor(model));
  drawHeldBack(model);
  showProblems("train-problems", model.problems ?? []);
  const isDue = !model.number || keptModels().some((each) => !each.error && !isScoredNow(each));
  $("score").hidden = !isDue || !isMeasurable();
  $("score").disabled = isBusy();
}

async function use(number) {
  try {
    await request("POST", `models/${number}/use`);
    await catchUp();
    chooseModel(ownModel().name);
  } catch (error) {
    toast(error.message);
  }
}

function historyRow(model) {
  const button = element("button", { onclick: () => use(model.number), ariaLabel: `Use model ${model.number}` }, "Use");
  const ap = figure(model.scores?.ap);
  return [
    model.number,
    when(model.date),
    model.images ?? "–",
    model.error ? element("span", { className: "failed" }, model.error) : optionsText(model),
    model.scores && !isScoredNow(model) ? element("span", { className: "stale" }, `${ap} (out of date)`) : ap,
    model === modelInUse() ? "in use" : model.error ? "" : model.key === modelInUse()?.key ? "the same" : button,
  ];
}

function drawHistory() {
  const [models, inUse] = [keptModels(), modelInUse()];
  const inputs = [models, inUse?.number, state.standing?.scoring];
  $("history-card").hidden = !models.length;
  fill("history", inputs, () => tableRows(["Model", "Trained", "Done images", "Options", "AP", ""], models.map(historyRow)));
  const points = models
    .filter((model) => model.scores && model.images !== null)
    .map((model) => ({ number: model.number, images: model.images, ap: model.scores.ap, isStale: !isScoredNow(model), isInUse: model === inUse }));
  fill("curve", inputs, () => (points.length ? learningCurve(points.reverse()) : []));
}

$("go-correct").onclick = () => chooseModel(ownModel().name);
$("score").onclick = () => start("score");
$("download").onclick = () => download("model", `${$("folder").textContent}.safetensors`).catch((error) => toast(error.message));

onUpdate(() => {
  if (state.mode !== "train") return;
  drawModelInUse();
  drawHistory();
});
