// Has Node's runner, Mocha, Jest and Vitest report each test, and notes which watched lines run.
// `../mod.rs` describes the files that it reads and writes.
"use strict";

const { appendFileSync, readFileSync, realpathSync } = require("node:fs");
const { join, relative } = require("node:path");

const { GIT_AGENT_REPORTS: folder = "", GIT_AGENT_ROOT: root = "" } = process.env;
/** Set once a runner reports, so that a runner which one of its tests starts does not. */
const CLAIM = "GIT_AGENT_REPORTING";

/**
 * Reporting must never be what fails a run.
 * @template T
 * @param {() => T} action
 */
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** @param {string[]} fields */
function report(...fields) {
  const line = fields.map((field) => field.replace(/\s+/g, " ")).join("\t");
  attempt(() => appendFileSync(join(folder, `${process.pid}.tsv`), `${line}\n`));
}

/** @param {string} name */
function asked(name) {
  return (attempt(() => readFileSync(join(folder, name), "utf8")) ?? "").split("\n").filter(Boolean);
}

function claim() {
  const isFree = !process.env[CLAIM];
  process.env[CLAIM] = "1";
  return isFree;
}

/** @type {Map<string, number>} */
const uses = new Map();

/** @param {string} status @param {string} file @param {string[]} titles */
function note(status, file, titles) {
  const [group, name] = [relative(root, file), titles.join(" > ")];
  // Two tests may have one title.
  const earlier = uses.get(group + name) ?? 0;
  uses.set(group + name, earlier + 1);
  report("test", status, group, name, titles[titles.length - 1] ?? "", earlier ? ` #${earlier + 1}` : "");
}

/** @param {any} prototype @param {(event: string, data: any) => void} listener */
function overhear(prototype, listener) {
  const emit = prototype.emit;
  /** @param {string} event @param {any[]} rest */
  function overheard(event, ...rest) {
    attempt(() => listener(event, rest[0]));
    // @ts-expect-error It is called as a method.
    return emit.call(this, event, ...rest);
  }
  Object.defineProperty(prototype, "emit", { value: overheard, writable: true, configurable: true });
}

/** @param {string} file */
function attachToNodeTest(file) {
  const isChild = Boolean(process.env.NODE_TEST_CONTEXT);
  if (isChild && asked("left-out").includes(relative(root, file))) process.exit(0);
  if (isChild) claim();
  /** @type {string[]} */
  const titles = [];
  let hasFailed = false;
  overhear(require("node:stream").Readable.prototype, (event, test) => {
    if (event === "test:start") titles.splice(test.nesting, Infinity, test.name);
    if ((event !== "test:pass" && event !== "test:fail") || test.details?.type === "suite") return;
    const status = test.skip || test.todo ? "skipped" : event === "test:pass" ? "passed" : "failed";
    hasFailed ||= status === "failed";
    note(status, file, [...titles.slice(0, test.nesting), test.name]);
  });
  process.on("exit", (code) => isChild && code && !hasFailed && note("broken", file, []));
}

/** @param {string} home */
function attachToMocha(home) {
  const Mocha = require(home);
  /** @type {boolean | undefined} */
  let isOwner;
  overhear(Mocha.Runner.prototype, (event, test) => {
    const status = { pass: "passed", fail: "failed", pending: "skipped" }[event];
    if (status && isOwner) note(test.type === "hook" ? "broken" : status, test.file ?? root, test.titlePath());
  });
  const { bail } = Mocha.Suite.prototype;
  Mocha.Suite.prototype.bail = function (/** @type {boolean[]} */ ...given) {
    return bail.apply(this, given.length ? [false] : []);
  };
  const { loadFilesAsync, run } = Mocha.prototype;
  Mocha.prototype.loadFilesAsync = function (/** @type {any[]} */ ...given) {
    const leftOut = asked("left-out");
    this.files = this.files.filter((/** @type {string} */ file) => !leftOut.includes(relative(root, file)));
    return loadFilesAsync.apply(this, given);
  };
  Mocha.prototype.run = function (/** @type {any[]} */ ...given) {
    isOwner ??= claim();
    return run.apply(this, given);
  };
}

