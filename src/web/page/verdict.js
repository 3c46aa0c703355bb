// What stands beside the diff: the verdict, the person's notes and actions, and the model's own review.

import {
  button,
  card,
  chip,
  command,
  count,
  field,
  h,
  keptText,
  list,
  prose,
  region,
  revealedPath,
  spoken,
} from "./dom.js";
import { identity } from "./files.js";
import { asked } from "./intent.js";
import { placeOf } from "./notes.js";
import { takeOut } from "./store.js";

const WAIVABLE = ["no_checks", "check_failed", "tests_weakened", "deep_review_missing"];
const VERIFIABLE = ["no_evidence", "stale_evidence", "deep_review_missing"];

/** @param {Review} review */
function selfReview({ review_result, notes, next_step, recommend_continue }) {
  const facts = {
    Result: chip(review_result),
    Notes: prose(notes),
    "Next step": prose(next_step),
    Advice: recommend_continue ? "keep working on it" : "stop here",
  };
  return h(
    "dl",
    {},
    Object.entries(facts).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/** Resolves to whether the person signs these files too.
 * @param {{path: string, why: string}[]} unseen
 * @returns {Promise<boolean>} */
function confirmed(unseen) {
  if (!unseen.length) return Promise.resolve(true);
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { class: "card", "aria-label": "Approve unread files?" },
    h("h2", {}, "The approval also covers these sensitive files"),
    h(
      "ul",
      {},
      unseen.map(({ path, why }) =>
        h("li", {}, h("code", {}, revealedPath(path)), h("div", { class: "muted" }, why)),
      ),
    ),
    h(
      "div",
      { class: "row" },
      button("Go back", () => dialog.close(), { class: "primary" }),
      button("Approve them too", () => dialog.close("yes")),
    ),
  );
  document.querySelector("main > div")?.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => (dialog.remove(), resolve(dialog.returnValue === "yes"))),
  );
}

/** The verdict in one word.
 * @param {Change} change */
export function verdictOf({ merged, gate, conflicts }) {
  if (merged) return "merged";
  if (!gate.allowed) return "blocked";
  return conflicts.length ? "conflicts" : "allowed";
}

/** Offers to push a review that only this clone has.
 * @param {Standing} standing
 * @param {Act} act */
function publication({ latest, isBusy }, act) {
  if (!latest.publish) return null;
  const publish = () => act("publish", { commit: latest.commit });
  return h(
    "div",
    { class: "question" },
    h("span", {}, "Only this clone has your review. Publishing runs ", h("code", {}, latest.publish), "."),
    h("div", { class: "row" }, button("Publish", publish, { class: "primary", disabled: isBusy })),
  );
}

/** What a tick beside `code` waives: those very findings, in that very code.
 * @param {string} code
 * @param {Change} change */
function waiverOf(code, { gate, files }) {
  const messages = gate.blockers.filter((blocker) => blocker.code === code).map(({ message }) => message);
  return JSON.stringify([code, messages, files.map(identity)]);
}

/** @param {Standing} standing
 * @param {Act} act */
function verdict({ read, latest, isBusy }, act) {
  const { gate, conflicts, target, task, branch } = latest;
  if (latest.merged)
    return card(["Verdict ", chip("merged")], h("p", {}, "It is part of ", h("code", {}, target), "."));
  if (!latest.files.length)
    return card("Verdict", h("p", { class: "muted" }, "There is no change to judge yet."));
  const blocker = (/** @type {Blocker} */ { code, message, fix }) =>
    h(
      "li",
      {},
      prose(message),
      h("details", { "data-key": code + message }, h("summary", {}, "At a terminal"), h("code", {}, fix)),
    );
  const isReady = gate.allowed && !conflicts.length;
  return card(
    ["Verdict ", chip(verdictOf(latest)), " ", chip(gate.tier)],
    read !== latest && h("p", { class: "muted" }, "This is about the new code."),
    gate.blockers.length > 0 && h("ul", {}, gate.blockers.map(blocker)),
    list(`Conflicts with ${target}`, conflicts.map(revealedPath)),
    list("Notes", gate.notices),
    h(
      "div",
      { class: "row" },
      button("Merge", () => act("merge", { commit: read.commit }), {
        class: "primary",
        disabled: isBusy || !isReady || read !== latest,
      }),
      (task || branch) &&
        gate.blockers.some(({ code }) => VERIFIABLE.includes(code)) &&
        button("Verify", () => act("verify"), { disabled: isBusy }),
      h("span", { class: "muted" }, "into ", h("code", {}, target)),
    ),
  );
}

/** @param {string} key
 * @param {LineNotes} notes
 * @param {Act} act
 * @param {() => {path: string, why: string}[]} unseen */
