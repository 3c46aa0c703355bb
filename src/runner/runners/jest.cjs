// Has Jest write its JSON report, and its coverage of the watched files.
"use strict";

const { join, relative } = require("node:path");
const { addOptions, folder, root, watchedLines } = require("../runtimes/reporting.cjs");

exports.hasOwnCoverage = true;

exports.attach = () => {
  const results = join(folder, `${process.pid}.jest.json`);
  const coverage = join(folder, `coverage-${process.pid}`);
  const measuring = ["--coverage", "--coverageReporters=lcovonly", `--coverageDirectory=${coverage}`];
  for (const path of watchedLines().keys()) measuring.push(`--collectCoverageFrom=${relative(".", join(root, path))}`);
  addOptions(["--json", `--outputFile=${results}`], measuring);
};
