// Has Vitest write its JSON report, and its coverage if one of its packages for that is installed.
"use strict";

const { join } = require("node:path");
const { addOptions, attempt, folder } = require("../runtimes/reporting.cjs");

/** @param {string} home */
function coverageOptions(home) {
  const provider = ["v8", "istanbul"].find((name) =>
    attempt(() => require.resolve(`@vitest/coverage-${name}`, { paths: [home] })),
  );
  if (!provider) return undefined;
  const coverage = join(folder, `coverage-${process.pid}`);
  const settings = ["enabled", `provider=${provider}`, "reporter=lcovonly", `reportsDirectory=${coverage}`];
  return settings.map((setting) => `--coverage.${setting}`);
}

exports.hasOwnCoverage = true;

/** @param {{home: string}} program */
exports.attach = ({ home }) => {
  const results = join(folder, `${process.pid}.vitest.json`);
  addOptions(["--reporter=default", "--reporter=json", `--outputFile.json=${results}`], coverageOptions(home));
};