export function sidePanel(key, notes, act, unseen) {
  const area = keptText(`note ${key}`, { rows: 3 });
  const [judged, question, noted, actions, reviewed] = [h("div"), h("div"), h("div"), h("div"), h("div")];
  const [showVerdict, showQuestion, showNoted, showActions, showReview] = [
    judged,
    question,
    noted,
    actions,
    reviewed,
  ].map(region);
  const unpublished = h("div");
  const showUnpublished = region(unpublished);
  const own = card("Your review", unpublished, question, field("Note", area), noted, actions);
  const element = h(
    "aside",
    { class: "side", tabindex: -1, "aria-label": "Review and verdict" },
    judged,
    own,
    reviewed,
  );
  /** The waivers that the person has ticked. */
  const waived = new Set();
  const typed = () => ({ general: area.value, lines: notes.all() });

  /** @param {string} route
   * @param {object} more */
  function send(route, more = {}) {
    const note = notes.asText(area.value);
    area.setCustomValidity(note ? "" : "Write a note here, or on a line");
    if (area.reportValidity()) act(route, { note, ...more }, typed());
  }
  area.addEventListener("input", () => area.setCustomValidity(""));

  /** Goes on with a run that was cut short. A note that was typed is not passed over. */
  function resume() {
    if (notes.asText(area.value)) send("continue");
    else act("continue");
  }

  /** @param {Standing} standing */
  function approval({ read, latest, isBusy }) {
    if (!latest.approval.signed)
      return [
        h("p", {}, "An approval from this page would be unsigned, so give it at a terminal:"),
        command(latest.approval.command),
      ];
    const codes = WAIVABLE.filter((code) => read.gate.blockers.some((blocker) => blocker.code === code));
    if (read.approved && !codes.length) return h("p", { class: "muted" }, "You have approved this code.");
    const box = (/** @type {string} */ code) =>
      h("input", {
        type: "checkbox",
        "data-key": code,
        checked: waived.has(waiverOf(code, read)),
        change: () => waived.delete(waiverOf(code, read)) || waived.add(waiverOf(code, read)),
      });
    const approve = async () => {
      const waives = codes.filter((code) => waived.has(waiverOf(code, read)));
      if (await confirmed(unseen()))
        act("approve", { commit: read.commit, waives, note: notes.asText(area.value) || null }, typed());
    };
    return [
      codes.map((code) => h("label", { class: "switch" }, box(code), `Waive “${spoken(code)}”`)),
      h(
        "div",
        { class: "row" },
        button("Approve", approve, { disabled: isBusy || read !== latest }),
        h(
          "span",
          { class: "muted" },
          read === latest ? "Signs the files as they are shown." : "Read the new code first.",
        ),
      ),
    ];
  }

  /** What gives the writer another turn.
   * @param {Standing} standing */
  function nextTurn({ latest: { task, approval }, isBusy }) {
    if (!task) return null;
    const attributes = { disabled: isBusy };
    if (task.intent.question?.answer === null) return button("Answer", () => send("continue"), attributes);
    if (task.worktree)
      return [h("p", {}, "Write the code in this worktree, commit it, and verify."), command(task.worktree)];
    const isCutShort = !isBusy && [null, "interrupted", "budget", "error"].includes(task.stop_reason);
    const resumer =
      isCutShort && button(task.state === "queued" ? "Run" : "Continue", resume, { class: "primary" });
    if (task.state === "queued") return resumer;
    if (task.round >= task.round_limit)
      return [
        resumer,
        h("p", {}, "No revision is left here. To go on anyway:"),
        command(`git agent revise ${task.id} "…"`),
      ];
    return [
      h(
        "div",
        { class: "row" },
        resumer,
        button("Revise", () => send("continue"), attributes),
        h("span", { class: "muted" }, `${count(task.round_limit - task.round, "revision")} left`),
      ),
      approval.signed &&
        !approval.by_an_author &&
        h(
          "p",
          { class: "muted" },
          "Revising makes you an author, so someone else must then approve. Rejecting does not.",
        ),
    ];
  }

  return {
    element,
    /** @param {Standing} standing */
    show(standing) {
      const { read, latest, isBusy } = standing;
      const { task, files, merged } = latest;
      const state = [
        read.commit,
        latest.commit,
        latest.gate,
        latest.conflicts,
        latest.publish,
        read.approved,
        merged,
        task?.state,
        task?.worktree,
        isBusy,
      ];
      own.hidden = merged;
      showVerdict(state, () => verdict(standing, act));
      showUnpublished(state, () => publication(standing, act));
      showQuestion(
        [task?.intent.question, isBusy],
        () => task && !isBusy && asked(task.intent, (note) => act("continue", { note })),
      );
      const written = notes.written();
      const item = (/** @type {PlacedNote} */ note) =>
        h(
          "li",
          {},
          h("code", {}, placeOf(note)),
          " ",
          note.text,
          button("Remove", () => notes.remove(note), { class: "quiet", "data-key": note.id }),
        );
      showNoted(written, () => written.length > 0 && h("ul", { class: "noted" }, written.map(item)));
      showActions(state, () => [
        nextTurn(standing),
        files.length > 0 && [
          h(
            "div",
            { class: "row" },
            button("Reject", () => send("reject", { read: read.commit }), {
              class: "danger",
              disabled: isBusy,
            }),
            h("span", { class: "muted" }, "Blocks it, with your notes."),
          ),
          approval(standing),
        ],
      ]);
      const review = task?.evidence?.review;
      showReview(
        [Boolean(task), review],
        () =>
          task &&
          card(
            "Self-review",
            review ? selfReview(review) : h("p", { class: "muted" }, "No model has reviewed this change."),
          ),
      );
    },
    /** Of what was sent, all that has not been edited since.
     * @param {SentNotes} sent */
    forget({ general, lines }) {
      takeOut(area, general);
      notes.forget(lines);
    },
  };
}
