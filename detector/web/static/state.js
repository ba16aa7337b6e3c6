// What the page shows. Change it through `update`, and every part draws itself again.

export const state = {
  mode: null,
  overview: null, // the server's facts about the folder
  outage: null, // why the server cannot be used just now
  images: new Map(), // id -> {id, name, dropped, version}
  unreadable: {}, // id -> the cause
  listed: [], // the ids in the gallery, in its order
  visible: [], // those of them that are on the screen
  current: null, // the id on the stage
  size: null, // its width and height, once it has loaded
  imageError: null,
  picked: null, // the id of the chosen box
  takesClass: false, // it was chosen on purpose, and not just drawn or moved, so a class key relabels it
  focus: null, // the chosen detection or proposal
  isDragging: false,
  isLoading: true, // the labels and the models have yet to come
  classes: { names: new Map(), retired: new Map() },
  label: null, // the id of the class of the next box
  models: [],
  modelName: null,
  model: null, // what that name meant when the image was opened
  thresholds: { browse: null, correct: null }, // null: the default
  minSize: null,
  exporting: false,
  job: { state: "idle" },
  standing: null, // the held-out images, and the hashes that up-to-date models have
  report: null,
  hasWinner: false,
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
export const folderIds = () => [...state.images.values()].filter((image) => !image.dropped).map(({ id }) => id);
export const isLabelling = () => state.mode === "label" || state.mode === "correct";
export const showsModel = () => state.mode === "browse" || state.mode === "correct";
export const canEdit = () => isLabelling() && !state.isLoading && state.size !== null && !currentImage().dropped;

export function takeClasses({ names, retired }) {
  state.classes = { names: new Map(names), retired: new Map(retired) };
}

/** The class that this one has joined, whether or not that was removed since. */
export function lastClass(id) {
  for (const _ of state.classes.retired) id = state.classes.retired.get(id) ?? id;
  return id;
}

/** The class that has this one's objects now, or null if they were removed. */
export const presentClass = (id) => (state.classes.retired.has(lastClass(id)) ? null : lastClass(id));
