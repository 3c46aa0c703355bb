// An intent: what was understood, how that came about, and its open question.

import { h, list, prose, spoken } from "./dom.js";

/** @param {Draft["trace"]} trace */
export function traced({ model_said, decisions }) {
  const row = (/** @type {typeof decisions[0]} */ { kept, field, value, reason }) =>
    h(
      "li",
      {},
      h("span", { class: `chip ${kept ? "good" : "plain"}` }, kept ? "kept" : "dropped"),
      ` ${spoken(field)}: `,
      prose(value),
      h("span", { class: "muted" }, ` (${reason})`),
    );
  // The decisions hold every value of the model's reply, so its JSON would add nothing.
  const body = model_said
    ? h("ul", { class: "bare" }, decisions.map(row))
    : h("p", {}, "No model read the request.");
  return h("details", {}, h("summary", {}, "Trace: what the model said, and what was kept"), body);
}

/** @param {Intent} intent */
export function stated(intent) {
  return [
    h("p", { class: "lead" }, prose(intent.understanding)),
    list("Assumptions", intent.assumptions),
    list("Constraints", intent.business_constraints),
  ];
}

/** The open question with a button for each choice, if there is one.
 * @param {Intent} intent
 * @param {(answer: string) => unknown} answer */
export function asked({ question }, answer) {
  if (!question || question.answer !== null) return null;
  const choice = (/** @type {string} */ text) =>
    h("button", { type: "button", click: () => answer(text) }, prose(text));
  return h("div", { class: "question" }, h("strong", {}, prose(question.text)), question.choices.map(choice));
}
