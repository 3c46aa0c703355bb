// Names tests in the same way for all of Node's runners, and reports how each ended.
"use strict";

const { relative } = require("node:path");
const { report, root } = require("./reporting.cjs");

/** The test that this thread is running, as far as its runner's script knows. */
const runningTest = { group: "", title: "" };

/** The statuses, from the best to the worst. */
const STATUSES = ["skipped", "passed", "broken", "failed"];

/**
 * Gives a function that makes the fields which name a test. Two tests may have one title, and then
 * count as cases of one test.
 */
function testNamer() {
  /** @type {Map<string, number>} */
  const timesNamed = new Map();
  /**
   * @param {string} file
   * @param {string[]} titles The titles of the suites around the test, and then its own.
   */
  return (file, titles) => {
    const group = relative(root, file);
    const name = titles.join(" > ");
    const times = (timesNamed.get(`${group}\t${name}`) ?? 0) + 1;
    timesNamed.set(`${group}\t${name}`, times);
    return [group, name, titles[titles.length - 1] ?? "", times > 1 ? ` #${times}` : ""];
  };
}

/** @type {Map<string, number>} */
const worstByTest = new Map();

/**
 * Reports all the tests of a file. A runner may run it once for each of its projects, and then each
 * test's worst result holds.
 * @param {string} file
 * @param {{titles: string[], status: string}[]} tests
 */
function reportFile(file, tests) {
  const nameTest = testNamer();
  for (const { titles, status } of tests) {
    const fields = nameTest(file, titles.filter(Boolean));
    const key = fields.join("\t");
    if (STATUSES.indexOf(status) <= (worstByTest.get(key) ?? -1)) continue;
    worstByTest.set(key, STATUSES.indexOf(status));
    report("test", status, ...fields);
  }
}

/**
 * Reports that a file could not be loaded.
 * @param {string} file
 */
function reportBrokenFile(file) {
  report("test", "broken", relative(root, file), "", "", "");
}

/** @type {Map<string, number>} */
const strayErrorsByPlace = new Map();

/**
 * Reports an error that belongs to no test. Each is a case of its own, so that an old one excuses no new one.
 * @param {string} [file] The test file that caused it, where that is certain.
 */
function reportStrayError(file) {
  const place = file ? ` in ${relative(root, file)}` : "";
  const times = (strayErrorsByPlace.get(place) ?? 0) + 1;
  strayErrorsByPlace.set(place, times);
  report("test", "broken", "", "an error outside any test", "", times > 1 ? `${place} #${times}` : place);
}

module.exports = { reportBrokenFile, reportFile, reportStrayError, runningTest, testNamer };
