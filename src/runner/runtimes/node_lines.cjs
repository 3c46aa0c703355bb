// Reports which of the watched lines run.
"use strict";

const { count, isFree } = require("./node_profiler.cjs");
const { report } = require("./reporting.cjs");

/**
 * @typedef {import("./node_profiler.cjs").Script} Script
 * @typedef {import("./node_profiler.cjs").FunctionCoverage} FunctionCoverage
 */

/** @type {Map<Script, Map<string, FunctionCoverage["ranges"]>>} The functions that V8 has named so far. */
const knownFunctions = new Map();

/**
 * Says for each character of a script whether it ran since the counts were last taken.
 * @param {Script} script
 * @param {FunctionCoverage[]} functions
 */
function ranByOffset(script, functions) {
  // V8 may leave out a function that did not run this time. It must not get the count of the code around it.
  const known = knownFunctions.get(script) ?? new Map();
  knownFunctions.set(script, known);
  for (const [key, [whole]] of known) known.set(key, [{ ...whole, count: 0 }]);
  /** @type {Set<string>} */
  const keys = new Set();
  for (const { ranges } of functions) {
    let key = `${ranges[0].startOffset}-${ranges[0].endOffset}`;
    // A script that is one function has the same extent as that function.
    while (keys.has(key)) key += "'";
    keys.add(key);
    known.set(key, ranges);
  }
  // The innermost count is the one that stays. V8 lists a function's blocks in that order too.
  const outerFirst = [...known.values()].sort(([a], [b]) => a.startOffset - b.startOffset || b.endOffset - a.endOffset);
  const ran = new Uint8Array(script.length);
  for (const range of outerFirst.flat()) ran.fill(Math.min(range.count, 1), range.startOffset, range.endOffset);
  return ran;
}

/**
 * @param {Script} script
 * @param {FunctionCoverage[]} functions
 * @param {number[]} lines
 */
function reportLines(script, functions, lines) {
  const { path, text, lineStarts } = script;
  if (!text) return;
  const hasRun = ranByOffset(script, functions);
  const ran = [];
  const missed = [];
  for (const line of lines.filter((line) => line <= lineStarts.length)) {
    const start = lineStarts[line - 1];
    // A closing brace at the start belongs to the block before, as in `} else {`.
    const lead = text.slice(start, lineStarts[line]).search(/[^\s}]/);
    if (lead < 0) continue;
    if (hasRun[start + lead]) ran.push(line);
    else missed.push(line);
  }
  // A line that ran at any time counts as run, whatever other rows say.
  report("lines", "ran", path, ran.join());
  report("lines", "missed", path, missed.join());
}

/** @param {Map<string, number[]>} watched The lines to watch, by their file's path. */
exports.watchLines = (watched) => {
  if (!isFree) return;
  count((script, functions) => {
    const lines = watched.get(script.path);
    if (lines) reportLines(script, functions, lines);
  });
};
