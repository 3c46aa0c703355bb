// A file's diff, with its tier, and the deep review's findings at their lines.

import { append, button, chip, count, h, prose, revealed, spoken } from "./dom.js";

/** More lines than this are drawn only when asked for. */
const MOST_LINES = 1500;
const KEYWORDS =
  "as async await break case catch class const continue def elif else enum except export False false fn for from func " +
  "function if impl import in interface let match mut new nil None not null private pub public raise return static " +
  "struct throw True true try type use var while with yield";

/** Colours one line by itself, which is right for all but strings and comments over several lines.
 * @param {string} path
 * @returns {(line: string) => Child} */
function highlighter(path) {
  const mark = /\.(py|rb|sh|ya?ml|toml)$/.test(path)
    ? "#"
    : /\.([cm]?[jt]sx?|rs|go|java|kt|swift|cs|c|h|cc|cpp|php)$/.test(path)
      ? "//"
      : null;
  const quoted = path.endsWith(".rs") ? String.raw`'\\?.'` : String.raw`'(?:\\.|[^'\\])*'`;
  const pattern = new RegExp(
    String.raw`(${mark}.*)|("(?:\\.|[^"\\])*"|${quoted})|\b(${KEYWORDS.replaceAll(" ", "|")})\b|\b(\d[\d._]*)`,
  );
  const kinds = [null, "comment", "string", "keyword", "number"];
  const paint = (/** @type {string | undefined} */ part, /** @type {number} */ at) => {
    const kind = kinds[at % kinds.length];
    return part && kind ? h("span", { class: kind }, part) : part;
  };
  return (line) => (mark && line.length < 500 ? line.split(pattern).map(paint) : line);
}

/** @param {Finding} finding */
const found = ({ pass, line, message }) =>
  h("div", { class: "finding" }, h("strong", {}, `${spoken(pass)}${line ? `, line ${line}` : ""}: `), prose(message));

/** @param {string} path
 * @param {string[]} lines
 * @param {Finding[]} findings */
function table(path, lines, findings) {
  const [highlight, left, body] = [highlighter(path), new Set(findings), h("tbody")];
  const wide = (/** @type {string} */ kind, /** @type {Child} */ content) =>
    h("tr", { class: kind }, h("td", { colspan: 4 }, content));
  let [before, after] = [0, 0];
  for (const line of lines) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    if (hunk || line.startsWith("\\")) {
      append(body, wide("hunk", line));
      continue;
    }
    const sign = line.charAt(0);
    const here = [...left].filter(
      (finding) => sign !== "-" && finding.line === after && left.delete(finding),
    );
    const numbers = [sign !== "+" && before++, sign !== "-" && after++].map((number) =>
      h("td", { class: "at" }, number),
    );
    const cells = [numbers, h("td", { class: "sign" }, sign), h("td", {}, highlight(revealed(line.slice(1))))];
    append(
      body,
      h("tr", { class: sign === "+" ? "added" : sign === "-" ? "removed" : false }, cells),
      here.map((it) => wide("note", found(it))),
    );
  }
  append(
    body,
    [...left].map((finding) => wide("note", found(finding))),
  );
  return h("table", { class: "diff" }, body);
}

/** @param {ChangedFile} file
 * @param {Finding[]} findings */
export function diff({ path, tier, reason, modes: [before, after], patch, too_large }, findings) {
  const own = findings.filter((finding) => finding.path === path);
  const lines = patch ? patch.replace(/\r?\n$/, "").split(/\r?\n/) : [];
  const note = (/** @type {Child} */ text) => h("div", { class: "unshown" }, text, own.map(found));
  const unshown = too_large
    ? "Too large for this page; read it at a terminal."
    : patch === null
      ? "A binary file or a submodule."
      : "No line differs.";
  const large = note(
    button(`Show ${count(lines.length, "line")}`, () => large.replaceWith(table(path, lines, own))),
  );
  const kind = !after
    ? "deleted"
    : !before
      ? `new${after === "100644" ? "" : `, mode ${after}`}`
      : before !== after && `mode ${before} → ${after}`;
  return h(
    "details",
    { class: "card file", open: true, "data-key": `file ${path}` },
    h(
      "summary",
      {},
      h("code", {}, path),
      kind && h("span", { class: "chip plain" }, kind),
      chip(tier),
      h("span", { class: "muted" }, prose(reason)),
    ),
    lines.length > MOST_LINES ? large : lines.length ? table(path, lines, own) : note(unshown),
  );
}
