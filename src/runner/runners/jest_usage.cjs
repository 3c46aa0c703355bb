// Learns which files each of Jest's test files loads. Jest compiles them anew in a context for each.
"use strict";

const vm = require("node:vm");
const { Stretch, learnRunnersOwnFiles, onUnwatchedWork } = require("../runtimes/node_usage.cjs");
const { attempt, beforeCall } = require("../runtimes/reporting.cjs");

/** Jest puts this on a test file's global object. It tells that context from one that a test makes. */
const JEST_MARK = Symbol.for("jest-native-promise");

/** @type {WeakMap<object, Stretch>} */
const stretchByContext = new WeakMap();
/** @type {Stretch | undefined} */
let current;

/** @param {unknown} file @param {any} context */
function noteLoad(file, context) {
  if (context && Object.hasOwn(context, JEST_MARK)) {
    current = stretchByContext.get(context) ?? new Stretch();
    stretchByContext.set(context, current);
  }
  current ??= new Stretch();
  current.useFile(file);
}

/**
 * Calls `listener` with each new instance of one of `vm`'s classes, and with its options.
 * @param {string} name
 * @param {(instance: object, options: any) => void} listener
 */
function afterNew(name, listener) {
  const classes = /** @type {any} */ (vm);
  if (!classes[name]) return;
  classes[name] = new Proxy(classes[name], {
    construct(target, given, subclass) {
      const instance = Reflect.construct(target, given, subclass);
      attempt(() => listener(instance, given[1]));
      return instance;
    },
  });
}

exports.learn = () => {
  learnRunnersOwnFiles();
  // Until a test file is loaded, what starts is Jest's own work.
  onUnwatchedWork(() => current?.markUnwatched());
  // Jest 30 makes a function of each CommonJS file, and earlier versions make a script.
  beforeCall(vm, "compileFunction", ([, , options]) => {
    if (options.parsingContext) noteLoad(options.filename, options.parsingContext);
  });
  /** @type {WeakMap<object, unknown>} */
  const fileByScript = new WeakMap();
  afterNew("Script", (script, options) => fileByScript.set(script, options.filename));
  beforeCall(vm.Script.prototype, "runInContext", ([context], script) => {
    if (fileByScript.has(script)) noteLoad(fileByScript.get(script), context);
  });
  afterNew("SourceTextModule", (_, options) => noteLoad(options.identifier?.replace(/\?.*/, ""), options.context));
};
