// Knows which file defines each of Mocha's tests.
//
// Mocha names the file that it was loading at the time. Where one test file imports another, that
// depends on which files a run loads, and a test must have the same name in every run.
"use strict";

const { resolve } = require("node:path");
const { fileURLToPath } = require("node:url");
const { attempt, beforeCall } = require("../runtimes/reporting.cjs");

/** @type {WeakMap<object, string>} For the suites and the tests that stand outside any other suite. */
const definingFiles = new WeakMap();

/** The file whose top level is running. Its frame is the last one above Node's loader. */
function fileBeingEvaluated() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  /** @type {{stack?: NodeJS.CallSite[]}} */
  const holder = {};
  try {
    Error.prepareStackTrace = (_, frames) => frames;
    Error.stackTraceLimit = 50;
    Error.captureStackTrace(holder);
    const names = (holder.stack ?? []).map((frame) => frame.getFileName() ?? "");
    const name = names[names.findIndex((it) => it.startsWith("node:internal/modules/")) - 1];
    return name?.startsWith("file:") ? fileURLToPath(name) : name;
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

/** @param {any} Mocha @param {string[]} files The test files of a whole run. */
exports.watchDefinitions = (Mocha, files) => {
  const testFiles = new Set(files.map((file) => resolve(file)));
  for (const method of ["addSuite", "addTest"]) {
    beforeCall(Mocha.Suite.prototype, method, ([added], parent) => {
      const file = parent.root && attempt(fileBeingEvaluated);
      if (testFiles.has(file)) definingFiles.set(added, file);
    });
  }
};

/** @param {any} subject A suite, a test or a hook. @returns {string} */
exports.fileOf = (subject) => {
  let outermost = subject;
  while (outermost.parent && !outermost.parent.root) outermost = outermost.parent;
  return definingFiles.get(outermost) ?? subject.file;
};
