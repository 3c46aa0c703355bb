// Learns which files one of Vitest's workers loads. A worker mostly runs one test file. Where it runs
// several, they may share modules, and so they share its stretch.
"use strict";

const Module = require("node:module");
const vm = require("node:vm");
const { Stretch, learnLoadedFiles, onUnwatchedWork } = require("../runtimes/node_usage.cjs");
const { beforeCall, projectPath } = require("../runtimes/reporting.cjs");

/** @param {boolean} hasOtherLoaders Whether the settings have some of the project's files loaded past Vite. */
exports.learn = (hasOtherLoaders) => {
  const stretch = new Stretch();
  // V8 can name the files of every loader, but that slows a run down by up to a fifth.
  if (hasOtherLoaders) {
    learnLoadedFiles(stretch);
    return;
  }
  // Until one of the project's files is loaded, what starts is Vitest's own work.
  onUnwatchedWork(() => stretch.used.size && stretch.markUnwatched());
  beforeCall(vm, "runInThisContext", ([, options]) => stretch.useFile(options.filename.replace(/\?.*/, "")));
  let isAskingV8 = false;
  beforeCall(Module.prototype, "_compile", ([, file]) => {
    // A file that Node itself loads may import others, which would pass none of these hooks.
    if (isAskingV8 || !projectPath(file)) return;
    isAskingV8 = true;
    learnLoadedFiles(stretch);
  });
};
