// A change's files: their list, their cards, the viewed marks, and the keys that move among them.

import { choice, count, h, region, revealedPath } from "./dom.js";
import { fileCard } from "./file.js";
import { kept } from "./store.js";

/** A file that changes gets a new card, which is open and not viewed.
 * @param {ChangedFile} file */
export const identity = ({ path, old_path, before, after }) =>
  JSON.stringify([path, old_path, before, after]);

/** @param {string} key
 * @param {LineNotes} notes
 * @param {AbortSignal} signal */
export function fileViewer(key, notes, signal) {
  const viewed = kept(localStorage, `viewed ${key}`, /** @type {Record<string, string>} */ ({}));
  const layout = kept(localStorage, "layout", "unified");
  let marked = viewed.get();
  /** @type {Map<string, ReturnType<typeof fileCard>>} */
  const cards = new Map();
  /** @type {Shown} */
  let shown = { sets: {}, marks: [], unrun: [], moved: [] };
  /** @type {ReturnType<typeof fileCard>[]} */
  let listed = [];
  let [wanted, lastMark] = ["", -1];
  const [controls, index, stack] = [h("div", { class: "row" }), h("div"), h("div")];
  const [showControls, showIndex, showStack] = [controls, index, stack].map(region);
  const element = h(
    "div",
    {},
    h("section", { class: "card", "aria-label": "Files" }, controls, index),
    stack,
  );
  const near = new IntersectionObserver(
    (entries) =>
      entries.forEach(
        ({ target, isIntersecting }) =>
          isIntersecting && listed.find((card) => card.element === target)?.load(),
      ),
    { rootMargin: "600px" },
  );
  signal.addEventListener("abort", () => near.disconnect());
  /** @type {FileContext} */
  const context = {
    signal,
    notes,
    isSplit: () => layout.get() === "split",
    isViewed: ({ path, after }) => marked[path] === JSON.stringify(after),
    setViewed({ path, after }, is) {
      viewed.set((marked = { ...viewed.get(), [path]: is ? JSON.stringify(after) : "" }));
      draw();
    },
  };

  /** @param {ChangedFile} file */
  function cardOf(file) {
    const id = identity(file) + file.tier;
    const card = cards.get(id) ?? fileCard(file, context);
    if (!cards.has(id)) near.observe(card.element);
    cards.set(id, card);
    return card;
  }

  function draw() {
    const { sets, marks, unrun, moved } = shown;
    const names = Object.keys(sets);
    // Once chosen, a set stays, even when a review brings another.
    const set = (wanted = names.includes(wanted) ? wanted : names[0]);
    listed = sets[set].map(cardOf);
    const states = listed.map(({ file }) => [identity(file), file.tier, context.isViewed(file)]);
    const done = listed.filter(({ file }) => context.isViewed(file)).length;
    showControls([names, set, done, listed.length], () => [
      h(
        "h2",
        { class: "grow" },
        count(listed.length, "file"),
        h("span", { class: "muted" }, ` ${done} viewed`),
      ),
      names.length > 1 &&
        choice(
          "Show",
          names.map((name) => [name, name]),
          set,
          (name) => ((wanted = name), draw()),
        ),
      choice(
        "Layout",
        [
          ["unified", "Unified"],
          ["split", "Side by side"],
        ],
        layout.get(),
        (name) => (layout.set(name), draw()),
      ),
    ]);
    const entry = (/** @type {(typeof listed)[0]} */ { file, visit }) => {
      const words = [
        moved.includes(file.path) && "changed since you opened it",
        context.isViewed(file) && "viewed",
      ];
      return h(
        "li",
        {},
        h("span", { class: `tier ${file.tier}` }, file.tier),
        h(
          "button",
          { type: "button", class: "quiet", "data-key": file.path, click: () => visit() },
          revealedPath(file.path),
        ),
        words.map((word) => word && h("span", { class: "tag" }, word)),
      );
    };
    showIndex([states, moved], () => [
      h("ul", { class: "index" }, listed.map(entry)),
      h(
        "p",
        { class: "muted" },
        "Keys: j and k for the next and the previous file, n and p for findings, v for viewed. Click a line's number to add a note.",
      ),
    ]);
    showStack(
      states.map(([id, tier]) => [id, tier]),
      () => listed.map((card) => card.element),
    );
    for (const { file, update } of listed)
      update({
        marks: marks.filter(({ path }) => path === file.path),
        unrun: unrun.find(({ path }) => path === file.path)?.lines ?? [],
      });
  }

  /** The one with the keyboard, or else the first that reaches into the window. */
  function current() {
    const focused = listed.findIndex((card) => card.element.contains(document.activeElement));
    return focused >= 0
      ? focused
      : listed.findLastIndex((card) => card.element.getBoundingClientRect().top < 80);
  }

  /** @param {number} step */
  function nextMark(step) {
    const firsts = shown.unrun.flatMap(({ path, lines }) =>
      lines.filter((line) => !lines.includes(line - 1)).map((line) => ({ path, line })),
    );
    const stops = listed.flatMap((card) =>
      [
        ...new Set(
          [...shown.marks, ...firsts].filter(({ path }) => path === card.file.path).map(({ line }) => line),
        ),
      ]
        .sort((a, b) => a - b)
        .map((line) => () => card.visit(line)),
    );
    if (!stops.length) return;
    lastMark = ((lastMark < 0 && step < 0 ? 0 : lastMark) + step + stops.length) % stops.length;
    stops[lastMark]();
  }

  /** @type {Record<string, () => unknown>} */
  const keys = {
    j: () => listed[current() + 1]?.visit(),
    k: () => listed[current() - 1]?.visit(),
    n: () => nextMark(1),
    p: () => nextMark(-1),
    v: () => listed[Math.max(0, current())]?.toggleViewed(),
  };
  const press = (/** @type {KeyboardEvent} */ { key, target, ctrlKey, metaKey, altKey }) => {
    const isTyping = /** @type {Element} */ (target).closest(
      "textarea, select, dialog, input:not([type=checkbox])",
    );
    if (!isTyping && !ctrlKey && !metaKey && !altKey && Object.hasOwn(keys, key)) keys[key]();
  };
  addEventListener("keydown", press, { signal });
  return {
    element,
    /** @param {Shown} now */
    show(now) {
      shown = now;
      draw();
    },
    /** @param {string} path */
    visit: (path) => listed.find(({ file }) => file.path === path)?.visit(),
    /** Each of `files` that a reviewer cannot have read in full here, with the reason.
     * @param {ChangedFile[]} files */
    unseen(files) {
      const why = (/** @type {ChangedFile} */ file) => {
        const isListed = listed.some((card) => card.file.path === file.path);
        const whole = cards.get(identity(file) + file.tier);
        return whole
          ? whole.whyUnseen()
          : isListed
            ? "Only what is new in it is shown"
            : "It is not among the files shown";
      };
      return files.flatMap((file) => (why(file) ? [{ path: file.path, why: `${why(file)}` }] : []));
    },
  };
}
