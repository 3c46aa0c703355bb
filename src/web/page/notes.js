// A reviewer's notes on lines. They stay in this browser until they are sent as one revision or rejection.

import { button, h } from "./dom.js";
import { kept } from "./store.js";

/** @param {LineNote} note */
export const placeOf = ({ path, line, isOld }) => `${path}:${line}${isOld ? " (before the change)" : ""}`;

/** @param {string} key
 * @param {() => unknown} changed Called when a note comes or goes, or its text changes. */
export function lineNotes(key, changed) {
  const store = kept(localStorage, `notes ${key}`, /** @type {LineNote[]} */ ([]));
  const keep = (/** @type {LineNote[]} */ all) => (store.set(all), changed());
  const others = (/** @type {LineNote} */ note) => store.get().filter(({ id }) => id !== note.id);
  const remove = (/** @type {LineNote} */ note) => keep(others(note));
  return {
    all: store.get,
    remove,
    /** @param {Omit<LineNote, "id" | "text">} place */
    add(place) {
      const id = `${place.blob} ${place.line} ${place.isOld} ${place.path}`;
      if (!store.get().some((note) => note.id === id)) keep([...store.get(), { ...place, id, text: "" }]);
      return id;
    },
    /** @param {LineNote} note */
    editor(note) {
      const area = h("textarea", { rows: 2, "data-key": note.id, "aria-label": `Note on ${placeOf(note)}` });
      area.value = store.get().find(({ id }) => id === note.id)?.text ?? "";
      area.addEventListener("input", () =>
        keep(store.get().map((it) => (it.id === note.id ? { ...it, text: area.value } : it))),
      );
      return h(
        "div",
        { class: "line-note" },
        area,
        button("Remove", () => (area.blur(), remove(note)), { class: "quiet" }),
      );
    },
    /** What the writer is told. The line's code finds it again after its number has moved.
     * @param {string} general */
    asText(general) {
      const written = store.get().filter(({ text }) => text.trim());
      const lines = written.map((note) => `${placeOf(note)}: ${note.text.trim()}\n  > ${note.code}`);
      return [general.trim(), ...lines].filter(Boolean).join("\n\n");
    },
    /** @param {LineNote[]} sent */
    forget(sent) {
      keep(store.get().filter((note) => !sent.some(({ id, text }) => id === note.id && text === note.text)));
    },
  };
}
