// Requests to the server. A failure is thrown as an Error with a sentence for the user.

import { element } from "./dom.js";
import { state } from "./state.js";

export const PATIENCE = { usual: 15_000, long: 600_000 }; // milliseconds

/** `wasLost` says that a request got no answer, so that what waited for it can be tried again. */
export const connection = { wasLost: false };

async function exchange(method, path, body, patience, read) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const headers = { "X-Folder": state.overview?.folder_id ?? "", ...(isJson && { "Content-Type": "application/json" }) };
  const signal = AbortSignal.timeout(patience);
  let response;
  try {
    response = await fetch(`api/${path}`, { method, body: isJson ? JSON.stringify(body) : body, headers, signal });
    if (response.ok) return await read(response);
  } catch {
    connection.wasLost = true;
    throw Object.assign(new Error("The server does not answer. Is detector app still running?"), { isLost: true });
  }
  const content = await response.json().catch(() => null);
  const message = content?.error ?? `The server failed (${response.status}). The terminal has the details.`;
  throw Object.assign(new Error(message), { current: content?.current });
}

export const request = (method, path, body, patience = PATIENCE.usual) =>
  exchange(method, path, body, patience, (response) => response.json());

/** Unlike a plain link, this reports a failure. */
export async function download(path, name) {
  const href = URL.createObjectURL(await exchange("GET", path, undefined, PATIENCE.long, (response) => response.blob()));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), PATIENCE.long);
}

/** A function that runs each task after those that it was given before. */
export function queue() {
  let last = Promise.resolve();
  return (task) => (last = last.then(task, task));
}

export function query(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value !== null));
}

export const picturePath = (id) => `images/${id}/picture?version=${state.images.get(id).version}`;
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
