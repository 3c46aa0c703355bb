// Writes which of the project's source each stretch of work uses. `../usage.rs` describes the rows.
"use strict";

const childProcess = require("node:child_process");
const Module = require("node:module");
const profiler = require("./node_profiler.cjs");
const { attempt, beforeCall, projectPath, rowWriter } = require("./reporting.cjs");

/**
 * @typedef {0 | "" | number} Part A file's top level, any part of it, or the first line of a function.
 * @typedef {{path: string, part: Part}} Place
 */

const TOP_LEVEL = 0;
const ANY_PART = "";

const write = rowWriter("uses");
/** @type {Map<string, number>} */
const placeNumbers = new Map();
let stretchCount = 0;

/** A span of work. Its rows are written at once, because a worker may be killed without notice. */
class Stretch {
  number = stretchCount++;
  /** @type {Set<number>} */
  used = new Set();
  isUnwatched = false;

  /** @param {string} [group] Its test file. Without one, it belongs to the test files that it uses. */
  constructor(group) {
    if (group) write("owner", this.number, group, "");
  }

  /** Makes a stretch that every test depends on, even if it uses some test file. */
  static shared() {
    // No test file has this name.
    return new Stretch("/");
  }

  /** @param {Place[]} places */
  use(places) {
    const numbers = [];
    for (const place of places) {
      const number = numberOf(place);
      if (!this.used.has(number)) numbers.push(number);
      this.used.add(number);
    }
    if (numbers.length) write("uses", this.number, numbers.join());
  }

  /** @param {unknown} file The absolute path of a file that was loaded, which need not be the project's. */
  useFile(file) {
    const path = projectPath(file);
    if (path) this.use([{ path, part: ANY_PART }]);
  }

  markUnwatched() {
    if (!this.isUnwatched) write("unwatched", this.number);
    this.isUnwatched = true;
  }
}

/** @param {Place} place */
function numberOf({ path, part }) {
  const key = `${path}\t${part}`;
  let number = placeNumbers.get(key);
  if (number === undefined) {
    number = placeNumbers.size;
    placeNumbers.set(key, number);
    write("place", number, path, part);
  }
  return number;
}

/**
 * The number of the line that holds an offset, from 1.
 * @param {number[]} lineStarts
 * @param {number} offset
 */
function lineAt(lineStarts, offset) {
  let low = 0;
  let high = lineStarts.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (lineStarts[middle] <= offset) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The parts of a script that V8 has counted.
 * @param {import("./node_profiler.cjs").Script} script
 * @param {import("./node_profiler.cjs").FunctionCoverage[]} functions
 */
function placesThatRan({ path, length, text, lineStarts }, functions) {
  /** @type {Place[]} */
  const places = [];
  for (const { ranges } of functions) {
    // A function that goes on after an `await` has a count only for some of its blocks.
    if (!ranges.some((range) => range.count)) continue;
    const { startOffset, endOffset } = ranges[0];
    if (endOffset - startOffset === length && !places.length) places.push({ path, part: TOP_LEVEL });
    else places.push({ path, part: text ? lineAt(lineStarts, startOffset) : ANY_PART });
  }
  return places;
}

/**
 * Calls `listener` when this thread starts a process or another thread, whose work it cannot see.
 * @param {() => void} listener
 */
function onUnwatchedWork(listener) {
  /** @param {unknown} program */
  function hear(program) {
    // Loaders of TypeScript start this compiler, which runs none of the project's code.
    if (!/\/node_modules\/.*\/esbuild$/.test(String(program))) listener();
  }
  beforeCall(childProcess.ChildProcess.prototype, "spawn", ([options]) => hear(options.file));
  for (const name of ["execFileSync", "execSync", "spawnSync"]) {
    beforeCall(childProcess, name, ([program]) => hear(program));
  }
  process.on("worker", listener);
}

/** Notes what Node itself loads in a runner's process, such as its settings, as used by every test. */
function learnRunnersOwnFiles() {
  const shared = Stretch.shared();
  beforeCall(Module.prototype, "_compile", ([, file]) => shared.useFile(file));
  return shared;
}

/**
 * Takes all that this thread does for one stretch, of which it notes the files that are loaded.
 * @param {Stretch} stretch
 */
function learnLoadedFiles(stretch) {
  // Until one of the project's files is loaded, what starts is the runner's own work.
  onUnwatchedWork(() => stretch.used.size && stretch.markUnwatched());
  profiler.watchScripts((path) => attempt(() => stretch.use([{ path, part: ANY_PART }])));
}

/**
 * Takes all that this thread does for one stretch, of which it notes the functions that run, if it can.
 * @param {Stretch} stretch
 */
function learnFunctions(stretch) {
  if (!profiler.isFree) {
    learnLoadedFiles(stretch);
    return;
  }
  onUnwatchedWork(() => stretch.markUnwatched());
  profiler.count((script, functions) => stretch.use(placesThatRan(script, functions)));
}

module.exports = {
  Stretch,
  TOP_LEVEL,
  learnFunctions,
  learnLoadedFiles,
  learnRunnersOwnFiles,
  onUnwatchedWork,
  placesThatRan,
};
