// What the browser keeps, so that a reload, a new tab or a change of view loses nothing.

/** @template Value
 * @param {Storage} storage
 * @param {string} key
 * @param {Value} fallback */
export function kept(storage, key, fallback) {
  return {
    /** @returns {Value} */
    get: () => JSON.parse(storage.getItem(key) ?? "null") ?? structuredClone(fallback),
    set: (/** @type {Value} */ value) => storage.setItem(key, JSON.stringify(value)),
    clear: () => storage.removeItem(key),
  };
}

/** Empties a kept text area of what was sent, and leaves what has been typed since.
 * @param {HTMLTextAreaElement} area
 * @param {string} sent */
export function takeOut(area, sent) {
  if (area.value === sent) localStorage.setItem(area.dataset.key ?? "", (area.value = ""));
}
