// The reporter that Jest is given. It reports the tests of each file as soon as that file has run.
"use strict";

const { reportBrokenFile, reportFile, reportStrayError } = require("../runtimes/node_results.cjs");
const { attempt, report } = require("../runtimes/reporting.cjs");

/** How Jest says that the process which ran a file has died. */
const WORKER_DIED = /child process exceptions|worker process .* (was terminated|crashed)|ran out of memory/;

/** @param {any} test */
function statusOf(test) {
  if (test.status === "failed") return "failed";
  // `test.failing` passes when its body fails, which proves nothing.
  return test.status === "passed" && !test.failing ? "passed" : "skipped";
}

/** @param {any} result */
function reportResult({ testFilePath: file, testResults, testExecError }) {
  const tests = testResults.map((/** @type {any} */ test) => ({
    titles: [...test.ancestorTitles, test.title],
    status: statusOf(test),
  }));
  reportFile(file, tests);
  if (!testExecError) return;
  if (tests.length) reportStrayError(file);
  else reportBrokenFile(file);
}

module.exports = class Reporter {
  endedFiles = 0;

  onRunStart() {
    report("planned", 0);
  }

  /** @param {unknown} _test @param {any} result */
  onTestResult(_test, result) {
    attempt(() => reportResult(result));
    if (!WORKER_DIED.test(result.testExecError?.message)) this.endedFiles += 1;
  }

  /** @param {unknown} _contexts @param {any} results */
  onRunComplete(_contexts, results) {
    if (results.runExecError) reportStrayError();
    if (this.endedFiles >= results.numTotalTestSuites) report("finished");
  }
};
