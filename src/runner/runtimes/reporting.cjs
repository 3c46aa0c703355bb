// What the reporters of Node's runners share. `../reporting.rs` describes the files that it reads and writes.
"use strict";

const { appendFileSync, readFileSync } = require("node:fs");
const { join, relative } = require("node:path");

const { GIT_AGENT_REPORTS: folder = "", GIT_AGENT_ROOT: root = "" } = process.env;
/** This variable is set once a runner reports, so that a runner which one of its tests starts does not. */
const CLAIM = "GIT_AGENT_REPORTING";

/**
 * Runs `action` and ignores its errors, since reporting must never be what fails a run.
 * @template T
 * @param {() => T} action
 */
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/**
 * Writes one row of this process's report.
 * @param {string[]} fields
 */
function report(...fields) {
  const line = fields.map((field) => field.replace(/\s+/g, " ")).join("\t");
  attempt(() => appendFileSync(join(folder, `${process.pid}.tsv`), `${line}\n`));
}

/**
 * The lines of one of the files that hold the run's options.
 * @param {string} name
 */
function readOption(name) {
  const text = attempt(() => readFileSync(join(folder, name), "utf8")) ?? "";
  return text.split("\n").filter(Boolean);
}

/** The absolute paths of the test files that need not run. */
function leftOutFiles() {
  return new Set(readOption("left-out").map((path) => join(root, path)));
}

/** The lines to watch, by their file's path in the repository. */
function watchedLines() {
  const rows = readOption("watched").map((line) => line.split("\t"));
  return new Map(rows.map(([path, lines]) => [path, lines.split(",").filter(Boolean).map(Number)]));
}

/** Whether a runner already reports, in this process or in one that started it. */
function isClaimed() {
  return Boolean(process.env[CLAIM]);
}

/** Makes the caller the runner that reports. It returns false if another one already is. */
function claim() {
  const isFree = !isClaimed();
  process.env[CLAIM] = "1";
  return isFree;
}

/** @type {Map<string, number>} */
const timesReported = new Map();

/**
 * Reports one test's result. Without `titles`, the result is that of the whole file.
 * @param {string} status
 * @param {string} file
 * @param {string[]} titles The titles of the suites around the test, and then its own.
 */
function reportTest(status, file, titles) {
  const group = relative(root, file);
  const name = titles.join(" > ");
  // Two tests may have one title, and then count as cases of one test.
  const times = (timesReported.get(group + name) ?? 0) + 1;
  timesReported.set(group + name, times);
  report("test", status, group, name, titles[titles.length - 1] ?? "", times > 1 ? ` #${times}` : "");
}

/**
 * Calls `listener` for each event that any instance of a class emits.
 * @param {any} prototype
 * @param {(event: string, data: any) => void} listener
 */
function overhear(prototype, listener) {
  const emit = prototype.emit;
  /** @param {string} event @param {any[]} rest */
  function overheard(event, ...rest) {
    attempt(() => listener(event, rest[0]));
    // @ts-expect-error It is called as a method.
    return emit.call(this, event, ...rest);
  }
  Object.defineProperty(prototype, "emit", { value: overheard, writable: true, configurable: true });
}

/**
 * Adds options to the command line of a runner that writes its own report and coverage.
 * @param {string[]} reporting The options that make it write its report.
 * @param {string[] | undefined} measuring The options that turn its coverage on, if it has any.
 */
function addOptions(reporting, measuring) {
  const { argv } = process;
  // The project may read a JSON report of its own, and after `--` our options would be taken for files.
  if (argv.some((word) => /^--(json|outputFile|$)/.test(word)) || !claim()) return;
  if (measuring) report("measurable");
  const measures = measuring && process.env.GIT_AGENT_MEASURE;
  const replaced = measures ? /^--(bail|coverage)(=|$)/ : /^--bail=/;
  argv.splice(0, Infinity, ...argv.filter((word) => !replaced.test(word)), ...reporting);
  if (measures) argv.push(...measuring);
}

module.exports = {
  folder,
  root,
  addOptions,
  attempt,
  claim,
  isClaimed,
  leftOutFiles,
  overhear,
  report,
  reportTest,
  watchedLines,
};
