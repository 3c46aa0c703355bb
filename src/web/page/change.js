// One task or branch, for review. It keeps three things apart:
//
// - `read` is the code that the person has before them. Only they replace it, and only it is approved.
// - `latest` is what has arrived. The verdict and the record follow it.
// - What is being typed lives in elements that no update replaces.

import { Refusal, get, getDiff, pause, post } from "./api.js";
import { isChanged } from "./diff.js";
import { button, card, chip, count, empty, fill, h, problem, region, revealedPath, waiting } from "./dom.js";
import { evidence } from "./evidence.js";
import { citedFile, fileViewer, identity } from "./files.js";
import { headingOf, stateOf } from "./heading.js";
import { stated } from "./intent.js";
import { live } from "./live.js";
import { lineNotes } from "./notes.js";
import { kept } from "./store.js";
import { timeline } from "./timeline.js";
import { sidePanel, verdictOf } from "./verdict.js";

/** What is shown while a route is waited for, if that can take long.
 * @type {Record<string, string>} */
const WAITS = { merge: "Merging", publish: "Publishing" };

/** From each file as it is in `old` to what it is in `now`, where they differ.
 * @param {Change} old
 * @param {Change} now
 * @returns {ChangedFile[]} */
function between(old, now) {
  const [olds, nows] = [old, now].map(({ files }) => new Map(files.map((file) => [file.path, file])));
  const changed = now.files.filter(
    (file) => !olds.has(file.path) || identity(olds.get(file.path) ?? file) !== identity(file),
  );
  const gone = old.files.filter(({ path }) => !nows.has(path));
  /** @param {ChangedFile} file */
  function fromOld(file) {
    const was = olds.get(file.path);
    // A rebase can change a diff and leave the contents as they were, and then all of it is new.
    if (!was || JSON.stringify(was.after) === JSON.stringify(file.after)) return file;
    return { ...file, before: was.after };
  }
  return [
    ...changed.map(fromOld),
    ...gone.map((file) => ({
      ...file,
      before: file.after,
      after: file.before,
      reason: "its change was taken back",
    })),
  ];
}

/** The place of a file's first change. It is a line of the new contents, where those have any.
 * @param {ChangedFile} file
 * @param {AbortSignal} signal
 * @returns {Promise<LinePlace>} */
async function firstChange({ path, before, after }, signal) {
  // A submodule has no lines to compare.
  const { lines } = await getDiff(path, before?.blob, after?.blob, signal).catch(() => ({ lines: [] }));
  const next = lines.slice(lines.findIndex(isChanged)).find((line) => line.new !== null);
  const line = next?.new ?? lines.findLast((it) => it.new !== null)?.new ?? 1;
  return { path, blob: (after ?? before)?.blob ?? "", line, is_old: !after };
}

/** @param {Change} change */
function whyEmpty({ merged, task, target }) {
  if (!merged) return "No code has been written.";
  return task ? "This clone lacks its commits." : `All its commits are in ${target}.`;
}

/** For a narrow window, in which the parts of the page stand far below each other.
 * @param {string} label
 * @param {HTMLElement} part */
function jumpTo(label, part) {
  const jump = () => (part.focus({ preventScroll: true }), part.scrollIntoView({ block: "start" }));
  return !part.hidden && part.hasChildNodes() && button(label, jump, { class: "quiet" });
}

