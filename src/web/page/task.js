// One task: its draft or its progress, and beside it the review and the verdict.

import { Refusal, get, pause, post } from "./api.js";
import { stated } from "./compose.js";
import { diff } from "./diff.js";
import { button, card, chip, empty, fill, h, problem, redraw, waiting, when } from "./dom.js";
import { evidence, spent, timeline } from "./evidence.js";
import { live } from "./live.js";
import { review, verdict } from "./verdict.js";

/** @type {View} */
export async function task(root, signal, id) {
  /** @type {Task} */
  let task = await get(`tasks/${id}`, signal);
  let [isActing, isFollowing, isOwnRun] = [false, false, false];
  const [heading, trouble, progress, draft] = [h("div", { class: "heading" }), h("div"), h("div"), h("div")];
  const [record, side] = [
    h("div", { class: "record" }),
    h("fieldset", { class: "side", tabindex: -1, "aria-label": "Review and verdict" }),
  ];
  const isRunning = () => task.busy || task.state === "running";

  function draw() {
    const facts = [
      h("code", {}, task.branch),
      task.intent.requester,
      when(task.created_at),
      task.evidence && spent(task.cost),
      task.evidence?.deep_review && `deep review by ${task.evidence.deep_review.model}`,
    ];
    fill(
      heading,
      h(
        "div",
        { class: "row" },
        h("h1", { class: "grow" }, task.request),
        chip(task.merged ? "merged" : (task.stop_reason ?? task.state)),
        chip(task.tier),
      ),
      h(
        "div",
        { class: "facts" },
        facts.map((fact) => h("span", {}, fact)),
      ),
    );
    const findings = task.evidence?.deep_review?.findings ?? [];
    const none =
      !isRunning() &&
      empty(
        "No change to show",
        h("p", {}, task.merged ? "This clone lacks its commits." : "No code has been written."),
      );
    redraw(
      draft,
      task.turns.length > 0 && card("What was understood", stated(task.intent)),
      task.files.length ? task.files.map((file) => diff(file, findings)) : none,
    );
    redraw(record, evidence(task), timeline(task));
    side.disabled = isActing || isRunning();
    redraw(side, verdict(task, act), review(task, act));
  }

  /** Code that someone else changes under a reviewer is announced, and never swapped in.
   * @param {boolean} [isWanted] */
  async function reload(isWanted) {
    /** @type {Task} */
    const now = await get(`tasks/${task.id}`, signal);
    const hasOtherCode = task.files.length > 0 && JSON.stringify(now.files) !== JSON.stringify(task.files);
    if (hasOtherCode && !isWanted && !isOwnRun && !now.merged) {
      const show = button("Show the new code", () => reload(true).then(() => fill(trouble), complain));
      return redraw(
        trouble,
        h("p", { class: "question", role: "status" }, "The code has changed since you opened it.", show),
      );
    }
    const before = JSON.stringify(task);
    task = now;
    if (JSON.stringify(task) !== before) draw();
    if (isRunning() && !isFollowing) follow().catch(complain);
  }

  /** @param {unknown} error */
  function complain(error) {
    if (signal.aborted) return;
    if (error instanceof Refusal && error.status === 404)
      return fill(root, problem(error), h("a", { href: "#/tasks" }, "See all tasks"));
    fill(trouble, problem(error));
    trouble.scrollIntoView({ block: "nearest" });
  }

  async function follow() {
    isFollowing = true;
    const job = live(() => post(`tasks/${task.id}/stop`, {}).catch(complain));
    fill(progress, job.element);
    try {
      const error = await job.follow(`tasks/${task.id}/events`, signal, () => reload().catch(complain));
      if (error) complain(error);
    } finally {
      isFollowing = false;
      fill(
        progress,
        job.log.hasChildNodes() &&
          h("details", { class: "card" }, h("summary", {}, "Log of the last run"), job.log),
      );
    }
    await reload();
    isOwnRun = false;
  }

  /** @type {Act} */
  async function act(route, body = {}) {
    side.disabled = isActing = true;
    isOwnRun = ["continue", "verify"].includes(route);
    fill(trouble, route === "merge" && waiting("Merging"));
    // A revision is answered only once it is committed, and has progress to show before that.
    pause(300)
      .then(() => reload())
      .catch(() => {});
    try {
      const answer = await post(`tasks/${task.id}/${route}`, body);
      if (answer.result === "blocked")
        throw {
          message: "the merged tree does not pass, so nothing was merged",
          hint: answer.gate.blockers[0].message,
        };
      fill(trouble);
      return true;
    } catch (error) {
      complain(error);
      return false;
    } finally {
      isActing = false;
      await reload().catch(complain);
      isOwnRun &&= isFollowing;
      draw();
      // Not on a button, where a second Enter would merge.
      if (document.activeElement === document.body) side.focus({ preventScroll: true });
    }
  }

  fill(
    root,
    heading,
    trouble,
    h("div", { class: "task" }, h("div", { class: "draft" }, progress, draft), side, record),
  );
  draw();
  if (isRunning()) follow().catch(complain);
  for (await pause(3000); !signal.aborted && side.isConnected; await pause(3000)) {
    if (!document.hidden && !isActing && !isFollowing)
      await reload().catch(
        (error) => (trouble.querySelector(".problem") && error.status !== 404) || complain(error),
      );
  }
}
