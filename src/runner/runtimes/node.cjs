// Loads the reporter of the runner that this process is, and notes which of the watched lines run.
"use strict";

const { existsSync, readFileSync, realpathSync } = require("node:fs");
const { join, relative } = require("node:path");
const { attempt, folder, isClaimed, report, root, selectedFiles, watchedLines } = require("./reporting.cjs");

/**
 * @typedef {object} Program What this process runs.
 * @property {string} main The real path of its main script.
 * @property {string} home The folder of the installed package that holds that script, if any does.
 * @property {string} packageName The name of that package.
 *
 * @typedef {object} Reporter What a runner's script exports.
 * @property {(program: Program) => void} attach Hooks the runner, before its own code starts.
 * @property {boolean} [hasOwnCoverage] Whether the runner measures lines itself, so that we must not.
 * @property {boolean} [usesThreads] Whether the runner's tests run in worker threads.
 */

/** This variable tells worker threads to watch lines. Other programs' threads, such as a compiler's, are left alone. */
const WATCH_THREADS = "GIT_AGENT_WATCH_THREADS";

/**
 * Reports which watched lines of one script ran.
 * @param {import("node:inspector").Profiler.ScriptCoverage} script
 * @param {Map<string, number[]>} watched
 */
function reportLines({ url, functions }, watched) {
  const file = url.startsWith("file:") ? require("node:url").fileURLToPath(url) : url;
  const path = relative(root, file);
  const lines = watched.get(path);
  const text = lines && readFileSync(file, "utf8");
  // Offsets into code that was transformed say nothing about the file.
  if (!text || functions[0].ranges[0].endOffset !== text.length) return;
  // V8 lists a range before those inside it, so the innermost count is the one that stays.
  const counts = new Uint8Array(text.length);
  for (const range of functions.flatMap(({ ranges }) => ranges))
    counts.fill(Math.min(range.count, 1), range.startOffset, range.endOffset);
  const starts = [0, ...[...text.matchAll(/\n/g)].map((end) => (end.index ?? 0) + 1), text.length];
  const ran = new Set(
    lines.filter((line) => {
      // A closing brace at the start belongs to the block before, as in `} else {`.
      const lead = text.slice(starts[line - 1], starts[line]).search(/[^\s}]/);
      return counts[starts[line - 1] + lead];
    }),
  );
  report("lines", "ran", path, [...ran].join());
  report("lines", "missed", path, lines.filter((line) => !ran.has(line)).join());
}

/** Turns V8's coverage on, and reports the watched lines on exit. */
function watchLines() {
  // A second user of V8's counters would reset those of the project's own coverage.
  if (process.env.NODE_V8_COVERAGE || process.env.GIT_AGENT_MEASURE) return;
  const watched = new Map([...watchedLines()].filter(([path]) => /\.[cm]?js$/.test(path)));
  if (!watched.size) return;
  const session = new (require("node:inspector").Session)();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  process.on("exit", () =>
    session.post("Profiler.takePreciseCoverage", (error, taken) => {
      for (const script of error ? [] : taken.result) attempt(() => reportLines(script, watched));
    }),
  );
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

function start() {
  const main = attempt(() => realpathSync(process.argv[1])) ?? "";
  const [, home = "", packageName = ""] = main.match(/^(.*\/node_modules\/((?:@[^/]+\/)?[^/]+))\//) ?? [];
  if (["npm", "pnpm", "yarn", "corepack"].includes(packageName)) {
    // The shim took itself off the PATH, and a package's script may set NODE_OPTIONS anew.
    process.env.PATH = `${join(__dirname, "../bin")}:${process.env.PATH}`;
    return;
  }
  const program = { main, home, packageName };
  if (home && !isClaimed() && selectedFiles()) attempt(() => require("./node_partial.cjs").passOver(program));
  const reporter = reporterFor(packageName);
  reporter.attach(program);
  if (reporter.usesThreads) process.env[WATCH_THREADS] = "1";
  if (!reporter.hasOwnCoverage) watchLines();
}

if (folder) {
  if (require("node:worker_threads").isMainThread) attempt(start);
  else if (process.env[WATCH_THREADS]) attempt(watchLines);
}
