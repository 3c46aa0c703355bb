// What stands beside the draft: the model's review with Revise, and the verdict with a person's actions.

import { asked } from "./compose.js";
import { button, card, chip, command, field, h, keptText, list, prose, spoken } from "./dom.js";

const WAIVABLE = ["no_checks", "check_failed", "tests_weakened", "deep_review_missing"];
const VERIFIABLE = ["no_evidence", "stale_evidence", "deep_review_missing"];

/** Sends a note, which is kept until it has been taken.
 * @param {Act} act
 * @param {string} key
 * @param {string} route */
function noted(act, key, route) {
  const send = () => act(route, { note: area.value }).then((isTaken) => isTaken && clear());
  const area = keptText(key, { rows: 3 }, send);
  const clear = () => {
    sessionStorage.removeItem(key);
    for (const shown of document.querySelectorAll("textarea"))
      if (shown.dataset.key === key) shown.value = "";
  };
  return { area, send };
}

/** @param {Task} task
 * @param {Act} act */
function nextTurn(task, act) {
  const { area, send } = noted(act, `note ${task.id}`, "continue");
  const question = asked(task.intent, (note) => act("continue", { note }));
  if (question) return [question, field("Or answer in your own words", area), button("Answer", send)];
  if (task.worktree)
    return [h("p", {}, "Write the code in this worktree, commit it, and verify."), command(task.worktree)];
  const isCutShort =
    !task.busy &&
    task.state !== "running" &&
    [null, "interrupted", "budget", "error"].includes(task.stop_reason);
  const resume =
    isCutShort &&
    button(task.state === "queued" ? "Run" : "Continue", () => act("continue"), { class: "primary" });
  const round = h("span", { class: "muted" }, `Round ${task.round} of ${task.round_limit}`);
  if (task.state === "queued") return resume;
  if (task.round >= task.round_limit) {
    return [
      resume,
      h("p", {}, `The limit of ${task.round_limit} rounds is reached. To go on anyway:`),
      command(`git agent revise ${task.id} "…"`),
    ];
  }
  return [
    field("Note for the next round", area),
    h("div", { class: "row" }, resume, button("Revise", send), round),
  ];
}

/** @param {Task} task
 * @param {Act} act */
export function review(task, act) {
  const review = task.evidence?.review;
  const fact = (/** @type {string} */ name, /** @type {Child} */ value) => [
    h("dt", {}, name),
    h("dd", {}, value),
  ];
  const said = review
    ? h(
        "dl",
        {},
        fact("Result", chip(review.review_result)),
        fact("Notes", prose(review.notes)),
        fact("Next step", prose(review.next_step)),
        fact("Advice", review.recommend_continue ? "another round" : "no further round"),
      )
    : h("p", { class: "muted" }, "No model has reviewed this change.");
  return card("Self-review", said, !task.merged && nextTurn(task, act));
}

/** @param {Task} task
 * @param {Act} act */
function approval({ approval, commit, gate, files }, act) {
  if (!approval.signed || files.some((file) => file.too_large)) {
    const why = approval.signed
      ? "Part of this change is too large to show"
      : "An approval from this page would be unsigned";
    return [h("p", {}, `${why}, so give it at a terminal:`), command(approval.command)];
  }
  const codes = WAIVABLE.filter((code) => gate.blockers.some((blocker) => blocker.code === code));
  const boxes = codes.map(() => h("input", { type: "checkbox" }));
  const approve = () => act("approve", { commit, waives: codes.filter((_, at) => boxes[at].checked) });
  return [
    codes.map((code, at) => h("label", { class: "switch" }, boxes[at], `Waive “${spoken(code)}”`)),
    h(
      "div",
      { class: "row" },
      button("Approve", approve),
      h("span", { class: "muted" }, "Signs the files as they are shown."),
    ),
  ];
}

/** @param {Task} task
 * @param {Act} act */
export function verdict(task, act) {
  const { gate, commit } = task;
  if (task.merged)
    return card(["Verdict ", chip("merged")], h("p", {}, "It is part of ", h("code", {}, task.target), "."));
  if (!task.files.length)
    return card("Verdict", h("p", { class: "muted" }, "There is no change to judge yet."));
  const { area, send } = noted(act, `rejection ${task.id}`, "reject");
  const blocker = (/** @type {Blocker} */ { message, fix }) =>
    h("li", {}, prose(message), h("div", { class: "muted" }, "Fix: ", h("code", {}, fix)));
  return card(
    ["Verdict ", chip(gate.allowed ? "allowed" : "blocked"), " ", chip(gate.tier)],
    gate.blockers.length > 0 && h("ul", {}, gate.blockers.map(blocker)),
    list("Notes", gate.notices),
    h(
      "div",
      { class: "row" },
      button("Merge", () => act("merge", { commit }), { class: "primary", disabled: !gate.allowed }),
      gate.blockers.some(({ code }) => VERIFIABLE.includes(code)) && button("Verify", () => act("verify")),
      h("span", { class: "muted" }, "into ", h("code", {}, task.target)),
    ),
    h("h3", {}, "Your review"),
    approval(task, act),
    h(
      "details",
      { "data-key": "rejection" },
      h("summary", {}, "Reject it"),
      field("What is wrong?", area),
      button("Reject", send, { class: "danger" }),
    ),
  );
}
