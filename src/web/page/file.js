// One file of a change, or one that its evidence points into.
//
// Its lines are fetched by the ids of its blobs, once it comes into view.

import { getDiff } from "./api.js";
import { isChanged, isLine, lineEnds, shownMark, table } from "./diff.js";
import { button, chip, fill, h, problem, prose, region, revealedPath } from "./dom.js";

/** How many lines are opened from one that is visited on, which is enough for most tests. */
const VISITED_LINES = 20;
const [LINK, SUBMODULE] = ["120000", "160000"];
/** @type {Record<string, string>} */
const MODES = { 100644: "a plain file", 100755: "executable", [LINK]: "a link", [SUBMODULE]: "a submodule" };

/** @param {ChangedFile} file */
function kinds({ old_path, before, after }) {
  const [was, is] = [before, after].map((side) => side && (MODES[side.mode] ?? `mode ${side.mode}`));
  return [
    old_path && `renamed from ${revealedPath(old_path)}`,
    !after ? "deleted" : !before && "new",
    was && is && was !== is ? `${was} → ${is}` : (after ?? before)?.mode !== "100644" && (is ?? was),
  ];
}

/** @param {ChangedFile} file
 * @param {FileContext} context */
export function fileCard(file, { signal, notes, isViewed, setViewed, isSplit }) {
  const { path, tier, reason, before, after } = file;
  /** @type {Diff | undefined} */
  let diff;
  /** @type {Promise<void> | undefined} */
  let loading;
  /** @type {{marks: Mark[], unrun: number[]}} */
  let evidence = { marks: [], unrun: [] };
  let [isWhole, isCutShort] = [false, false];
  /** The row of each line that is drawn.
   * @type {Map<Line, HTMLElement>} */
  let rows = new Map();
  /** The changed lines that have been on the screen.
   * @type {Set<Line>} */
  const seen = new Set();
  let isHeaderSeen = false;
  const watcher = new IntersectionObserver((entries) => {
    const visible = new Set(entries.filter((it) => it.isIntersecting).map((it) => it.target));
    isHeaderSeen ||= visible.has(header);
    for (const [line, row] of rows) if (visible.has(row)) seen.add(line);
  });
  signal.addEventListener("abort", () => watcher.disconnect());
  const [opened, body, chips] = [
    /** @type {Set<Line>} */ (new Set()),
    h("div", { class: "lines unloaded" }),
    h("span", { class: "row grow" }),
  ];
  const show = region(body);
  const toggle = button("", () => fold(!body.hidden), { class: "quiet fold", "data-key": `fold ${path}` });
  fill(toggle, h("code", {}, revealedPath(path)));
  /** @type {HTMLInputElement} */
  const viewed = h("input", { type: "checkbox", change: () => view(viewed.checked) });
  // A file outside the change has no tier, and there is nothing in it to sign off.
  const header = h("header", {}, toggle, chips, tier && h("label", { class: "switch" }, viewed, "Viewed"));
  const element = h("section", { class: "card file", "data-path": path }, header, body);
  const isSubmodule = [before, after].some((side) => side?.mode === SUBMODULE);

  /** @param {boolean} isFolded */
  function fold(isFolded) {
    body.hidden = isFolded;
    toggle.ariaExpanded = String(!isFolded);
  }

  /** @param {boolean} is */
  function view(is) {
    setViewed(file, (viewed.checked = is));
    fold(is);
  }

  /** @param {number} line
   * @param {boolean} isOld */
  function addNote(line, isOld) {
    const found = diff?.lines.find((it) => isLine(it, line, isOld));
    if (!found) return;
    isOld = found.new === null;
    const blob = (isOld ? before : after)?.blob ?? "";
    /** @type {HTMLElement} */ (document.activeElement).blur();
    isWhole ||= isCutShort;
    const place = { path, blob, isOld, line: found.new ?? line, code: found.text.trim().slice(0, 200) };
    // A note from earlier contents may have come to stand on this line.
    const there = notes.on(file).find((note) => !note.isOutdated && isLine(found, note.line, note.isOld));
    const id = there?.id ?? notes.add(place);
    draw();
    /** @type {HTMLElement | null} */ (body.querySelector(`[data-key="${CSS.escape(id)}"]`))?.focus();
  }

  /** For the keyboard, which cannot click on a line's number.
   * @param {Line[]} lines */
  function noteForm(lines) {
    const side = after ? "new" : "old";
    const last = lines.findLast((line) => line[side]);
    const first = lines.find((line) => isChanged(line) && line[side])?.[side] ?? 1;
    const number = h("input", {
      type: "number",
      min: 1,
      max: last?.[side] ?? 1,
      value: first,
      required: true,
      "aria-label": "Line",
    });
    const submit = (/** @type {Event} */ event) => (
      event.preventDefault(),
      addNote(number.valueAsNumber, !after)
    );
    return h("form", { class: "row", submit }, h("button", { class: "quiet" }, "Add a note on line"), number);
  }

  /** Why no lines are shown, if none are. */
  function obstacle() {
    const ids = [before, after].map((side) => side?.blob.slice(0, 10) ?? "nothing").join(" → ");
    if (isSubmodule) return `A submodule: ${ids}`;
    if (!diff || diff.kind === "text") return null;
    const sizes = `${diff.bytes.map((size) => size.toLocaleString()).join(" → ")} bytes`;
    return diff.kind === "binary"
      ? `A binary file: ${ids}, ${sizes}`
      : `Too large for this page (${sizes}); read it at a terminal`;
  }

  function draw() {
    const lines = diff?.lines ?? [];
    const [was, is] = lineEnds(lines);
    const labels = [...kinds(file), was && is && was !== is && `line ends ${was} → ${is}`];
    fill(
      chips,
      tier && chip(tier),
      labels.map((label) => label && h("span", { class: "chip plain" }, label)),
      h("span", { class: "muted" }, prose(reason)),
    );
    if (!diff && !isSubmodule) return;
    const own = notes.on(file);
    // The same note may have been edited in another view of this file.
    for (const area of body.querySelectorAll("textarea")) {
      const text = own.find(({ id }) => id === area.dataset.key)?.text ?? area.value;
      if (area.value !== text) area.value = text;
    }
    const { marks, unrun } = evidence;
    const places = own.map(({ id, line, isOutdated }) => [id, line, isOutdated]);
    show([evidence, places, isSplit(), isWhole, opened.size], () => {
      const placed = marks.filter(lineAt);
      const drawn = table(lines, {
        isSplit: isSplit(),
        isWhole,
        opened,
        marks: placed,
        unrun: new Set(unrun),
        notes: own.filter((note) => !note.isOutdated),
        editor: notes.editor,
        redraw: draw,
      });
      isCutShort = drawn.isCutShort;
      rows = drawn.rows;
      watchRows();
      body.classList.remove("unloaded");
      const words =
        obstacle() ??
        (tier &&
          !lines.some(isChanged) &&
          (before?.blob === after?.blob || !before || !after
            ? "No line differs"
            : "No line differs, but its encoding does"));
      return [
        marks.filter((mark) => !placed.includes(mark)).map(shownMark),
        own.filter((note) => note.isOutdated).map(notes.editor),
        words && h("p", { class: "unshown" }, words),
        drawn.element,
        h(
          "footer",
          { class: "row" },
          isCutShort && button("Show the rest", () => ((isWhole = true), draw())),
          lines.length > 0 && noteForm(lines),
        ),
      ];
    });
  }

  /** The line at `place`, if this view has the contents in which that counts.
   * @param {LinePlace} place */
  function lineAt({ blob, line, is_old }) {
    if (blob !== (is_old ? before : after)?.blob) return undefined;
    return diff?.lines.find((it) => isLine(it, line, is_old));
  }

  /** Only a sensitive file is named as unread, so only its lines are watched. */
  function watchRows() {
    watcher.disconnect();
    if (tier !== "L4") return;
    watcher.observe(header);
    for (const [line, row] of rows) if (isChanged(line) && !seen.has(line)) watcher.observe(row);
  }

  /** Goes to the file, or to one of its lines.
   * @param {LinePlace} [place] */
  async function visit(place) {
    if (place) fold(false);
    await load();
    const line = place && lineAt(place);
    if (line && diff) {
      const at = diff.lines.indexOf(line);
      for (const next of diff.lines.slice(at, at + VISITED_LINES)) opened.add(next);
      // Nothing is redrawn while the keyboard is in a note.
      toggle.focus({ preventScroll: true });
      draw();
      if (!rows.has(line)) ((isWhole = true), draw());
    }
    const mark = place && body.querySelector(`[data-mark="${place.is_old ? "old" : "new"} ${place.line}"]`);
    const target = mark instanceof HTMLElement ? mark : line && rows.get(line);
    if (target) target.tabIndex = -1;
    (target ?? toggle).focus({ preventScroll: true });
    (target ?? element).scrollIntoView({ block: target ? "center" : "start" });
  }

  /** Why a reviewer cannot have read all of it, if they cannot. */
  function whyUnseen() {
    const hindrance = obstacle() ?? (isCutShort ? "It is cut short" : null);
    if (hindrance || isViewed(file)) return hindrance;
    const changed = diff?.lines.filter(isChanged);
    const isRead = changed?.length ? changed.every((line) => seen.has(line)) : diff && isHeaderSeen;
    if (isRead) return null;
    return body.hidden ? "It is folded" : "You have not scrolled through it";
  }

  function load() {
    const failed = (/** @type {unknown} */ error) => {
      loading = undefined;
      fill(body, problem(error), button("Try again", load));
    };
    if (isSubmodule) return Promise.resolve();
    return (loading ??= getDiff(path, before?.blob, after?.blob, signal).then(
      (given) => ((diff = given), draw()),
      failed,
    ));
  }

  body.addEventListener("click", ({ target }) => {
    const { old, new: now } = /** @type {HTMLElement} */ (target).dataset;
    if (old || now) addNote(Number(old ?? now), Boolean(old));
  });
  fold((viewed.checked = isViewed(file)));
  draw();
  return {
    file,
    element,
    load,
    visit,
    whyUnseen,
    toggleViewed() {
      if (!tier) return;
      view(!viewed.checked);
      // Folding a long file would leave the window somewhere among the later ones.
      toggle.focus({ preventScroll: true });
      if (element.getBoundingClientRect().top < 0) element.scrollIntoView({ block: "start" });
    },
    /** @param {typeof evidence} given */
    update(given) {
      evidence = given;
      if (diff || isSubmodule) draw();
    },
  };
}
