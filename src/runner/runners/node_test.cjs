// Has Node's own runner report each test, and run only the files that a partial run is asked for.
"use strict";

const { relative, resolve } = require("node:path");
const { reportBrokenFile, reportStrayError, runningTest, testNamer } = require("../runtimes/node_results.cjs");
const { attempt, beforeCall, claim, isClaimed, learns, report, root, selectedFiles } = require("../runtimes/reporting.cjs");

/**
 * Whether this is the test that the runner makes up for a file which defines none, or which crashes.
 * @param {any} test
 */
function standsForFile(test) {
  return test.nesting === 0 && resolve(test.name) === test.file;
}

/** Turns the events of this process's tests into rows. */
class Listener {
  nameTest = testNamer();
  /** @type {string[]} The titles of the test that is being reported, and of those around it. */
  titles = [];
  hasStarted = false;

  /** @param {string} main The test file, or nothing if this process runs several. */
  constructor(main) {
    this.main = main;
    this.file = main;
  }

  /** @param {string} event @param {any} data */
  hear(event, data) {
    if (!this.hasStarted) report("planned", 0);
    this.hasStarted = true;
    if (event === "test:start") {
      this.titles.splice(data.nesting, Infinity, data.name);
      if (!this.main && data.nesting === 0) this.file = data.entryFile ?? data.file ?? root;
    } else if (event === "test:pass" || event === "test:fail") {
      this.end(data, event === "test:pass");
    } else if (event === "test:plan" && data.nesting === 0) {
      report("finished");
    } else if (event === "test:diagnostic" && /^(Error|Warning): .* asynchronous activity/s.test(data.message)) {
      reportStrayError(this.main);
    }
  }

  /** @param {any} test @param {boolean} hasPassed */
  end(test, hasPassed) {
    const isSkipped = test.skip || test.todo || (hasPassed && test.expectFailure);
    if (test.details?.type === "suite") {
      const cause = test.details.error?.failureType;
      if (!hasPassed && !isSkipped && cause !== "subtestsFailed") reportStrayError(this.file);
    } else if (!this.main && standsForFile(test)) {
      if (!hasPassed) reportBrokenFile(this.file);
    } else {
      const fields = this.nameTest(this.file, [...this.titles.slice(0, test.nesting), test.name]);
      const outcome = hasPassed ? "passed" : "failed";
      report("test", isSkipped ? "skipped" : outcome, ...fields);
    }
  }
}

/** @param {{hear: (event: string, data: any) => void}} listener */
function listen(listener) {
  /** @type {unknown} */
  let ownStream;
  // The runner's events come from a stream whose own class is private.
  beforeCall(require("node:stream").Readable.prototype, "emit", ([event, data], stream) => {
    if (typeof event !== "string" || !event.startsWith("test:")) return;
    // A test may start a run of its own, which has another stream.
    ownStream ??= stream;
    if (stream === ownStream) listener.hear(event, data);
  });
}

/**
 * Hears the process that starts one for each file. Only it can tell that one of them has crashed.
 * @param {string} event
 * @param {any} data
 */
function hearParent(event, data) {
  if (event !== "test:fail" || !standsForFile(data)) return;
  if (data.details?.error?.failureType !== "subtestsFailed") reportBrokenFile(data.file);
}

/** Learns what this process uses. That includes its test files, and so tells whose work it is. */
function learn() {
  if (!learns) return;
  const { Stretch, learnFunctions } = require("../runtimes/node_usage.cjs");
  learnFunctions(new Stretch());
}

/** Learns what some other program has loaded. It may be a step of the build, or a runner that we do not know. */
function learnForAllTests() {
  if (!learns) return;
  const { Stretch, learnLoadedFiles } = require("../runtimes/node_usage.cjs");
  process.on("exit", () => attempt(() => learnLoadedFiles(Stretch.shared())));
}

/** @param {{main: string, home: string}} program */
exports.attach = ({ main, home }) => {
  if (isClaimed()) return;
  if (process.env.NODE_TEST_CONTEXT) {
    // `node --test` has started this process for one file.
    claim();
    if (selectedFiles()?.has(main) === false) process.exit(0);
    runningTest.group = relative(root, main);
    listen(new Listener(main));
    learn();
  } else if (!process.execArgv.includes("--test")) {
    if (!home && /test|spec/.test(relative(root, main))) {
      // A test file can also be run by itself.
      listen(new Listener(main));
      learn();
    } else {
      learnForAllTests();
    }
  } else if (/test-isolation[= ]none/.test(`${process.execArgv.join(" ")} ${process.env.NODE_OPTIONS}`)) {
    claim();
    listen(new Listener(""));
    learn();
  } else {
    report("planned", 0);
    process.on("exit", () => report("finished"));
    listen({ hear: hearParent });
  }
};
