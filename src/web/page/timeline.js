// A task's turns, states and reviews, in the order in which they came.

import { card, count, h, prose, spoken, when } from "./dom.js";

/** @param {Cost} cost */
export function spent({ tokens_in, tokens_out, model_seconds, check_seconds }) {
  const model = tokens_in
    ? `${count(tokens_in + tokens_out, "token")}, ${model_seconds} s of the model, `
    : "";
  return `${model}${check_seconds} s of checks`;
}

/** @param {Task} task */
export function timeline({ turns, transitions, reviews }) {
  const run = (/** @type {Run} */ { edit, stop_reason, cost }) => {
    const edits = edit.slice(0, 5).map(({ path, added, removed }) => `${path} +${added} −${removed}`);
    return h("div", { class: "muted" }, `${spoken(stop_reason)}: ${[...edits, spent(cost)].join("; ")}`);
  };
  /** @type {[number, Child][]} */
  const entries = [];
  for (const turn of turns) {
    const title = h("strong", {}, `Turn ${turn.turn_id}: ${turn.trigger}`);
    const assumption =
      turn.stated_assumption && h("div", { class: "muted" }, "Assuming: ", prose(turn.stated_assumption));
    const note = turn.note && h("blockquote", {}, turn.note);
    entries.push([
      // Its time is rounded to a second, and it comes before the states that it led to.
      Date.parse(turn.created_at) - 500,
      [title, note, h("div", {}, prose(turn.stated_understanding)), assumption, turn.runs.map(run)],
    ]);
  }
  for (const { state, reason, at } of transitions)
    entries.push([Date.parse(at), [h("strong", {}, state), ": ", prose(spoken(reason))]]);
  for (const { reviewer, decision, signed, note, created_at } of reviews) {
    const title = h("strong", {}, decision === "approve" ? "approved" : "rejected");
    entries.push([
      Date.parse(created_at) + 500,
      [title, ` by ${reviewer}${signed ? ", signed" : ""}`, note && h("blockquote", {}, note)],
    ]);
  }
  entries.sort(([a], [b]) => a - b);
  return card(
    "Timeline",
    h(
      "ol",
      { class: "timeline" },
      entries.map(([at, content]) =>
        h("li", {}, h("div", { class: "grow" }, content), when(new Date(at).toISOString())),
      ),
    ),
  );
}