/** @param {string[]} reporting @param {string[] | undefined} measuring */
function addOptions(reporting, measuring) {
  const { argv } = process;
  if (argv.some((word) => /^--(json|outputFile|$)/.test(word)) || !claim()) return;
  if (measuring) report("measurable");
  const measures = measuring && process.env.GIT_AGENT_MEASURE;
  const replaced = measures ? /^--(bail|coverage)(=|$)/ : /^--bail=/;
  argv.splice(0, Infinity, ...argv.filter((word) => !replaced.test(word)), ...reporting);
  if (measures) argv.push(...measuring);
}

/** @param {Map<string, number[]>} watched */
function watch(watched) {
  const session = new (require("node:inspector").Session)();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  /** @param {import("node:inspector").Profiler.ScriptCoverage} script */
  const noteLines = ({ url, functions }) => {
    const file = url.startsWith("file:") ? require("node:url").fileURLToPath(url) : url;
    const path = relative(root, file);
    const lines = watched.get(path);
    const text = lines && readFileSync(file, "utf8");
    // Offsets into code that was transformed say nothing about the file.
    if (!text || functions[0].ranges[0].endOffset !== text.length) return;
    const counts = new Uint8Array(text.length);
    for (const range of functions.flatMap(({ ranges }) => ranges))
      counts.fill(Math.min(range.count, 1), range.startOffset, range.endOffset);
    const starts = [0, ...[...text.matchAll(/\n/g)].map((end) => (end.index ?? 0) + 1), text.length];
    const ran = new Set(
      lines.filter((line) => {
        const lead = text.slice(starts[line - 1], starts[line]).search(/[^\s}]/);
        return counts[starts[line - 1] + lead];
      }),
    );
    report("lines", "ran", path, [...ran].join());
    report("lines", "missed", path, lines.filter((line) => !ran.has(line)).join());
  };
  process.on("exit", () =>
    session.post("Profiler.takePreciseCoverage", (error, taken) => {
      for (const script of error ? [] : taken.result) attempt(() => noteLines(script));
    }),
  );
}

function start() {
  const main = attempt(() => realpathSync(process.argv[1])) ?? "";
  const [, home = "", tool = ""] = main.match(/^(.*\/node_modules\/([^/]+))\//) ?? [];
  // The shim took itself out, and a package's script may set NODE_OPTIONS anew.
  if (["npm", "pnpm", "yarn", "corepack"].includes(tool)) {
    process.env.PATH = `${join(__dirname, "bin")}:${process.env.PATH}`;
    return;
  }
  const rows = asked("watched").map((line) => line.split("\t"));
  const paths = rows.map(([path]) => path);
  const [results, coverage] = [`${process.pid}.json`, `coverage-${process.pid}`].map((name) => join(folder, name));
  if (tool === "jest" || tool === "jest-cli") {
    const only = paths.map((path) => `--collectCoverageFrom=${relative(".", join(root, path))}`);
    const measuring = ["--coverage", "--coverageReporters=lcovonly", `--coverageDirectory=${coverage}`, ...only];
    return addOptions(["--json", `--outputFile=${results}`], measuring);
  }
  if (tool === "vitest") {
    const has = (/** @type {string} */ name) =>
      attempt(() => require.resolve(`@vitest/coverage-${name}`, { paths: [home] }));
    const provider = ["v8", "istanbul"].find(has);
    const settings = ["enabled", `provider=${provider}`, "reporter=lcovonly", `reportsDirectory=${coverage}`];
    const measuring = provider ? settings.map((setting) => `--coverage.${setting}`) : undefined;
    return addOptions(["--reporter=default", "--reporter=json", `--outputFile.json=${results}`], measuring);
  }
  const isParent = process.execArgv.includes("--test");
  const isTest = process.env.NODE_TEST_CONTEXT || (!tool && /test|spec/.test(relative(root, main)));
  if (tool === "mocha" && !process.env[CLAIM]) attachToMocha(home);
  else if (isTest && !isParent && !process.env[CLAIM]) attachToNodeTest(main);
  const scripts = rows.filter(([path]) => /\.[cm]?js$/.test(path));
  // A second user of V8's counters would reset those of the project's own coverage.
  if (scripts.length && !isParent && !process.env.NODE_V8_COVERAGE && !process.env.GIT_AGENT_MEASURE)
    watch(new Map(scripts.map(([path, lines]) => [path, lines.split(",").filter(Boolean).map(Number)])));
}

if (folder && require("node:worker_threads").isMainThread) attempt(start);
