// A change's files: their list, their cards, the viewed marks, and the keys that move among them.

import { choice, count, h, region, revealedPath } from "./dom.js";
import { fileCard } from "./file.js";
import { kept } from "./store.js";

/** A file that changes gets a new card, which is open and not viewed.
 * @param {ChangedFile} file */
export const identity = ({ path, old_path, before, after }) =>
  JSON.stringify([path, old_path, before, after]);

/** How many states of one file stay marked as viewed. Each way to look at a change has its own. */
const VIEWED_STATES = 4;
/** A card counts as reached once its top is this many pixels from the window's, or fewer. */
const REACHED = 80;

/** A file outside the change, which the evidence points into.
 * @param {LinePlace} place
 * @returns {ChangedFile} */
export function citedFile({ path, blob }) {
  const state = { mode: "100644", blob };
  return { path, old_path: null, tier: "", reason: "not part of this diff", before: state, after: state };
}

/** @param {Element} element */
function isOnScreen(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

/** @param {string} key
 * @param {LineNotes} notes
 * @param {AbortSignal} signal */
export function fileViewer(key, notes, signal) {
  /** The identities that have been marked as viewed, the latest first. */
  const viewed = kept(localStorage, `viewed diffs ${key}`, /** @type {{path: string, id: string}[]} */ ([]));
  const layout = kept(localStorage, "layout", "unified");
  let marked = viewed.get();
  /** @type {Map<string, ReturnType<typeof fileCard>>} */
  const cards = new Map();
  /** @type {Shown} */
  let shown = { sets: {}, marks: [], unrun: [], tests: [], moved: [] };
  /** The paths of the tests that have been visited.
   * @type {Set<string>} */
  const visited = new Set();
  /** @type {ReturnType<typeof fileCard>[]} */
  let listed = [];
  let [wanted, lastMark] = ["", -1];
  const [controls, index, stack] = [h("div", { class: "row" }), h("div"), h("div")];
  const [showControls, showIndex, showStack] = [controls, index, stack].map(region);
  const element = h(
    "div",
    { class: "part", tabindex: -1 },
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
    isViewed: (file) => marked.some(({ id }) => id === identity(file)),
    setViewed(file, is) {
      const others = viewed.get().filter(({ id }) => id !== identity(file));
      const oldest = others.filter(({ path }) => path === file.path).slice(VIEWED_STATES - 1);
      marked = others.filter((mark) => !oldest.includes(mark));
      if (is) marked.unshift({ path: file.path, id: identity(file) });
      viewed.set(marked);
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

  /** The files besides `files` that have a mark, or a test that was visited.
   * @param {ChangedFile[]} files */
  function cited(files) {
    const changed = Object.values(shown.sets).flat();
    // A mark in a changed file is shown with that file's diff.
    const marks = shown.marks.filter((mark) => !changed.some(({ path }) => path === mark.path));
    const tests = shown.tests.filter((test) => visited.has(test.path));
    const places = [...marks, ...tests].filter((place) => !files.some(({ path }) => path === place.path));
    return [...new Map(places.map((place) => [place.path, citedFile(place)])).values()];
  }

  /** Goes to a line, in whichever way to look at the change has it.
   * @param {LinePlace} place */
  function visit(place) {
    const has = (/** @type {ChangedFile} */ file) =>
      file.path === place.path && (place.is_old ? file.before : file.after)?.blob === place.blob;
    if (!listed.some(({ file }) => has(file))) {
      const set = Object.keys(shown.sets).find((name) => shown.sets[name].some(has));
      if (set) wanted = set;
      else visited.add(place.path);
      draw();
    }
    return listed.find(({ file }) => file.path === place.path)?.visit(place);
  }

  function draw() {
    const { sets, marks, unrun, moved } = shown;
    const names = Object.keys(sets);
    // Once chosen, a set stays, even when a review brings another.
    const set = (wanted = names.includes(wanted) ? wanted : names[0]);
    const changed = sets[set].map(cardOf);
    listed = [...changed, ...cited(sets[set]).map(cardOf)];
    const states = listed.map(({ file }) => [identity(file), file.tier, context.isViewed(file)]);
    const done = changed.filter(({ file }) => context.isViewed(file)).length;
    showControls([names, set, done, changed.length], () => [
      h(
        "h2",
        { class: "grow" },
        count(changed.length, "file"),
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
      h("ul", { class: "index" }, changed.map(entry)),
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

  /** The position of the card with the keyboard, unless the window has been scrolled away from that. */
  function focused() {
    const active = document.activeElement;
    return active && isOnScreen(active) ? listed.findIndex((card) => card.element.contains(active)) : -1;
  }

  /** The position from which j and k go on. It is -1 above the first card. */
  function current() {
    if (focused() >= 0) return focused();
    return listed.findLastIndex((card) => card.element.getBoundingClientRect().top < REACHED);
  }

  /** The card that is being read. The last lines of the one above it do not count. */
  function beingRead() {
    const visible = listed.filter((card) => isOnScreen(card.element));
    const isMoreThanTail = (/** @type {(typeof listed)[0]} */ { element }) => {
      const { top, bottom } = element.getBoundingClientRect();
      return top >= 0 || bottom > innerHeight / 3;
    };
    return listed[focused()] ?? visible.find(isMoreThanTail) ?? visible[0];
  }

  /** The places in one file at which n and p stop, from the top.
   * @param {ChangedFile} file */
  function stopsIn({ path, after }) {
    const unrun = shown.unrun.find((it) => it.path === path)?.lines ?? [];
    const firsts = unrun.filter((line) => !unrun.includes(line - 1));
    const places = [
      ...firsts.map((line) => ({ path, blob: after?.blob ?? "", line, is_old: false })),
      ...shown.marks.filter((mark) => mark.path === path),
    ];
    const distinct = new Map(places.map((place) => [`${place.is_old} ${place.line}`, place]));
    return [...distinct.values()].sort((a, b) => a.line - b.line);
  }

  /** @param {number} step */
  function nextMark(step) {
    const stops = listed.flatMap((card) => stopsIn(card.file).map((place) => () => card.visit(place)));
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
    v: () => beingRead()?.toggleViewed(),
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
    visit,
    /** Each of `files` that a reviewer cannot have read in full here, with the reason.
     * @param {ChangedFile[]} files */
    unseen(files) {
      const why = (/** @type {ChangedFile} */ file) => {
        const isListed = listed.some((card) => card.file.tier && card.file.path === file.path);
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
