// Has Mocha report each test, go on after a failure, and skip the files that are left out.
"use strict";

const { resolve } = require("node:path");
const { claim, isClaimed, leftOutFiles, overhear, reportTest, root } = require("../runtimes/reporting.cjs");

/** @type {Record<string, string | undefined>} */
const STATUS_BY_EVENT = { pass: "passed", fail: "failed", pending: "skipped" };

/** @param {{home: string}} program */
exports.attach = ({ home }) => {
  if (isClaimed()) return;
  const Mocha = require(home);
  /** @type {boolean | undefined} */
  let isReporting;
  overhear(Mocha.Runner.prototype, (event, test) => {
    const status = STATUS_BY_EVENT[event];
    if (status && isReporting) reportTest(test.type === "hook" ? "broken" : status, test.file ?? root, test.titlePath());
  });
  const { bail } = Mocha.Suite.prototype;
  Mocha.Suite.prototype.bail = function (/** @type {boolean[]} */ ...given) {
    return bail.apply(this, given.length ? [false] : []);
  };
  const { loadFilesAsync, run } = Mocha.prototype;
  Mocha.prototype.loadFilesAsync = function (/** @type {any[]} */ ...given) {
    const leftOut = leftOutFiles();
    this.files = this.files.filter((/** @type {string} */ file) => !leftOut.has(resolve(file)));
    return loadFilesAsync.apply(this, given);
  };
  // The claim waits for the run, because Mocha's first process may only start a second one.
  Mocha.prototype.run = function (/** @type {any[]} */ ...given) {
    isReporting ??= claim();
    return run.apply(this, given);
  };
};
