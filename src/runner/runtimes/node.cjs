// Finds out what this process or thread is to a run, and loads the scripts for that.
"use strict";

const { existsSync, realpathSync } = require("node:fs");
const { join } = require("node:path");
const { isMainThread } = require("node:worker_threads");
const { WORKERS_OF, attempt, folder, isClaimed, measures, selectedFiles, watchedLines } = require("./reporting.cjs");

/**
 * @typedef {object} Program What this process runs.
 * @property {string} main The real path of its main script.
 * @property {string} home The folder of the installed package that holds that script, if any does.
 * @property {string} packageName The name of that package.
 *
 * @typedef {object} Reporter What a runner's script exports.
 * @property {(program: Program) => void} attach Hooks the runner, before its own code starts.
 * @property {() => void} [attachWorker] Hooks a thread or a process in which the runner has its tests run.
 * @property {string[]} [workerPackages] The packages that hold the main script of such a process.
 * @property {boolean} [hasOwnCoverage] Whether the runner measures lines itself, so that we must not.
 */

function watchLines() {
  const watched = new Map([...watchedLines()].filter(([path]) => /\.[cm]?[jt]s$/.test(path)));
  if (watched.size && !measures) require("./node_lines.cjs").watchLines(watched);
}

/** Gives the functions of a scratch tree the way to report their calls. Few runs need it, so it is loaded late. */
function offerWatch() {
  /** @type {typeof import("./node_calls.cjs").watch | undefined} */
  let watch;
  /** @type {typeof import("./node_calls.cjs").watch} */
  const value = (label, global, self, given, body) => {
    watch ??= attempt(() => require("./node_calls.cjs").watch);
    return watch ? watch(label, global, self, given, body) : body();
  };
  Object.defineProperty(process, "gitAgentWatch", { value, writable: true, configurable: true });
}

/**
 * The reporter for a package. Any program that has none may use Node's own runner.
 * @param {string} packageName
 * @returns {Reporter}
 */
function reporterFor(packageName) {
  const own = join(__dirname, "../runners", `${packageName}.cjs`);
  return require(existsSync(own) ? own : join(__dirname, "../runners/node-test.cjs"));
}

/** @returns {Program} */
function findProgram() {
  const main = attempt(() => realpathSync(process.argv[1])) ?? "";
  const [, home = "", packageName = ""] = main.match(/^(.*\/node_modules\/((?:@[^/]+\/)?[^/]+))\//) ?? [];
  return { main, home, packageName };
}

/**
 * Hooks this thread if it is a worker of the runner that reports, and says whether it is.
 * @param {Program} program
 */
function attachWorker({ packageName }) {
  const runner = process.env[WORKERS_OF];
  if (!runner) return false;
  const reporter = reporterFor(runner);
  if (isMainThread && !reporter.workerPackages?.includes(packageName)) return false;
  attempt(() => reporter.attachWorker?.());
  if (!reporter.hasOwnCoverage) watchLines();
  return true;
}

function start() {
  offerWatch();
  const program = findProgram();
  // Other programs' threads, such as a compiler's, are left alone.
  if (attachWorker(program) || !isMainThread) return;
  if (["npm", "pnpm", "yarn", "corepack"].includes(program.packageName)) {
    // The shim took itself off the PATH, and a package's script may set NODE_OPTIONS anew.
    process.env.PATH = `${join(__dirname, "../bin")}:${process.env.PATH}`;
    return;
  }
  if (program.home && !isClaimed() && selectedFiles()) attempt(() => require("./node_partial.cjs").passOver(program));
  const reporter = reporterFor(program.packageName);
  attempt(() => reporter.attach(program));
  if (!reporter.hasOwnCoverage) watchLines();
}

if (folder) attempt(start);
