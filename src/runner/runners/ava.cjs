// Has ava report each test, go on after a failure, and skip the files that are left out.
"use strict";

const { relative } = require("node:path");
const { pathToFileURL } = require("node:url");
const { attempt, claim, leftOutFiles, overhear, report, root } = require("../runtimes/reporting.cjs");

/** The events which say that a file failed outside its tests. */
const FILE_FAILURES = [
  "hook-failed",
  "internal-error",
  "missing-ava-import",
  "process-exit",
  "uncaught-exception",
  "unhandled-rejection",
  "worker-failed",
];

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
  if (!event.testFile) return;
  const group = relative(root, event.testFile);
  const status = statusAfter(event);
  if (status) report("test", status, group, event.title, event.title, "");
  else if (FILE_FAILURES.includes(event.type)) report("test", "broken", group, "", "", "");
}

/**
 * Takes the files that are left out from the plan of a run, and listens to the run's events.
 * @param {{files: string[], status: any}} plan
 */
function follow({ files, status }) {
  // ava goes on to run this very array.
  const leftOut = leftOutFiles();
  files.splice(0, Infinity, ...files.filter((file) => !leftOut.has(file)));
  const emitStateChange = status.emitStateChange.bind(status);
  status.emitStateChange = (/** @type {any} */ event) => {
    attempt(() => reportEvent(event));
    return emitStateChange(event);
  };
}

exports.usesThreads = true;

/** @param {{home: string}} program */
exports.attach = ({ home }) => {
  if (!claim()) return;
  // What follows `--` is for the test files.
  const { argv } = process;
  argv.splice(argv.includes("--") ? argv.indexOf("--") : argv.length, 0, "--no-fail-fast");
  // ava takes no reporter from outside, and its TAP would replace the output that people read. It announces a run
  // through this package. The import is done long before ava has read its settings and found its files.
  const emittery = pathToFileURL(require.resolve("emittery", { paths: [home] }));
  import(emittery.href)
    .then(({ default: Emittery }) => overhear(Emittery.prototype, (event, plan) => event === "run" && follow(plan)))
    .catch(() => {});
};
