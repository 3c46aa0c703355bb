// A reviewer's notes on lines. They stay in this browser until they are sent with a review or a revision.
//
// A note is stored with the contents that it was written on. Where the file has changed since, a diff of
// the two tells where its line has gone.

import { getDiff } from "./api.js";
import { button, h } from "./dom.js";
import { kept } from "./store.js";

/** @param {PlacedNote} note */
export function placeOf({ path, line, isOld, isOutdated }) {
  const remark = isOutdated ? " (outdated)" : isOld ? " (before the change)" : "";
  return `${path}:${line}${remark}`;
}

/** @param {LineNote} note
 * @param {ChangedFile} file */
const isAbout = (note, file) => note.path === file.path || note.path === file.old_path;

/** @param {LineNote} note
 * @param {ChangedFile} file */
const blobFor = (note, file) => (note.isOld ? file.before : file.after)?.blob;

/** @param {string} key
 * @param {() => ChangedFile[]} files The files in every view of the change, the whole change first.
 * @param {() => unknown} changed Called when a note comes, goes or moves, or its text changes.
 * @param {AbortSignal} signal */
export function lineNotes(key, files, changed, signal) {
  const store = kept(localStorage, `notes ${key}`, /** @type {LineNote[]} */ ([]));
  const keep = (/** @type {LineNote[]} */ all) => (store.set(all), changed());
  const remove = (/** @type {LineNote} */ note) => keep(store.get().filter(({ id }) => id !== note.id));
  /** The diffs that have been asked for, by their two blobs. Each is empty until it has come.
   * @type {Map<string, Line[]>} */
  const diffs = new Map();

  /** The number in `blob` of the note's line, unless that line was changed or removed.
   * @param {LineNote} note
   * @param {string} blob */
  function lineIn(note, blob) {
    if (blob === note.blob) return note.line;
    const pair = `${note.blob} ${blob}`;
    if (!diffs.has(pair)) {
      diffs.set(pair, []);
      getDiff(note.path, note.blob, blob, signal).then(
        ({ lines }) => (diffs.set(pair, lines), changed()),
        // Git may have dropped the old contents, and the note then counts as outdated.
        () => {},
      );
    }
    return diffs.get(pair)?.find((line) => line.old === note.line)?.new;
  }

  /** The note as it stands in one view of a file.
   * @param {LineNote} note
   * @param {ChangedFile | undefined} file
   * @returns {PlacedNote} */
  function placed(note, file) {
    const blob = file && blobFor(note, file);
    const line = blob && lineIn(note, blob);
    if (!file || !line) return { ...note, isOutdated: true };
    return { ...note, path: file.path, line, isOutdated: false };
  }

  /** The notes that have a text, each where it stands in the code on the screen. */
  function written() {
    const all = store.get().filter(({ text }) => text.trim());
    return all.map((note) => {
      const views = files().filter((file) => isAbout(note, file));
      return placed(note, views.find((file) => blobFor(note, file) === note.blob) ?? views[0]);
    });
  }

  return {
    all: store.get,
    written,
    remove,
    /** @param {ChangedFile} file */
    on(file) {
      const own = store.get().filter((note) => isAbout(note, file));
      return own.map((note) => placed(note, file));
    },
    /** @param {Omit<LineNote, "id" | "text">} place */
    add(place) {
      const id = `${place.blob} ${place.line} ${place.isOld} ${place.path}`;
      if (!store.get().some((note) => note.id === id)) keep([...store.get(), { ...place, id, text: "" }]);
      return id;
    },
    /** @param {PlacedNote} note */
    editor(note) {
      const area = h("textarea", { rows: 2, "data-key": note.id, "aria-label": `Note on ${placeOf(note)}` });
      area.value = store.get().find(({ id }) => id === note.id)?.text ?? "";
      area.addEventListener("input", () =>
        keep(store.get().map((it) => (it.id === note.id ? { ...it, text: area.value } : it))),
      );
      return [
        note.isOutdated &&
          h(
            "p",
            { class: "outdated" },
            `Outdated: this note was on line ${note.line}, `,
            h("code", {}, note.code),
          ),
        h(
          "div",
          { class: "line-note" },
          area,
          button("Remove", () => (area.blur(), remove(note)), { class: "quiet" }),
        ),
      ];
    },
    /** What the writer is told. The line's code finds it again after its number has moved.
     * @param {string} general */
    asText(general) {
      const lines = written().map((note) => `${placeOf(note)}: ${note.text.trim()}\n  > ${note.code}`);
      return [general.trim(), ...lines].filter(Boolean).join("\n\n");
    },
    /** @param {LineNote[]} sent */
    forget(sent) {
      keep(store.get().filter((note) => !sent.some(({ id, text }) => id === note.id && text === note.text)));
    },
  };
}
