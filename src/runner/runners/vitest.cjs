// Gives Vitest a reporter, which also chooses its files, and sets its coverage on the command line.
"use strict";

const { join } = require("node:path");
const { reportBrokenFile, reportFile, reportStrayError } = require("../runtimes/node_results.cjs");
const reporting = require("../runtimes/reporting.cjs");
const { WORKERS_OF, attempt, claim, failsFast, folder, learns, measures, report, selectedFiles } = reporting;

/** This variable tells Vitest's workers to learn what their tests use, and which loaders to watch for that. */
const LEARNS = "GIT_AGENT_VITEST_LEARNS";

/**
 * Lists a file or a suite, and all the suites and tests inside it.
 * @param {any} task
 * @param {string[]} titles
 * @returns {{task: any, titles: string[]}[]}
 */
function walk(task, titles = []) {
  const inside = (task.tasks ?? []).flatMap((/** @type {any} */ child) => walk(child, [...titles, child.name]));
  return [{ task, titles }, ...inside];
}

/** @param {any} test */
function statusOf(test) {
  if (test.result?.state === "fail") return "failed";
  // `test.fails` passes when its body fails, which proves nothing.
  return test.result?.state === "pass" && !test.fails ? "passed" : "skipped";
}

/** @param {any} task */
function hasEnded(task) {
  return ["skip", "todo"].includes(task.mode) || ["pass", "fail", "skip", "todo"].includes(task.result?.state);
}

/** @param {any} file */
function reportTests(file) {
  const tests = walk(file).filter(({ task }) => !task.tasks);
  reportFile(
    file.filepath,
    tests.map(({ task, titles }) => ({ titles, status: statusOf(task) })),
  );
}

/**
 * Reports the errors of a file and of its suites' hooks, and says whether all its tests had their turn.
 * @param {any} file
 */
function reportSuiteErrors(file) {
  if (!file.tasks.length && file.result?.state === "fail") {
    reportBrokenFile(file.filepath);
    return true;
  }
  let isWhole = hasEnded(file);
  for (const { task } of walk(file)) {
    if (!task.tasks || !task.result?.errors?.length) continue;
    task.result.errors.forEach(() => reportStrayError(file.filepath));
    // After a `beforeAll` has failed, Vitest calls the suite's tests skipped.
    if (walk(task).every((inner) => inner.task.tasks || statusOf(inner.task) === "skipped")) isWhole = false;
  }
  return isWhole;
}

/**
 * Narrows the list of files that Vitest has found.
 * @param {any} vitest
 * @param {Set<string>} selected
 */
function select(vitest, selected) {
  // The method has moved in version 3, and a file was a pair before version 2.
  const finder = vitest.specifications ?? vitest;
  const { filterTestsBySource } = finder;
  if (!filterTestsBySource) return;
  finder.filterTestsBySource = (/** @type {any[]} */ files) => {
    const kept = files.filter((file) => selected.has(file.moduleId ?? file[1]));
    if (!kept.length) {
      vitest.config.passWithNoTests = true;
      report("finished");
    }
    return filterTestsBySource.call(finder, kept);
  };
}

/** @param {any} vitest */
function askWorkersToLearn(vitest) {
  const settings = [vitest, ...(vitest.projects ?? [])].map((project) => project.config);
  // What a global setup loads or starts may serve any test, and we would not see it.
  if (settings.some(({ globalSetup }) => globalSetup?.length)) return;
  const hasOtherLoaders = settings.some(({ pool, server }) => /^vm/.test(pool) || server?.deps?.external?.length);
  process.env[LEARNS] = hasOtherLoaders ? "all loaders" : "Vite";
}

class Reporter {
  /** @type {any} */
  vitest;
  isOver = false;

  /** @param {any} vitest */
  onInit(vitest) {
    this.vitest = vitest;
    report("planned", 0);
    // Otherwise Vitest writes a snapshot that is missing, and lets its test pass.
    attempt(() => (vitest.config.snapshotOptions.updateSnapshot = "none"));
    const selected = selectedFiles();
    if (selected) attempt(() => select(vitest, selected));
    if (learns) attempt(() => askWorkersToLearn(vitest));
    process.env[WORKERS_OF] = "vitest";
  }

  /** @param {[string][]} updates */
  onTaskUpdate(updates) {
    attempt(() => {
      const tasks = updates.map(([id]) => this.vitest.state.idMap.get(id));
      tasks.filter((task) => task?.filepath && hasEnded(task)).forEach(reportTests);
    });
  }

  onTestRunEnd() {
    if (this.isOver) return;
    this.isOver = true;
    attempt(() => {
      const { state, isCancelling } = this.vitest;
      const files = state.getFiles();
      files.forEach(reportTests);
      const areWhole = files.map(reportSuiteErrors);
      state.getUnhandledErrors().forEach(() => reportStrayError());
      if (areWhole.every(Boolean) && !isCancelling) report("finished");
    });
  }

  /** This is what `onTestRunEnd` was called before version 3. */
  onFinished() {
    this.onTestRunEnd();
  }
}

/**
 * The options that turn coverage on, if one of Vitest's packages for that is installed.
 * @param {string} home
 */
function coverageOptions(home) {
  const provider = ["v8", "istanbul"].find((name) =>
    attempt(() => require.resolve(`@vitest/coverage-${name}`, { paths: [home] })),
  );
  if (!provider) return undefined;
  const coverage = join(folder, `coverage-${process.pid}`);
  const settings = ["enabled", `provider=${provider}`, "reporter=lcovonly", `reportsDirectory=${coverage}`];
  return settings.map((setting) => `--coverage.${setting}`);
}

/**
 * Takes the project's options of one kind off the command line, since Vitest refuses an option that is given twice.
 * @param {RegExp} option
 */
function removeOptions(option) {
  const { argv } = process;
  const takesValue = /^--(bail|coverage\.(provider|reporter|reportsDirectory))$/;
  for (let at = argv.length - 1; at > 1; at--) {
    if (!option.test(argv[at])) continue;
    const hasValue = takesValue.test(argv[at]) || /^(true|false)$/.test(argv[at + 1]);
    argv.splice(at, hasValue ? 2 : 1);
  }
}

exports.hasOwnCoverage = true;
exports.workerPackages = ["tinypool", "vitest"];

exports.attachWorker = () => {
  if (process.env[LEARNS]) require("./vitest_usage.cjs").learn(process.env[LEARNS] === "all loaders");
};

/** @param {{home: string}} program */
exports.attach = ({ home }) => {
  const { argv } = process;
  if (["bench", "init", "list"].includes(argv[2]) || !claim()) return;
  Object.defineProperty(globalThis, Symbol.for("git-agent.vitest-reporter"), { value: Reporter });
  removeOptions(/^--bail(=|$)/);
  const reporter = join(__dirname, "../runtimes/vitest_reporter.mjs");
  const options = ["--reporter=default", `--reporter=${reporter}`, `--bail=${failsFast ? 1 : 0}`];
  const measuring = coverageOptions(home);
  if (measuring) report("measurable");
  if (measuring && measures) {
    removeOptions(/^--(no-)?coverage(\.(enabled|provider|reporter|reportsDirectory))?(=|$)/);
    options.push(...measuring);
  } else if (selectedFiles()) {
    removeOptions(/^--(no-)?coverage(\.enabled)?(=|$)/);
    options.push("--coverage.enabled=false");
  }
  argv.splice(argv.includes("--") ? argv.indexOf("--") : argv.length, 0, ...options);
};
