// Calls the server with this start's token.

export class Refusal extends Error {
  /** @param {number} status
   * @param {Problem} problem */
  constructor(status, { message, hint }) {
    super(message);
    this.status = status;
    this.hint = hint;
  }
}

const GONE = {
  message: "the server does not answer",
  hint: "Start it again with `git agent serve`, and open the link that it prints.",
};

/** @param {string} path
 * @param {RequestInit} options */
async function send(path, options) {
  const headers = {
    Authorization: `Bearer ${localStorage.getItem("token")}`,
    "Content-Type": "application/json",
  };
  const response = await fetch(`/api/${path}`, { ...options, headers }).catch((error) => {
    throw options.signal?.aborted ? error : new Refusal(0, GONE);
  });
  if (response.status === 401) dispatchEvent(new Event("locked"));
  if (!response.ok) throw new Refusal(response.status, (await response.json()).error);
  return response;
}

/** @param {string} path
 * @param {AbortSignal} signal */
export const get = async (path, signal) => (await send(path, { signal })).json();

/** @param {string} path
 * @param {object} body
 * @param {AbortSignal} [signal] */
export const post = async (path, body, signal) =>
  (await send(path, { method: "POST", body: JSON.stringify(body), signal })).json();

/** Compares two contents of a file. A side on which the file does not exist has no blob.
 * @param {string} path
 * @param {string | undefined} before
 * @param {string | undefined} after
 * @param {AbortSignal} signal
 * @returns {Promise<Diff>} */
export function getDiff(path, before, after, signal) {
  const query = new URLSearchParams({ path });
  if (before) query.set("before", before);
  if (after) query.set("after", after);
  return get(`diff?${query}`, signal);
}

/** EventSource cannot send a token.
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<FeedEvent>} */
export async function* events(path, signal) {
  const reader = (await send(path, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (value === undefined) throw new Refusal(0, GONE);
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      const event = JSON.parse(line.slice(5));
      yield event;
      if (event.type === "end") return;
    }
  }
}

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
