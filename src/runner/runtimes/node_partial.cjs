// Keeps the other tools of a test script out of a partial run. Linters would take their time for each
// mutant and reject some, and a few tests can never reach the project's coverage floor.
"use strict";

const { join } = require("node:path");
const { beforeCall } = require("./reporting.cjs");

const LINTERS = [
  "@biomejs/biome",
  "dprint",
  "eslint",
  "jshint",
  "knip",
  "markdownlint-cli",
  "markdownlint-cli2",
  "oxfmt",
  "oxlint",
  "prettier",
  "semistandard",
  "standard",
  "stylelint",
  "ts-standard",
  "tslint",
  "xo",
];

/** @param {string} packageName */
function isLinting(packageName) {
  const words = process.argv.slice(2);
  // A formatter that prints its result may be a step of the build.
  if (words.some((word) => word.startsWith("--stdin"))) return false;
  if (packageName === "prettier") return words.some((word) => /^(-[clw]|--check|--list-different|--write)$/.test(word));
  return LINTERS.includes(packageName);
}

async function doNothing() {}

/** @param {string} home */
function turnOffC8(home) {
  require(join(home, "lib/commands/check-coverage.js")).checkCoverages = doNothing;
  require(join(home, "lib/commands/report.js")).outputReport = doNothing;
  beforeCall(require("node:child_process").ChildProcess.prototype, "spawn", ([options]) => {
    options.envPairs = options.envPairs.filter((/** @type {string} */ pair) => !pair.startsWith("NODE_V8_COVERAGE="));
  });
}

/**
 * nyc must still start the tests, because its settings may name modules that they need.
 * @param {string} home
 */
function turnOffNyc(home) {
  Object.assign(require(home).prototype, { addAllFiles: doNothing, checkCoverage: doNothing, report: doNothing });
  // Its own subcommands, such as `report`, start no tests.
  if (!/^(check-coverage|instrument|merge|report)$/.test(process.argv[2])) {
    process.argv.splice(2, 0, "--instrument=false");
  }
}

/** @param {import("./node.cjs").Program} program */
exports.passOver = ({ home, packageName }) => {
  if (isLinting(packageName)) process.exit(0);
  if (packageName === "c8") turnOffC8(home);
  if (packageName === "nyc") turnOffNyc(home);
};
