// Requests to the server. A failure is thrown as an Error with a sentence for the user.

export async function request(method, path, body) {
  const isJson = body !== undefined && !(body instanceof Blob);
  let response;
  try {
    response = await fetch(`api/${path}`, {
      method,
      body: isJson ? JSON.stringify(body) : body,
      headers: isJson ? { "Content-Type": "application/json" } : {},
    });
  } catch {
    throw new Error("The server does not answer. Is detector app still running?");
  }
  const content = await response.json().catch(() => null);
  if (response.ok && content) return content;
  const message = content?.error ?? `The server failed (${response.status}). The terminal has the details.`;
  throw Object.assign(new Error(message), { current: content?.current });
}

export function query(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value !== null));
}

export const pictureAddress = (id) => `api/images/${id}/picture`;
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
