// One task or branch, for review. It keeps three things apart:
//
// - `read` is the code that the person has before them. Only they replace it, and only it is approved.
// - `latest` is what has arrived. The verdict and the record follow it.
// - What is being typed lives in elements that no update replaces.

import { Refusal, get, pause, post } from "./api.js";
import {
  button,
  card,
  chip,
  count,
  empty,
  fill,
  h,
  problem,
  region,
  revealedPath,
  waiting,
  when,
} from "./dom.js";
import { evidence, marksOf, spent, timeline } from "./evidence.js";
import { fileViewer, identity } from "./files.js";
import { stated } from "./intent.js";
import { live } from "./live.js";
import { lineNotes } from "./notes.js";
import { kept } from "./store.js";
import { sidePanel } from "./verdict.js";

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
  return [
    ...changed.map((file) => ({ ...file, before: (olds.get(file.path) ?? { after: file.before }).after })),
    ...gone.map((file) => ({
      ...file,
      before: file.after,
      after: file.before,
      reason: "its change was taken back",
    })),
  ];
}

/** @param {Change} change */
function headingOf({ task, branch, commit, subjects, merged, gate, files }) {
  const request = task?.request ?? subjects[0] ?? branch ?? commit;
  const review = task?.evidence?.deep_review;
  const facts = [
    h("code", {}, branch ?? commit),
    task ? [task.intent.requester, when(task.created_at), task.evidence && spent(task.cost)] : "no task",
    review && `deep review by ${review.model}`,
  ];
  const state = merged ? "merged" : task && (task.stop_reason ?? task.state);
  const whole = task
    ? (request.length > 120 || request.includes("\n")) && request
    : subjects.length > 1 && subjects.join("\n");
  return [
    h(
      "div",
      { class: "row" },
      h("h1", { class: "grow" }, request),
      state && chip(state),
      chip(files.length && !merged ? gate.tier : (task?.tier ?? gate.tier)),
    ),
    h(
      "div",
      { class: "facts" },
      facts.flat().map((fact) => fact && h("span", {}, fact)),
    ),
    whole &&
      h(
        "details",
        { "data-key": "request" },
        h("summary", {}, task ? "The whole request" : "Its commits"),
        h("blockquote", {}, whole),
      ),
  ];
}

/** @type {View} */
export async function change(root, signal, name, status) {
  /** @type {Change} */
  let read = await get(`changes/${name}`, signal);
  let [latest, opened] = [read, read];
  let [isActing, isFollowing, asked, answered] = [false, false, 0, 0];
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
  const [heading, notice, trouble, progress, intent, record] = ["heading", "", "", "", "", "record"].map(
    (name) => h("div", { class: name }),
  );
  const [showHeading, showNotice, showIntent, showRecord] = [heading, notice, intent, record].map(region);
  const notes = lineNotes(key, () => draw());
  const viewer = fileViewer(key, notes, signal);
  const side = sidePanel(key, notes, act, () =>
    viewer.unseen(read.files.filter(({ tier }) => tier === "L4")),
  );
  const isRunning = () => latest.busy || latest.task?.state === "running";

  function draw() {
    const { task } = latest;
    const moved = read === latest ? [] : between(read, latest).map(({ path }) => revealedPath(path));
    showHeading([latest.commit, task?.state, latest.gate.tier, latest.merged], () => headingOf(latest));
    const words = `The code has changed since you read it: ${moved.slice(0, 5).join(", ")}${moved.length > 5 ? `, ${count(moved.length, "file")} in all` : ""}`;
    const adopt = () => ((read = latest), draw());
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
    const none = read.merged && task ? "This clone lacks its commits." : "No code has been written.";
    showIntent([task?.intent, read.files.length, isRunning()], () => [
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
      ...marksOf(read),
    });
    const paths = read.files.map(({ path }) => path);
    showRecord([task, paths], () => task && [evidence(task, paths, viewer.visit), timeline(task)]);
    side.show({ read, latest, isBusy: isActing || isRunning() });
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
    const now = await get(`changes/${name}`, signal);
    if (number < answered) return;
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
    const isGone = error instanceof Refusal && error.status === 404;
    fill(
      trouble,
      problem(error),
      isGone
        ? h("a", { href: "#/inbox" }, "Go to the inbox")
        : button("Dismiss", () => fill(trouble), { class: "quiet" }),
    );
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
    fill(trouble, route === "merge" && waiting("Merging"));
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
      if (signal.aborted && isJob) return;
      fill(trouble);
      if (isJob) follow().catch(complain);
    } catch (error) {
      if (error instanceof Refusal && error.status > 0) [job, sending].forEach((item) => item.clear());
      complain(error);
    } finally {
      await reload().catch(complain);
      isActing = false;
      draw();
      // Not on a button, where a second Enter would merge.
      if (document.activeElement === document.body) side.element.focus({ preventScroll: true });
    }
  }

  const draft = h("div", { class: "draft" }, progress, intent, viewer.element);
  fill(
    root,
    heading,
    h("div", { class: "notices" }, notice, trouble),
    h("div", { class: "task" }, draft, side.element, record),
  );
  settle();
  if (isRunning() || (job.get() && latest.task)) follow().catch(complain);
  for (await pause(3000); !signal.aborted; await pause(3000)) {
    if (!document.hidden && !isActing)
      await reload().catch((error) => trouble.querySelector(".problem") || complain(error));
  }
}
