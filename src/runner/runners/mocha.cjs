// Has Mocha report each test, go on after a failure, and load only the files that a partial run needs.
"use strict";

const { readFileSync } = require("node:fs");
const { resolve } = require("node:path");
const { reportBrokenFile, reportStrayError, testNamer } = require("../runtimes/node_results.cjs");
const { attempt, beforeCall, claim, failsFast, isClaimed, report, selectedFiles } = require("../runtimes/reporting.cjs");

/** @type {Record<string, string | undefined>} */
const STATUS_BY_EVENT = { pass: "passed", fail: "failed", pending: "skipped" };

const DEFINES_TESTS = /^\s*(describe|context|it|specify|suite|test)(\.\w+)?\s*\(/m;
/** Finds a hook outside any suite, a new global, and a change to the assertions. */
const SETS_UP_OTHERS =
  /^((before|after)(Each)?|setup|teardown|suite(Setup|Teardown))\s*\(|^(global|globalThis|process\.env)\.\w+\s*=|^chai\.(use|should)\(/m;

/**
 * Whether a file serves only its own tests. Mocha loads all files into one process, so others may need it.
 * @param {string} file
 */
function standsAlone(file) {
  const text = attempt(() => readFileSync(file, "utf8")) ?? "";
  return DEFINES_TESTS.test(text) && !SETS_UP_OTHERS.test(text);
}

/** @param {any} mocha */
function select(mocha) {
  const selected = selectedFiles();
  if (!selected) return;
  mocha.files = mocha.files.filter((/** @type {string} */ file) => selected.has(resolve(file)) || !standsAlone(file));
  mocha.options.failZero = false;
}

/** Turns the events of one run into rows. */
class Listener {
  nameTest = testNamer();
  /** @type {string[] | undefined} The fields that name the test which has started and not ended. */
  running;
  endedTests = 0;
  hasFailedHook = false;

  /** @param {any} runner */
  constructor(runner) {
    this.runner = runner;
  }

  /** @param {string} event @param {any} test */
  hear(event, test) {
    const status = STATUS_BY_EVENT[event];
    if (event === "start") report("planned", this.runner.total ?? 0);
    else if (event === "test") this.start(test);
    else if (event === "end" && this.isWhole()) report("finished");
    else if (status) this.end(test, status);
  }

  /** @param {any} test */
  start(test) {
    // A test that is tried again starts twice.
    if (this.isRunning(test)) return;
    this.running = this.nameTest(test.file, test.titlePath());
    // This holds if the process ends inside the test.
    report("test", "failed", ...this.running);
  }

  /** @param {any} test */
  isRunning(test) {
    return this.running?.[1] === test.titlePath().join(" > ");
  }

  /** @param {any} test A test, a hook, or what Mocha makes up for an error outside both. @param {string} status */
  end(test, status) {
    if (test.type === "hook") {
      this.hasFailedHook = true;
      this.running = undefined;
    }
    if (!test.file) {
      reportStrayError();
    } else if (test.type === "hook") {
      report("test", "broken", ...this.nameTest(test.file, test.titlePath()));
    } else if (this.running && this.isRunning(test)) {
      report("test", status, ...this.running);
      this.running = undefined;
      this.endedTests += 1;
    } else {
      report("test", status, ...this.nameTest(test.file, test.titlePath()));
      if (status === "skipped") this.endedTests += 1;
    }
  }

  isWhole() {
    // With `--parallel` the number of tests is not known.
    return this.runner.total ? this.endedTests >= this.runner.total : !this.hasFailedHook;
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

/** @param {{home: string}} program */
exports.attach = ({ home }) => {
  if (isClaimed()) return;
  const loaded = require(home);
  const Mocha = loaded.default ?? loaded;
  hookLoading(Mocha);
  /** @type {Listener | undefined} */
  let listener;
  // The claim waits until files are loaded or run, because Mocha's first process may only start a second one.
  beforeCall(Mocha.prototype, "run", (_, mocha) => {
    if (claim()) select(mocha);
  });
  beforeCall(Mocha.Runner.prototype, "emit", ([event, test], runner) => {
    listener ??= new Listener(runner);
    if (listener.runner === runner) listener.hear(event, test);
  });
  beforeCall(Mocha.Suite.prototype, "bail", (given) => {
    if (given.length && !listener) given[0] = failsFast;
  });
};
