// Has Mocha report each test, go on after a failure, and load only the files that a partial run needs.
"use strict";

const { readFileSync } = require("node:fs");
const { resolve } = require("node:path");
const { reportBrokenFile, reportStrayError, runningTest, testNamer } = require("../runtimes/node_results.cjs");
const reporting = require("../runtimes/reporting.cjs");
const { fileOf, watchDefinitions } = require("./mocha_files.cjs");
const { attempt, beforeCall, claim, failsFast, isClaimed, learns, projectPath, report, selectedFiles } = reporting;

/** @type {Record<string, string | undefined>} */
const STATUS_BY_EVENT = { pass: "passed", fail: "failed", pending: "skipped" };

const DEFINES_TESTS = /^\s*(describe|context|it|specify|suite|test)(\.\w+)?\s*\(/m;
/** These find a hook outside any suite, a new global, a change to the assertions, and an export. */
const SETS_UP_OTHERS = [
  /^((before|after)(Each)?|setup|teardown|suite(Setup|Teardown))\s*\(/m,
  /^(global|globalThis|process\.env)\.\w+\s*=/m,
  /^chai\.(use|should)\(/m,
  /^(module\.)?exports?\b/m,
];

/**
 * Whether a file serves only its own tests. Mocha loads all files into one process, so others may need it.
 * @param {string} file
 */
function standsAlone(file) {
  const text = attempt(() => readFileSync(file, "utf8")) ?? "";
  return DEFINES_TESTS.test(text) && !SETS_UP_OTHERS.some((sign) => sign.test(text));
}

/** @param {any} mocha */
function select(mocha) {
  const selected = selectedFiles();
  if (!selected) return;
  mocha.files = mocha.files.filter((/** @type {string} */ file) => selected.has(resolve(file)) || !standsAlone(file));
  mocha.options.failZero = false;
}

/**
 * Drops the tests of the files that were loaded only because others may need them.
 * @param {any} root The suite that holds all others.
 */
function dropUnselected(root) {
  const selected = selectedFiles();
  if (!selected) return;
  const isWanted = (/** @type {any} */ it) => !fileOf(it) || selected.has(resolve(fileOf(it)));
  root.suites = root.suites.filter(isWanted);
  root.tests = root.tests.filter(isWanted);
}

/** Turns the events of one run into rows. */
class Listener {
  nameTest = testNamer();
  /** @type {string[] | undefined} The fields that name the test which has started and not ended. */
  running;
  plannedTests = 0;
  endedTests = 0;
  hasFailedHook = false;

  /** @param {any} runner */
  constructor(runner) {
    this.runner = runner;
  }

  /** @param {string} event @param {any} test */
  hear(event, test) {
    const status = STATUS_BY_EVENT[event];
    if (event === "start") this.plan();
    else if (event === "test") this.start(test);
    else if (event === "end" && this.isWhole()) report("finished");
    else if (status) this.end(test, status);
  }

  plan() {
    // The runner's own total was taken before a focus dropped the other tests.
    if (this.runner.total) this.plannedTests = this.runner.grepTotal(this.runner.suite);
    report("planned", this.plannedTests);
  }

  /** @param {any} test */
  start(test) {
    // A test that is tried again starts twice.
    if (this.isRunning(test)) return;
    this.running = this.nameTest(fileOf(test), test.titlePath());
    runningTest.group = this.running[0];
    runningTest.title = test.title;
    // This holds if the process ends inside the test.
    report("test", "failed", ...this.running);
  }

  /** @param {any} test */
  isRunning(test) {
    return this.running?.[1] === test.titlePath().join(" > ");
  }

  /** @param {any} test A test, a hook, or what Mocha makes up for an error outside both. @param {string} status */
  end(test, status) {
    Object.assign(runningTest, { group: "", title: "" });
    if (test.type === "hook") {
      this.hasFailedHook = true;
      this.running = undefined;
    }
    if (!test.file) {
      reportStrayError();
    } else if (test.type === "hook") {
      report("test", "broken", ...this.nameTest(fileOf(test), test.titlePath()));
    } else if (this.running && this.isRunning(test)) {
      report("test", status, ...this.running);
      this.running = undefined;
      this.endedTests += 1;
    } else {
      report("test", status, ...this.nameTest(fileOf(test), test.titlePath()));
      if (status === "skipped") this.endedTests += 1;
    }
  }

  isWhole() {
    // With `--parallel` the number of tests is not known.
    return this.plannedTests ? this.endedTests >= this.plannedTests : !this.hasFailedHook;
  }
}

/**
 * Reports the file that Mocha could not load, at which it gives up the whole run.
 * @param {any} Mocha
 */
function hookLoading(Mocha) {
  const { loadFilesAsync } = Mocha.prototype;
  let isFirst = true;
  Mocha.prototype.loadFilesAsync = async function (/** @type {any[]} */ ...given) {
    // A test may make a Mocha of its own.
    if (!isFirst) return loadFilesAsync.apply(this, given);
    isFirst = false;
    let loading = "";
    attempt(() => {
      claim();
      watchDefinitions(Mocha, this.files);
      select(this);
      this.suite.bail(failsFast);
      this.suite.on("pre-require", (/** @type {unknown} */ _, /** @type {string} */ file) => (loading = file));
    });
    try {
      return await loadFilesAsync.apply(this, given);
    } catch (error) {
      report("planned", 0);
      if (loading) reportBrokenFile(resolve(loading));
      throw error;
    }
  };
}

/**
 * Learns what each test file uses, unless the project's own coverage has V8's counters.
 * @param {any} Mocha
 */
function learn(Mocha) {
  if (!require("../runtimes/node_profiler.cjs").isFree) return;
  const learner = new (require("./mocha_usage.cjs"))();
  /** @type {unknown} */
  let ownRunner;
  beforeCall(Mocha.Runner.prototype, "emit", ([event, subject], runner) => {
    ownRunner ??= runner;
    // With `--parallel` the runner is of another class, and the tests run where we do not watch.
    if (runner === ownRunner && runner.constructor === Mocha.Runner) learner.hear(event, subject);
  });
  beforeCall(Mocha.prototype, "loadFilesAsync", (_, { files }) => {
    for (const file of files.filter(standsAlone)) learner.privatePaths.add(projectPath(resolve(file)));
  });
}

/** @param {{home: string}} program */
exports.attach = ({ home }) => {
  if (isClaimed()) return;
  const loaded = require(home);
  const Mocha = loaded.default ?? loaded;
  hookLoading(Mocha);
  if (learns) attempt(() => learn(Mocha));
  /** @type {Listener | undefined} */
  let listener;
  // The claim waits until files are loaded or run, because Mocha's first process may only start a second one.
  beforeCall(Mocha.prototype, "run", (_, mocha) => {
    if (claim()) select(mocha);
  });
  beforeCall(Mocha.Runner.prototype, "run", (_, runner) => {
    // A test may start a runner of its own.
    if (!listener) dropUnselected(runner.suite);
  });
  beforeCall(Mocha.Runner.prototype, "emit", ([event, test], runner) => {
    listener ??= new Listener(runner);
    if (listener.runner === runner) listener.hear(event, test);
  });
  beforeCall(Mocha.Suite.prototype, "bail", (given) => {
    if (given.length && !listener) given[0] = failsFast;
  });
};
