// Learns what each of Mocha's test files uses. They share one process, so V8's counts are taken between them.
"use strict";

const { count, takeCounts } = require("../runtimes/node_profiler.cjs");
const { Stretch, TOP_LEVEL, onUnwatchedWork, placesThatRan } = require("../runtimes/node_usage.cjs");
const { projectPath } = require("../runtimes/reporting.cjs");
const { fileOf } = require("./mocha_files.cjs");

/** Tests run for this many times as long as it last took to get the counts, before we get them again. */
const WORK_PER_TAKE = 25n;

// This is taken before a test can fake the clock.
const now = process.hrtime.bigint;

module.exports = class Learner {
  shared = Stretch.shared();
  /** @type {Map<string, Stretch>} */
  stretchByPath = new Map();
  /** @type {Set<Stretch>} Those that have run since the counts were last taken. Each gets all of them. */
  recent = new Set([this.shared]);
  current = this.shared;
  nextTake = 0n;
  /** @type {Set<string | undefined>} The test files that no other test needs. */
  privatePaths = new Set();

  constructor() {
    onUnwatchedWork(() => this.current.markUnwatched());
    count((script, functions) => this.note(script.path, placesThatRan(script, functions)));
  }

  /** @param {string} path @param {import("../runtimes/node_usage.cjs").Place[]} places */
  note(path, places) {
    const isLoading = places.some(({ part }) => part === TOP_LEVEL);
    if (this.privatePaths.has(path)) {
      this.stretchOf(path).use(places);
    } else if (isLoading) {
      // A module is loaded once, and every later test may depend on what it did then.
      this.shared.use(places);
    } else {
      for (const stretch of this.recent) stretch.use(places);
    }
  }

  /** @param {string} path */
  stretchOf(path) {
    const stretch = this.stretchByPath.get(path) ?? new Stretch(path);
    this.stretchByPath.set(path, stretch);
    // A server that was started for all tests may run anything for each.
    if (this.shared.isUnwatched) stretch.markUnwatched();
    return stretch;
  }

  /** @param {string} event @param {any} subject The suite, test or hook that starts. */
  hear(event, subject) {
    if (event === "hook" && subject.parent.root && /^"(before|after) all"/.test(subject.title)) {
      this.enter(this.shared);
    } else if (event === "test" || (event === "suite" && !subject.root)) {
      const path = projectPath(fileOf(subject));
      this.enter(path ? this.stretchOf(path) : this.shared);
    }
  }

  /** @param {Stretch} stretch */
  enter(stretch) {
    if (stretch === this.current) return;
    const began = now();
    // Quick files share their counts, which keeps the cost low. What all tests depend on is always kept apart.
    if (began >= this.nextTake || stretch === this.shared || this.current === this.shared) {
      takeCounts();
      // The first counts cover all the loading, and take far longer than later ones.
      if (this.current !== this.shared) this.nextTake = now() + (now() - began) * WORK_PER_TAKE;
      this.recent.clear();
    }
    this.current = stretch;
    this.recent.add(stretch);
  }
};
