// What Node's scripts share: the run's options, and its rows. `../reporting.rs` describes both.
"use strict";

// These are taken before a test can replace them with mocks.
const { openSync, readFileSync, realpathSync, writeSync } = require("node:fs");
const { join } = require("node:path");
const { threadId } = require("node:worker_threads");

const { GIT_AGENT_REPORTS: folder = "", GIT_AGENT_ROOT: givenRoot = "" } = process.env;
// Node names each module by its real path.
const root = attempt(() => realpathSync(givenRoot)) ?? givenRoot;
const failsFast = Boolean(process.env.GIT_AGENT_FAIL_FAST);
const learns = Boolean(process.env.GIT_AGENT_LEARN);
const measures = Boolean(process.env.GIT_AGENT_MEASURE);

/** This variable is set once a runner reports, so that a runner which one of its tests starts does not. */
const CLAIM = "GIT_AGENT_REPORTING";
/** This variable names the runner whose script is to hook the threads and workers that this process starts. */
const WORKERS_OF = "GIT_AGENT_WORKERS_OF";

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
 * Gives a function that writes one row to this thread's file with that extension.
 * @param {string} extension
 * @returns {(...fields: (string | number)[]) => void}
 */
function rowWriter(extension) {
  // Threads share a process's id, and a long run may use one id for two processes.
  const path = join(folder, `${process.pid}-${threadId}-${process.hrtime.bigint()}.${extension}`);
  /** @type {number | undefined} */
  let file;
  return (...fields) => {
    attempt(() => {
      const row = fields.map((field) => String(field).replace(/[\t\r\n]/g, " ")).join("\t");
      file ??= openSync(path, "a");
      writeSync(file, `${row}\n`);
    });
  };
}

/**
 * The rows of one of the files that hold the run's options, if there is that file.
 * @param {string} name
 */
function readOption(name) {
  const lines = attempt(() => readFileSync(join(folder, name), "utf8"))?.split("\n");
  return lines?.filter(Boolean).map((line) => line.split("\t"));
}

/** The absolute paths of the test files that a partial run is asked for. A whole run gives `undefined`. */
function selectedFiles() {
  const groups = readOption("only")?.map(([group]) => group);
  // A filter without a group is for a language that groups its tests by package.
  return groups && new Set(groups.filter(Boolean).map((group) => join(root, group)));
}

/** The lines to watch, by their file's path in the repository. */
function watchedLines() {
  const rows = readOption("watched") ?? [];
  return new Map(rows.map(([path, lines]) => [path, lines.split(",").filter(Boolean).map(Number)]));
}

/**
 * The path of a file in the repository, unless it is outside it or belongs to an installed package.
 * @param {unknown} file
 */
function projectPath(file) {
  if (typeof file !== "string" || !file.startsWith(`${root}/`)) return undefined;
  const path = file.slice(root.length + 1);
  return /(^|\/)node_modules\//.test(path) ? undefined : path;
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

/**
 * Calls `listener` before each call of a method.
 * @param {any} owner An object, or the prototype of a class.
 * @param {string} name
 * @param {(given: any[], self: any) => void} listener
 */
function beforeCall(owner, name, listener) {
  // A proxy keeps the method's own properties, such as its name.
  const value = new Proxy(owner[name], {
    apply(method, self, given) {
      attempt(() => listener(given, self));
      return Reflect.apply(method, self, given);
    },
  });
  Object.defineProperty(owner, name, { value, writable: true, configurable: true });
}

module.exports = {
  WORKERS_OF,
  failsFast,
  folder,
  learns,
  measures,
  root,
  attempt,
  beforeCall,
  claim,
  isClaimed,
  projectPath,
  report: rowWriter("tsv"),
  rowWriter,
  selectedFiles,
  watchedLines,
};
