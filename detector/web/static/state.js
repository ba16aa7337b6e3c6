// What the page shows. Change it through `update`, and every part draws itself again.

export const state = {
  mode: null,
  overview: null, // the server's facts about the folder
  images: new Map(), // id -> {id, name, dropped}
  listed: [], // the ids in the gallery, in its order
  visible: [], // those of them that are on the screen
  current: null, // the id on the stage
  size: null, // its width and height, once it has loaded
  imageError: null,
  picked: null, // the index of the chosen box
  focus: null, // the chosen detection or proposal
  label: null, // the class of the next box
  models: [],
  modelName: null,
  thresholds: { browse: null, correct: null }, // null: the default
  minSize: null,
  exporting: false,
  job: { state: "idle" },
  report: null,
};

// Listeners run in this order: what is listed, what is drawn, what must be fetched for it.
export const [LAYOUT, DRAWING, FETCHING] = [0, 1, 2];

const listeners = [[], [], []];
let isDue = false;

export const onUpdate = (listener, turn = DRAWING) => listeners[turn].push(listener);

export function update(changes = {}) {
  Object.assign(state, changes);
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    if (state.mode) for (const listener of listeners.flat()) listener();
  });
}

export const currentImage = () => state.images.get(state.current);
export const currentModel = () => state.models.find((model) => model.name === state.modelName && !model.error);
export const isLabelling = () => state.mode === "label" || state.mode === "correct";
export const canEdit = () => isLabelling() && state.size !== null && !currentImage().dropped;

/** Small preferences, kept for each folder. A browser may refuse to store them. */
export function remember(key, value) {
  try {
    localStorage.setItem(`${key} ${state.overview.folder}`, JSON.stringify(value));
  } catch {}
}

export function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(`${key} ${state.overview.folder}`));
  } catch {
    return null;
  }
}
