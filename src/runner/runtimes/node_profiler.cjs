// Asks V8 which scripts are loaded and which of their parts ran, for both line coverage and usage.
"use strict";

const { readFileSync } = require("node:fs");
const { Session } = require("node:inspector");
const { fileURLToPath } = require("node:url");
const { attempt, projectPath } = require("./reporting.cjs");

/**
 * @typedef {import("node:inspector").Profiler.FunctionCoverage} FunctionCoverage
 *
 * @typedef {object} Script One of the project's files, as it was loaded once.
 * @property {string} path Its path in the repository.
 * @property {number} length The length of the code that V8 was given.
 * @property {string} [text] The file's text, unless it was transformed. Then offsets say nothing about the file.
 * @property {number[]} lineStarts The offset at which each line of that text starts.
 *
 * @typedef {(script: Script, functions: FunctionCoverage[]) => void} Listener
 */

/** A second user of V8's counters would reset those of the project's own coverage. */
const isFree = !process.env.NODE_V8_COVERAGE;

/** @type {Listener[]} */
const listeners = [];
/** @type {Map<string, Script | undefined>} */
const scriptsById = new Map();
/** @type {Session | undefined} */
let counting;

/** @param {string} url */
function fileOf(url) {
  return url.startsWith("file:") ? (attempt(() => fileURLToPath(url)) ?? "") : url;
}

/**
 * @param {import("node:inspector").Profiler.ScriptCoverage} coverage The first that was taken of the script.
 * @returns {Script | undefined}
 */
function readScript({ url, functions }) {
  const path = projectPath(fileOf(url));
  if (!path) return undefined;
  const { startOffset, endOffset: length } = functions[0].ranges[0];
  const text = attempt(() => readFileSync(fileOf(url), "utf8"));
  // Node puts spaces in the place of TypeScript's types, and adds a comment at the end, in some cases twice.
  const comment = `\n\n//# sourceURL=${url}`.length;
  const addedLengths = /\.[cm]?ts$/.test(path) ? [comment, 2 * comment] : [0];
  if (!text || startOffset !== 0 || !addedLengths.includes(length - text.length)) return { path, length, lineStarts: [] };
  const lineStarts = [0, ...[...text.matchAll(/\n/g)].map((end) => (end.index ?? 0) + 1)];
  return { path, length, text, lineStarts };
}

/** Tells the listeners what has run since the last time. */
function takeCounts() {
  counting?.post("Profiler.takePreciseCoverage", (error, taken) => {
    for (const coverage of error ? [] : taken.result) {
      const { scriptId, functions } = coverage;
      if (!scriptsById.has(scriptId)) scriptsById.set(scriptId, readScript(coverage));
      const script = scriptsById.get(scriptId);
      if (script) listeners.forEach((listener) => attempt(() => listener(script, functions)));
    }
  });
}

/**
 * Turns V8's counters on. `listener` hears of them whenever they are taken, and last on exit.
 * @param {Listener} listener
 */
function count(listener) {
  listeners.push(listener);
  if (counting) return;
  counting = new Session();
  counting.connect();
  counting.post("Profiler.enable");
  // V8's coarser modes either name each function only once, or turn its optimiser off.
  counting.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  process.on("exit", () => attempt(takeCounts));
}

/**
 * Calls `listener` with each of the project's files that this thread has compiled or will compile, by any loader.
 * @param {(path: string) => void} listener
 */
function watchScripts(listener) {
  const session = new Session();
  session.connect();
  session.on("Debugger.scriptParsed", ({ params }) => {
    const path = projectPath(fileOf(params.url));
    if (path) listener(path);
  });
  session.post("Debugger.enable");
  session.post("Debugger.setSkipAllPauses", { skip: true });
}

module.exports = { count, isFree, takeCounts, watchScripts };
