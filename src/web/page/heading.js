// The top of a change's page: what was asked, by whom, and how it stands.

import { chip, h, when } from "./dom.js";
import { spent } from "./timeline.js";

/** The word for the change as it is now, which its record may be behind.
 * @param {Change} change */
export function stateOf({ task, merged, busy, failure, evidence_is_current }) {
  if (merged) return "merged";
  if (!task) return null;
  if (busy) return task.state === "queued" ? "queued" : "running";
  if (failure) return "error";
  if (task.stop_reason === "verified" && !evidence_is_current) return "changed_since_verified";
  return task.stop_reason ?? task.state;
}

/** @param {Change} change */
export function headingOf(change) {
  const { task, branch, commit, subjects, merged, gate, files } = change;
  const request = task?.request ?? subjects[0] ?? branch ?? commit;
  const review = task?.evidence?.deep_review;
  const facts = [
    h("code", {}, branch ?? commit),
    task ? [task.intent.requester, when(task.created_at), task.evidence && spent(task.cost)] : "no task",
    review && `deep review by ${review.model}`,
  ];
  const state = stateOf(change);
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