/** @type {View} */
export async function change(root, signal, name, status) {
  /** @type {Change} */
  let read = await get(`changes/${name}`, signal);
  let [latest, opened] = [read, read];
  let [isActing, isFollowing, asked, answered] = [false, false, 0, 0];
  /** The error of the latest action or stream, which is shown in place of the server's `failure`.
   * @type {unknown} */
  let complaint = null;
  /** The error of the latest look for news that failed.
   * @type {unknown} */
  let lostContact = null;
  let dismissedFailure = "";
  let hasMergedHere = false;
  const key = `${status.repository} ${read.branch ?? read.commit}`;
  /** A job that was asked for, until its end has been shown. */
  const job = kept(sessionStorage, `job ${key}`, false);
  /** Notes on their way, until the record has grown by them. */
  const sending = kept(
    sessionStorage,
    `sending ${key}`,
    /** @type {{size: number, notes: SentNotes} | null} */ (null),
  );
  const recordSize = () => (latest.task?.turns.length ?? 0) + (latest.task?.reviews.length ?? 0);
  const heading = h("div", { class: "heading" });
  const [notice, trouble, wait, progress, intent] = [h("div"), h("div"), h("div"), h("div"), h("div")];
  const proof = h("div", { class: "part", tabindex: -1 });
  const record = h("div", { class: "record" });
  const jumps = h("div", { class: "row jumps", role: "group", "aria-label": "Jump to" });
  const [showHeading, showNotice, showTrouble] = [heading, notice, trouble].map(region);
  const [showIntent, showProof, showRecord, showJumps] = [intent, proof, record, jumps].map(region);
  const allViews = () => [
    ...read.files,
    ...(read.since_last_review ?? []),
    ...between(opened, read),
    ...[...read.marks, ...Object.values(read.test_places)].map(citedFile),
  ];
  const notes = lineNotes(key, allViews, () => draw(), signal);
  const viewer = fileViewer(key, notes, signal);
  const side = sidePanel(key, notes, act, () =>
    viewer.unseen(read.files.filter(({ tier }) => tier === "L4")),
  );
  const isRunning = () => latest.busy || latest.task?.state === "running";

  /** Puts the latest code before the reader, and goes to the first line that is new to them. */
  async function adopt() {
    const [first] = between(read, latest);
    read = latest;
    draw();
    if (first) await viewer.visit(await firstChange(first, signal));
  }

  function drawTrouble() {
    const { failure } = latest;
    const error = complaint ?? (failure?.message === dismissedFailure ? null : failure);
    const isGone = error instanceof Refusal && error.status === 404;
    function dismiss() {
      complaint = null;
      dismissedFailure = latest.failure?.message ?? "";
      drawTrouble();
    }
    showTrouble([/** @type {Problem | null} */ (error)?.message], () => {
      if (!error) return null;
      const leave = h("a", { href: "#/inbox" }, "Go to the inbox");
      return [problem(error), isGone ? leave : button("Dismiss", dismiss, { class: "quiet" })];
    });
  }

  function draw() {
    const { task } = latest;
    const moved = read === latest ? [] : between(read, latest).map(({ path }) => revealedPath(path));
    showHeading([latest.commit, stateOf(latest), latest.gate.tier], () => headingOf(latest));
    drawTrouble();
    const words = `The code has changed since you read it: ${moved.slice(0, 5).join(", ")}${moved.length > 5 ? `, ${count(moved.length, "file")} in all` : ""}`;
    showNotice(
      moved,
      () =>
        moved.length > 0 &&
        h(
          "div",
          { class: "row moved", role: "status" },
          h("span", { class: "grow" }, words),
          button("Show the new code", adopt),
        ),
    );
    const none = whyEmpty(read);
    showIntent([task?.intent, read.files.length, none, isRunning()], () => [
      task?.intent.turns.some(({ trigger }) => trigger === "request") &&
        card("What was understood", stated(task.intent)),
      !read.files.length && !isRunning() && empty("No change to show", h("p", {}, none)),
    ]);
    const sinceOpened = opened.files.length ? between(opened, read) : [];
    const sinceReview = read.since_last_review ?? [];
    viewer.element.hidden = !read.files.length;
    viewer.show({
      sets: {
        ...(sinceReview.length > 0 && { "Since my last review": sinceReview }),
        "All changes": read.files,
        ...(sinceOpened.length > 0 && { "Since I opened it": sinceOpened }),
      },
      moved: sinceOpened.map(({ path }) => path),
      marks: read.marks,
      unrun: (read.evidence_is_current && read.task?.evidence?.unreached?.lines) || [],
      tests: Object.values(read.test_places),
    });
    // The evidence leads to lines, so it is that of the code on the screen.
    showProof([read.commit, read.evidence_is_current], () => evidence(read, viewer.visit));
    showRecord(task, () => task && timeline(task));
    side.show({ read, latest, isBusy: isActing || isRunning() });
    const verdict = (latest.merged || latest.files.length > 0) && verdictOf(latest);
    showJumps([verdict, viewer.element.hidden, Boolean(read.task)], () => [
      jumpTo("Evidence", proof),
      jumpTo("Files", viewer.element),
      jumpTo("Verdict", side.element),
      verdict && chip(verdict),
    ]);
  }

  function settle() {
    const sent = sending.get();
    if (sent && recordSize() > sent.size) {
      sending.clear();
      side.forget(sent.notes);
    }
    draw();
  }

  async function reload() {
    const number = ++asked;
    /** @type {Change} */
    const now = await get(`changes/${name}`, signal).catch((error) => {
      // The policy may have a merge delete the branch.
      if (hasMergedHere && error instanceof Refusal && error.status === 404)
        return { ...latest, merged: true };
      throw error;
    });
    if (number < answered) return;
    // The server is back, or the branch is.
    if (complaint instanceof Refusal && complaint === lostContact) complaint = null;
    // Git cannot tell what an ordinary branch changed once it is merged, and the reader still has that.
    if (now.merged && !now.files.length && now.commit === read.commit) now.files = read.files;
    [answered, latest] = [number, now];
    if (!read.files.length) opened = now;
    // Records may come and go under a reader. Code may not.
    if (!read.files.length || now.merged || !between(read, now).length) read = now;
    settle();
    if (isRunning()) follow().catch(complain);
  }

  /** @param {unknown} error */
  function complain(error) {
    if (signal.aborted) return;
    complaint = error;
    drawTrouble();
  }

  async function follow() {
    if (isFollowing) return;
    isFollowing = true;
    const run = live(() => post(`tasks/${name}/stop`, {}).catch(complain));
    fill(progress, run.element);
    try {
      const error = await run.follow(`tasks/${name}/events`, signal, () => reload().catch(complain));
      if (error) complain(error);
    } finally {
      isFollowing = false;
      fill(
        progress,
        run.log.hasChildNodes() &&
          h("details", { class: "card" }, h("summary", {}, "Log of the last run"), run.log),
      );
    }
    await reload();
    if (!isRunning() && !isActing) job.clear();
  }

  /** @type {Act} */
  async function act(route, body = {}, sent = null) {
    const isJob = route === "continue" || route === "verify";
    isActing = true;
    job.set(isJob);
    if (sent) sending.set({ size: recordSize(), notes: sent });
    else sending.clear();
    complaint = null;
    dismissedFailure = "";
    fill(wait, Object.hasOwn(WAITS, route) && waiting(WAITS[route]));
    draw();
    // A revision is answered only once it is committed, and has progress to show before that.
    if (isJob)
      pause(300)
        .then(reload)
        .catch(() => {});
    try {
      const answer = await post(`tasks/${name}/${route}`, body);
      if (answer.result === "blocked")
        throw {
          message: "the merged tree does not pass, so nothing was merged",
          hint: answer.gate.blockers[0].message,
        };
      hasMergedHere ||= route === "merge";
      if (signal.aborted && isJob) return;
      if (isJob) follow().catch(complain);
    } catch (error) {
      if (error instanceof Refusal && error.status > 0) [job, sending].forEach((item) => item.clear());
      complain(error);
    } finally {
      await reload().catch(complain);
      isActing = false;
      fill(wait);
      draw();
      // Not on a button, where a second Enter would merge.
      if (document.activeElement === document.body) side.element.focus({ preventScroll: true });
    }
  }

  const draft = h("div", { class: "draft" }, progress, intent, proof, viewer.element);
  fill(
    root,
    heading,
    h("div", { class: "notices" }, notice, trouble, wait),
    h("div", { class: "task" }, draft, side.element, record),
    jumps,
  );
  // Notes may be written in another tab.
  addEventListener("storage", draw, { signal });
  settle();
  if (isRunning() || (job.get() && latest.task)) follow().catch(complain);
  for (await pause(3000); !signal.aborted; await pause(3000)) {
    if (!document.hidden && !isActing)
      await reload().catch((error) => complaint ?? complain((lostContact = error)));
  }
}
