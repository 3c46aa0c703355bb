// Has ava report each test, go on after a failure, and run only the files that a partial run is asked for.
"use strict";

const { relative } = require("node:path");
const { pathToFileURL } = require("node:url");
const { reportBrokenFile, reportStrayError } = require("../runtimes/node_results.cjs");
const { WORKERS_OF, beforeCall, claim, learns, report, root, selectedFiles } = require("../runtimes/reporting.cjs");

/** The events which say that something failed outside a file's tests. */
const STRAY_ERRORS = ["hook-failed", "internal-error", "process-exit", "uncaught-exception", "unhandled-rejection"];
/** The events which say that a file could not be run. */
const FILE_FAILURES = ["missing-ava-import", "worker-failed"];

/** The files that have declared a test. */
const loadedFiles = new Set();
/** The files that have not ended, and the tests that were selected and have no result. */
const pending = new Set();

/**
 * The status that an event gives its test, if any. Each test has several events, and the last holds.
 * @param {any} event
 */
function statusAfter(event) {
  switch (event.type) {
    // A test that `.only` or `--match` passes over is never selected.
    case "declared-test":
      return "skipped";
    // It stays failed if its file crashes or times out.
    case "selected-test":
      return event.skip || event.todo ? "skipped" : "failed";
    // `test.failing` passes when its body fails, which proves nothing.
    case "test-passed":
      return event.knownFailing ? "skipped" : "passed";
    case "test-failed":
      return "failed";
    default:
      return undefined;
  }
}

/** @param {any} event */
function reportEvent(event) {
  const { type, testFile: file, title } = event;
  const status = statusAfter(event);
  if (status) {
    report("test", status, relative(root, file), title, title, "");
    loadedFiles.add(file);
    if (type === "selected-test" && status === "failed") pending.add(`${file}\t${title}`);
    else pending.delete(`${file}\t${title}`);
  } else if (STRAY_ERRORS.includes(type)) {
    if (file && !loadedFiles.has(file)) reportBrokenFile(file);
    else reportStrayError(file);
  } else if (FILE_FAILURES.includes(type) && !loadedFiles.has(file)) {
    reportBrokenFile(file);
  }
  if (type === "worker-finished" || type === "worker-failed") pending.delete(file);
}

/**
 * Narrows the plan of a run to the selected files, and listens to the run's events.
 * @param {{files: string[], status: any}} plan
 */
function follow({ files, status }) {
  report("planned", 0);
  process.on("exit", () => pending.size || report("finished"));
  const selected = selectedFiles();
  if (selected) {
    // ava goes on to run this very array, and fails if it is empty.
    files.splice(0, Infinity, ...files.filter((file) => selected.has(file)));
    if (!files.length) process.exit(0);
  }
  for (const file of files) pending.add(file);
  beforeCall(status, "emitStateChange", ([event]) => reportEvent(event));
}

exports.workerPackages = ["ava"];

// Each worker runs one file.
exports.attachWorker = () => {
  if (!learns) return;
  const { Stretch, learnFunctions } = require("../runtimes/node_usage.cjs");
  learnFunctions(new Stretch());
};

/** @param {{home: string}} program */
exports.attach = ({ home }) => {
  if (!claim()) return;
  process.env[WORKERS_OF] = "ava";
  // What follows `--` is for the test files.
  const { argv } = process;
  argv.splice(argv.includes("--") ? argv.indexOf("--") : argv.length, 0, "--no-fail-fast");
  // ava takes no reporter from outside, and its TAP would replace the output that people read. It announces a run
  // through this package. The import is done long before ava has read its settings and found its files.
  const emittery = pathToFileURL(require.resolve("emittery", { paths: [home] }));
  import(emittery.href)
    .then(({ default: Emittery }) => {
      beforeCall(Emittery.prototype, "emit", ([event, plan]) => event === "run" && follow(plan));
    })
    .catch(() => {});
};
