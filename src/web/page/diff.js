// One file's lines as a table, unified or side by side, with the evidence and the notes at their lines.

import { append, button, count, h, prose, revealed } from "./dom.js";

const CONTEXT = 3;
/** More lines than this are drawn only when asked for. */
const MOST_LINES = 1500;

/** @param {Line} line */
export const isChanged = (line) => line.old === null || line.new === null;

/** How the lines before and after the change end.
 * @param {Line[]} lines */
export function lineEnds(lines) {
  return /** @type {const} */ (["old", "new"]).map((side) => {
    const ended = lines.filter((line) => line[side] !== null && line.text.endsWith("\n"));
    return [...new Set(ended.map(({ text }) => (text.endsWith("\r\n") ? "CRLF" : "LF")))]
      .sort()
      .join(" and ");
  });
}

/** @param {Line} line
 * @param {boolean} showsEnds */
function painted(line, showsEnds) {
  const { colours = [], changed = [] } = line;
  const text = line.text.replace(/\r?\n$/, "");
  const edges = [...colours, ...changed].flatMap(([start, end]) => [start, end]);
  const cuts = [...new Set([0, ...edges.filter((at) => at < text.length), text.length])].sort(
    (a, b) => a - b,
  );
  let [colour, word] = [0, 0];
  const piece = (/** @type {number} */ end, /** @type {number} */ index) => {
    const start = cuts[index];
    while (colours[colour]?.[1] <= start) colour++;
    while (changed[word]?.[1] <= start) word++;
    const kinds = [
      colours[colour]?.[0] <= start && colours[colour][2],
      changed[word]?.[0] <= start && "word",
    ].filter(Boolean);
    const shown = revealed(text.slice(start, end));
    return kinds.length ? h("span", { class: kinds.join(" ") }, shown) : shown;
  };
  const end = line.text.slice(text.length);
  const label = !end ? "no line end" : showsEnds && (end === "\n" ? "LF" : "CRLF");
  return [cuts.slice(1).map(piece), isChanged(line) && label && h("span", { class: "tag" }, label)];
}

/** @param {Mark} mark */
export const shownMark = ({ title, text, line, is_old }) =>
  h(
    "div",
    { class: "finding", tabindex: -1, "data-mark": `${is_old ? "old" : "new"} ${line}` },
    h("strong", {}, `${title}: `),
    prose(text),
  );

/** Whether `line` is the one with this number, before or after the change.
 * @param {Line} line
 * @param {number} number
 * @param {boolean} isOld */
export const isLine = (line, number, isOld) => (isOld ? line.old : line.new) === number;

/** Each row as its left and its right line.
 * @param {Line[]} lines
 * @returns {(Line | undefined)[][]} */
function paired(lines) {
  /** @type {(Line | undefined)[][]} */
  const rows = [];
  let free = 0;
  for (const line of lines) {
    if (!isChanged(line)) free = rows.push([line, line]);
    else if (line.new === null) rows.push([line, undefined]);
    else (rows[free++] ??= [undefined, undefined])[1] = line;
  }
  return rows;
}

/** @param {Line[]} lines
 * @param {DiffView} view */
export function table(lines, { isSplit, isWhole, opened, marks, unrun, notes, editor, redraw }) {
  const notesAt = (/** @type {Line} */ line) => notes.filter((note) => isLine(line, note.line, note.isOld));
  const marksAt = (/** @type {Line} */ line) => marks.filter((mark) => isLine(line, mark.line, mark.is_old));
  /** @type {Map<Line, HTMLElement>} */
  const rows = new Map();
  const wanted = new Set(opened);
  lines.forEach((line, at) => {
    if (isChanged(line) || marksAt(line).length || notesAt(line).length)
      for (const near of lines.slice(Math.max(0, at - CONTEXT), at + CONTEXT + 1)) wanted.add(near);
  });
  const showsEnds = !["", "LF", "CRLF"].includes([...new Set(lineEnds(lines).filter(Boolean))].join());
  const [body, width] = [h("tbody"), isSplit ? 6 : 4];
  const wide = (/** @type {string} */ kind, /** @type {Child} */ content) =>
    h("tr", { class: kind }, h("td", { colspan: width }, content));
  const cells = (/** @type {Line | undefined} */ line, /** @type {("old" | "new")[]} */ sides) => {
    const kind = !line ? "absent" : line.old === null ? "added" : line.new === null ? "removed" : "";
    const isUnrun = line?.new && sides.includes("new") && unrun.has(line.new);
    const number = (/** @type {"old" | "new"} */ side) =>
      h(
        "td",
        { class: `at ${kind}`, [`data-${side}`]: line?.[side] ?? false, title: "Add a note" },
        line?.[side],
      );
    return [
      sides.map(number),
      h("td", { class: `sign ${kind}` }, kind === "added" ? "+" : kind === "removed" && "−"),
      h(
        "td",
        { class: `code ${kind}` },
        line && painted(line, showsEnds),
        isUnrun && h("span", { class: "tag unrun" }, "no test ran this"),
      ),
    ];
  };
  /** @type {Line[]} */
  let gap = [];
  const closeGap = () => {
    const hidden = gap;
    const open = () => (hidden.slice(0, MOST_LINES).forEach((line) => opened.add(line)), redraw());
    const label = `Show ${count(Math.min(hidden.length, MOST_LINES), "unchanged line")}`;
    append(
      body,
      hidden.length > 0 &&
        wide("hunk", button(label, open, { class: "quiet", "data-key": `gap ${hidden[0].new}` })),
    );
    gap = [];
  };
  let drawn = 0;
  for (const [left, right] of isSplit ? paired(lines) : lines.map((line) => [line, line])) {
    const own = [...new Set([left, right])].filter((line) => line !== undefined);
    if (!wanted.has(own[0])) {
      gap.push(own[0]);
      continue;
    }
    closeGap();
    if (++drawn > MOST_LINES && !isWhole) break;
    const content = isSplit ? [cells(left, ["old"]), cells(right, ["new"])] : cells(left, ["old", "new"]);
    const row = h("tr", {}, content);
    for (const line of own) rows.set(line, row);
    append(
      body,
      row,
      own.flatMap(marksAt).map((mark) => wide("note", shownMark(mark))),
      own.flatMap(notesAt).map((note) => wide("note", editor(note))),
    );
  }
  closeGap();
  return {
    element: h("table", { class: `diff ${isSplit ? "split" : ""}` }, body),
    rows,
    isCutShort: drawn > MOST_LINES && !isWhole,
  };
}
