// Changes Jest's settings once it has read them, which works whatever its command line and its files say.
"use strict";

const Module = require("node:module");
const { join, relative } = require("node:path");
const reporting = require("../runtimes/reporting.cjs");
const { WORKERS_OF, attempt, claim, failsFast, folder, learns, measures, report, root } = reporting;
const { selectedFiles, watchedLines } = reporting;

/** This variable tells Jest's workers to learn what their tests use. */
const LEARNS = "GIT_AGENT_JEST_LEARNS";

function learn() {
  attempt(() => require("./jest_usage.cjs").learn());
}

/**
 * The settings with which Jest measures the watched files.
 * @param {{rootDir: string}[]} projects
 */
function coverageSettings(projects) {
  const files = [...watchedLines().keys()].map((path) => join(root, path));
  const paths = projects.flatMap(({ rootDir }) => files.map((file) => relative(rootDir, file)));
  return {
    collectCoverage: true,
    collectCoverageFrom: paths.map((path) => path.replace(/[(){}+]/g, "\\$&")),
    coverageDirectory: join(folder, `coverage-${process.pid}`),
    coverageReporters: ["lcovonly"],
    coverageThreshold: undefined,
  };
}

/** @param {{globalConfig: any, configs: any[]}} read */
function withOurSettings(read) {
  const settings = { ...read.globalConfig };
  settings.reporters = [...(settings.reporters ?? [["default", {}]]), [join(__dirname, "jest_reporter.cjs"), {}]];
  settings.bail = failsFast ? 1 : 0;
  // Otherwise Jest writes a snapshot that is missing, and lets its test pass.
  settings.updateSnapshot = "none";
  if (selectedFiles()) {
    require("./jest_filter.cjs").projectFilter = settings.skipFilter ? undefined : settings.filter;
    settings.filter = join(__dirname, "jest_filter.cjs");
    settings.skipFilter = false;
    settings.passWithNoTests = true;
    settings.collectCoverage = false;
  }
  if (measures) Object.assign(settings, coverageSettings(read.configs));
  report("measurable");
  // What a global setup loads or starts may serve any test, and we would not see it.
  if (learns && ![settings, ...read.configs].some((project) => project.globalSetup)) {
    learn();
    process.env[LEARNS] = "1";
  }
  process.env[WORKERS_OF] = "jest";
  return { ...read, globalConfig: Object.freeze(settings) };
}

/** @param {any} jestConfig The package `jest-config`. */
function hookSettings(jestConfig) {
  const { readConfigs } = jestConfig;
  jestConfig.readConfigs = async (/** @type {any[]} */ ...given) => {
    const read = await readConfigs(...given);
    return (claim() && attempt(() => withOurSettings(read))) || read;
  };
}

exports.hasOwnCoverage = true;
exports.workerPackages = ["jest-worker"];

exports.attachWorker = () => {
  if (process.env[LEARNS]) learn();
};

exports.attach = () => {
  // The Jest that was started may hand over to the project's own, so we wait to see which is loaded.
  const loader = /** @type {any} */ (Module);
  const load = loader._load;
  let isHooked = false;
  loader._load = function (/** @type {any[]} */ ...given) {
    const loaded = load.apply(this, given);
    if (given[0] === "jest-config" && !isHooked) {
      isHooked = true;
      attempt(() => hookSettings(loaded));
    }
    return loaded;
  };
};
