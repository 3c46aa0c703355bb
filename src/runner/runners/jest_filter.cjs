// The module for Jest's `filter` setting, which keeps the test files that a partial run is asked for.
"use strict";

const { selectedFiles } = require("../runtimes/reporting.cjs");

/** @param {string[]} files */
async function filter(files) {
  const selected = selectedFiles();
  const kept = files.filter((file) => selected?.has(file));
  if (filter.projectFilter) {
    const projectFilter = require(filter.projectFilter);
    await projectFilter.setup?.();
    return projectFilter(kept);
  }
  // Jest 30 looks for paths in this list, and earlier versions for objects.
  return { filtered: [...kept, ...kept.map((test) => ({ test }))] };
}

/** The path of the project's own filter, if it has one. */
filter.projectFilter = /** @type {string | undefined} */ (undefined);

module.exports = filter;
