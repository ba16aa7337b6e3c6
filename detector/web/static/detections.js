// What the chosen model finds, fetched in the order of urgency, and which of it is proposed.

import { PATIENCE, query, request } from "./api.js";
import { nameOf } from "./classes.js";
import { labelsOf } from "./labels.js";
import { currentModel, modelNaming } from "./models.js";
import { onRecovery } from "./news.js";
import { FETCHING, folderIds, onUpdate, presentClass, showsModel, state, update } from "./state.js";

const BATCH = 200;
const SAME_OBJECT = 0.4; // the IoU from which a box answers a proposal
const PROPOSAL_THRESHOLD = 0.25; // rejecting a box takes one key, but a missed one must be drawn

let results = new Map(); // id -> {found, size, error, version}
let setting = null;
let failure = null;
const busy = { current: false, rest: false };

export const settingQuery = () => ({ model: state.model.key, min_size: state.minSize });

function currentResults() {
  const now = JSON.stringify([currentModel()?.key, state.minSize]);
  if (now !== setting) [results, setting, failure] = [new Map(), now, null];
  return results;
}

/** None if the photo has changed since it was searched. */
export function resultOf(id) {
  const result = currentResults().get(id);
  return result?.version === state.images.get(id)?.version ? result : undefined;
}

export const detectionFailure = () => failure;
export const detectionsVersion = () => `${currentResults().size} ${setting}`;

export function thresholdOf(label) {
  const own = currentModel()?.thresholds[label] ?? 0.5;
  return state.thresholds[state.mode] ?? (state.mode === "correct" ? Math.min(own, PROPOSAL_THRESHOLD) : own);
}

/** `source` is the model's own label, and `label` the id of the class, or null if that was removed. */
export function foundIn(id) {
  const found = resultOf(id)?.found.filter((each) => each.score >= thresholdOf(each.label));
  if (!found) return [];
  const { classes, names } = modelNaming();
  return found
    .filter(({ label }) => Object.hasOwn(names, label))
    .map((each) => ({ ...each, source: each.label, label: classes[each.label], name: names[each.label] }));
}

const area = ([left, top, right, bottom]) => Math.max(right - left, 0) * Math.max(bottom - top, 0);

function answers(box, found) {
  const [a, b] = [box.xyxy, found.xyxy];
  const shared = area([Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])]);
  const isIgnored = box.ignored && box.label === found.label && shared > area(b) / 2;
  return isIgnored || shared / (area(a) + area(b) - shared) >= SAME_OBJECT;
}

/** The detections that the user has neither labelled nor rejected. Merged classes propose an object once. */
export function proposalsFor(id) {
  const { boxes, rejected, done } = labelsOf(id);
  if (done) return [];
  const all = foundIn(id).filter(({ label }) => label !== null);
  const isRejected = (found) => rejected.some((box) => presentClass(box.label) === found.label && answers(box, found));
  const repeats = (found, index) => all.some((other, at) => at < index && other.label === found.label && other.source !== found.source && answers(other, found));
  return all
    .filter((found, index) => !repeats(found, index) && !isRejected(found) && !boxes.some((box) => answers(box, found)))
    .map((found) => ({ ...found, name: nameOf(found.label) }));
}

/** 1 if a proposal is a toss-up, near 0 if all are sure; below 0 with no proposal, lowest if not yet seen. */
export function uncertaintyOf(id) {
  if (!resultOf(id)) return -2;
  return Math.max(-1, ...proposalsFor(id).map(({ score }) => 1 - Math.abs(2 * score - 1)));
}

export function retryDetecting() {
  failure = null;
}

async function fetchMissing(lane, ids) {
  if (busy[lane] || failure) return;
  const into = currentResults();
  const missing = ids.filter((id) => state.images.has(id) && !resultOf(id)).slice(0, BATCH);
  if (!missing.length) return;
  const versions = new Map(missing.map((id) => [id, state.images.get(id).version]));
  busy[lane] = true;
  try {
    const answer = await request("POST", `detections?${query(settingQuery())}`, missing, PATIENCE.long);
    for (const [id, result] of Object.entries(answer)) into.set(id, { ...result, version: versions.get(id) });
  } catch (error) {
    if (into === results) failure = error.message;
  }
  busy[lane] = false;
  update();
}

onRecovery(() => {
  retryDetecting();
  update();
});

onUpdate(() => {
  const shows = showsModel();
  if (!currentModel() || !(shows || state.exporting)) return;
  if (shows && state.current && !resultOf(state.current)) return fetchMissing("current", [state.current]);
  const everything = state.exporting ? folderIds() : state.mode === "correct" ? state.listed : [];
  fetchMissing("rest", [...new Set([...state.visible, ...everything])]);
}, FETCHING);
