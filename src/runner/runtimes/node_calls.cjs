// Reports the calls of the functions that were rewritten to go through `process.gitAgentWatch`.
"use strict";

const { executionAsyncResource } = require("node:async_hooks");
const { createHash } = require("node:crypto");
const { types } = require("node:util");
const { runningTest } = require("./node_results.cjs");
const { className, ownValue, sourceOf, spell, spellThrown } = require("./node_values.cjs");
const { attempt, projectPath, report, root } = require("./reporting.cjs");

const MAX_ROWS = 300;
/** A function in a hot loop is left alone after this many calls, even if they were all alike. */
const MAX_CALLS = 3000;
const MAX_SHOWN = 60;

/** @type {Map<string, {calls: number, rows: Set<string>, usesThis: boolean}>} */
const functionsByLabel = new Map();

/**
 * The two trees that are compared may be in different folders.
 * @param {string} text
 */
function withoutRoot(text) {
  return text.replaceAll(root, ".");
}

/** @param {string} text */
function digest(text) {
  return createHash("sha256").update(withoutRoot(text)).digest("hex").slice(0, 16);
}

/** @param {string} text */
function shorten(text) {
  const shown = withoutRoot(text);
  return shown.length > MAX_SHOWN ? `${shown.slice(0, MAX_SHOWN - 1)}…` : shown;
}

/** @type {WeakMap<object, symbol | undefined>} */
const jestKeyByGlobal = new WeakMap();

/**
 * The group and the title of the test that is running, as far as they are known.
 * @param {any} global The global object of the function that was called.
 * @returns {[unknown, unknown]}
 */
function currentTest(global) {
  const vitest = ownValue(global, "__vitest_worker__");
  if (vitest) return [projectPath(vitest.filepath), vitest.current?.tasks ? "" : vitest.current?.name];
  const jestMatchers = ownValue(global, Symbol.for("$$jest-matchers-object"));
  if (jestMatchers?.state?.testPath) {
    // Unlike `expect`, this state has a test's title apart from those of its suites. Its key is private before Jest 30.
    if (!jestKeyByGlobal.has(global)) {
      const keys = Object.getOwnPropertySymbols(global);
      jestKeyByGlobal.set(
        global,
        keys.find((key) => key.description === "JEST_STATE_SYMBOL"),
      );
    }
    const state = global[jestKeyByGlobal.get(global) ?? ""];
    return [projectPath(jestMatchers.state.testPath), state?.currentlyRunningTest?.name];
  }
  // In Node's runner a test is an asynchronous resource, until its first `await`.
  const resource = executionAsyncResource();
  return [runningTest.group, className(resource) === "Test" ? ownValue(resource, "name") : runningTest.title];
}

/**
 * Spells the object that a function was called on. A class stands for itself, by its name.
 * @param {unknown} self
 * @param {unknown} global
 */
function spellThis(self, global) {
  if (self === global) return "globalThis";
  if (typeof self === "function" && !types.isProxy(self) && /^class\b/.test(sourceOf(self))) {
    const fields = Object.keys(self).map((key) => [key, ownValue(self, key)]);
    return spell([ownValue(self, "name"), fields]);
  }
  return spell([self]);
}

/**
 * Notes a call's input, before the call can change it. Gives the function that reports its outcome, or
 * `undefined` if the call is not to be reported.
 * @param {string} label
 * @param {unknown} global
 * @param {unknown} self
 * @param {ArrayLike<unknown>} given
 * @param {() => unknown} body
 */
function begin(label, global, self, given, body) {
  // A function of a module is called on its exports, which are opaque, and mostly makes no use of them.
  const known = functionsByLabel.get(label) ?? {
    calls: 0,
    rows: new Set(),
    usesThis: /\b(_*this\d*|super)\b/.test(sourceOf(body)),
  };
  functionsByLabel.set(label, known);
  known.calls += 1;
  if (known.calls > MAX_CALLS || known.rows.size >= MAX_ROWS) return undefined;
  const values = spell(Array.prototype.slice.call(given));
  const owner = known.usesThis ? spellThis(self, global) : "";
  if (values === undefined || owner === undefined) return undefined;
  const test = (attempt(() => currentTest(global)) ?? ["", ""]).map((text) => (typeof text === "string" ? text : ""));
  const input = [label, ...test, digest(`${owner}(${values})`), shorten(values)];

  /** @param {boolean} hasRaised @param {unknown} outcome */
  return (hasRaised, outcome) => {
    const result = hasRaised ? spellThrown(outcome) : spell([outcome]);
    if (result === undefined || known.rows.size >= MAX_ROWS) return;
    const how = hasRaised ? "raised" : "gave";
    const fields = [...input, how, digest(`${how} ${result}`), shorten(result)];
    if (!known.rows.has(fields.join())) report("call", ...fields);
    known.rows.add(fields.join());
  };
}

/**
 * Returns or throws just what `body` does, and reports the call.
 * @param {string} label The function, as `path::name`.
 * @param {unknown} global
 * @param {unknown} self
 * @param {ArrayLike<unknown>} given
 * @param {() => unknown} body
 */
exports.watch = (label, global, self, given, body) => {
  const end = attempt(() => begin(label, global, self, given, body));
  if (!end) return body();
  let result;
  try {
    result = body();
  } catch (error) {
    attempt(() => end(true, error));
    throw error;
  }
  attempt(() => {
    if (types.isPromise(result)) require("./node_promises.cjs").whenSettled(result, end);
    else end(false, result);
  });
  return result;
};
