// Tells what a promise settles to. A handler would hide a rejection that nobody else handles, and a promise
// derived from it could cause one, so this reads the promise's state through the inspector.
"use strict";

const { Session } = require("node:inspector");
const { promiseHooks } = require("node:v8");
const { attempt } = require("./reporting.cjs");

/** @typedef {(hasRaised: boolean, value: unknown) => void} Listener */

/** The inspector is handed a promise here, and hands its result back here. */
const tray = { promise: /** @type {unknown} */ (undefined), value: /** @type {unknown} */ (undefined) };
const TRAY = "gitAgentTray";
Object.defineProperty(process, TRAY, { value: tray });

const session = new Session();
session.connect();

/** @type {WeakMap<object, Listener[]>} */
const waiting = new WeakMap();

/**
 * Asks the inspector of this thread, which answers at once.
 * @param {string} method
 * @param {object} parameters
 */
function ask(method, parameters) {
  /** @type {any} */
  let answer;
  session.post(method, parameters, (_, result) => (answer = result));
  return answer;
}

const trayId = ask("Runtime.evaluate", { expression: `process.${TRAY}` }).result.objectId;

/** @param {Promise<unknown>} promise */
function stateOf(promise) {
  tray.promise = promise;
  const onTray = { objectId: trayId, objectGroup: TRAY };
  const { objectId } = ask("Runtime.callFunctionOn", {
    ...onTray,
    functionDeclaration: "function () { return this.promise; }",
  }).result;
  const slots = ask("Runtime.getProperties", { objectId, ownProperties: true }).internalProperties;
  const [state, result] = ["[[PromiseState]]", "[[PromiseResult]]"].map(
    (name) => slots.find((/** @type {any} */ slot) => slot.name === name)?.value,
  );
  ask("Runtime.callFunctionOn", {
    ...onTray,
    functionDeclaration: "function (value) { this.value = value; }",
    arguments: [{ objectId: result?.objectId, value: result?.value, unserializableValue: result?.unserializableValue }],
  });
  ask("Runtime.releaseObjectGroup", { objectGroup: TRAY });
  return { state: state.value, value: tray.value };
}

/** @param {Promise<unknown>} promise */
function tellIfSettled(promise) {
  const { state, value } = stateOf(promise);
  // A promise that was resolved with another one is still pending.
  if (state === "pending") return;
  const listeners = waiting.get(promise) ?? [];
  waiting.delete(promise);
  for (const listener of listeners) listener(state === "rejected", value);
}

/**
 * The hook comes just before the state is set. This goes on right after, ahead of the handlers that may change the value.
 * @param {Promise<unknown>} promise
 */
async function tellSoon(promise) {
  await undefined;
  attempt(() => tellIfSettled(promise));
}

promiseHooks.onSettled((promise) => {
  if (waiting.has(promise)) tellSoon(promise);
});

/**
 * @param {Promise<unknown>} promise
 * @param {Listener} listener
 */
exports.whenSettled = (promise, listener) => {
  waiting.set(promise, [...(waiting.get(promise) ?? []), listener]);
  tellIfSettled(promise);
};
