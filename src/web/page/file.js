// One changed file. Its lines are fetched by the ids of its blobs, once it comes into view.

import { get } from "./api.js";
import { isChanged, lineEnds, shownMark, table } from "./diff.js";
import { button, chip, fill, h, problem, prose, region, revealedPath } from "./dom.js";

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
  /** The start and the end of its lines, and those of the two that have been on the screen. */
  const [edges, seen] = [[h("div"), h("div")], new Set()];
  const watcher = new IntersectionObserver((entries) =>
    entries.forEach((it) => it.isIntersecting && seen.add(it.target)),
  );
  signal.addEventListener("abort", () => watcher.disconnect());
  edges.forEach((edge) => watcher.observe(edge));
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
  const element = h(
    "section",
    { class: "card file", "data-path": path },
    h("header", {}, toggle, chips, h("label", { class: "switch" }, viewed, "Viewed")),
    body,
  );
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
    const found = diff?.lines.find((it) => (isOld ? it.old : it.new) === line);
    if (!found) return;
    isOld = found.new === null;
    const blob = (isOld ? before : after)?.blob ?? "";
    /** @type {HTMLElement} */ (document.activeElement).blur();
    isWhole ||= isCutShort;
    const id = notes.add({
      path,
      blob,
      isOld,
      line: found.new ?? line,
      code: found.text.trim().slice(0, 200),
    });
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
      chip(tier),
      labels.map((label) => label && h("span", { class: "chip plain" }, label)),
      h("span", { class: "muted" }, prose(reason)),
    );
    if (!diff && !isSubmodule) return;
    const own = notes
      .all()
      .filter((note) => note.path === path && note.blob === (note.isOld ? before : after)?.blob);
    // The same note may have been edited in another view of this file.
    for (const area of body.querySelectorAll("textarea")) {
      const text = own.find(({ id }) => id === area.dataset.key)?.text ?? area.value;
      if (area.value !== text) area.value = text;
    }
    const { marks, unrun } = evidence;
    show([evidence, own.map(({ id }) => id), isSplit(), isWhole, opened.size], () => {
      const drawn = table(lines, {
        isSplit: isSplit(),
        isWhole,
        opened,
        marks,
        unrun: new Set(unrun),
        notes: own,
        editor: notes.editor,
        redraw: draw,
      });
      isCutShort = drawn.isCutShort;
      body.classList.remove("unloaded");
      const words =
        obstacle() ??
        (!lines.some(isChanged) &&
          (before?.blob === after?.blob || !before || !after
            ? "No line differs"
            : "No line differs, but its encoding does"));
      return [
        marks.filter((mark) => !lines.some((line) => line.new === mark.line)).map(shownMark),
        words && h("p", { class: "unshown" }, words),
        edges[0],
        drawn.element,
        !isCutShort && edges[1],
        h(
          "footer",
          { class: "row" },
          isCutShort && button("Show the rest", () => ((isWhole = true), draw())),
          lines.length > 0 && noteForm(lines),
        ),
      ];
    });
  }

  function load() {
    const sides = Object.entries({ before, after }).flatMap(([name, side]) =>
      side ? [[name, side.blob]] : [],
    );
    const failed = (/** @type {unknown} */ error) => {
      loading = undefined;
      fill(body, problem(error), button("Try again", load));
    };
    if (isSubmodule) return Promise.resolve();
    return (loading ??= get(`diff?${new URLSearchParams([["path", path], ...sides])}`, signal).then(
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
    toggleViewed: () => view(!viewed.checked),
    /** @param {typeof evidence} given */
    update(given) {
      evidence = given;
      if (diff || isSubmodule) draw();
    },
    /** To the file, or to the mark at one of its lines.
     * @param {number} [line] */
    async visit(line) {
      if (line !== undefined) fold(false);
      await load();
      if (line !== undefined && isCutShort) ((isWhole = true), draw());
      const mark = /** @type {HTMLElement | null} */ (body.querySelector(`[data-mark="${line}"]`));
      (mark ?? toggle).focus({ preventScroll: true });
      (mark ?? element).scrollIntoView({ block: mark ? "center" : "start" });
    },
    /** Why a reviewer cannot have read all of it. */
    whyUnseen: () =>
      obstacle() ??
      (body.hidden
        ? "It is folded"
        : isCutShort
          ? "It is cut short"
          : seen.size < edges.length && "You have not scrolled through it"),
  };
}
