// A task's criteria beside its evidence, and its timeline.

import { button, card, chip, count, h, list, prose, spoken, when } from "./dom.js";

/** @param {Cost} cost */
export function spent({ tokens_in, tokens_out, model_seconds, check_seconds }) {
  const model = tokens_in
    ? `${count(tokens_in + tokens_out, "token")}, ${model_seconds} s of the model, `
    : "";
  return `${model}${check_seconds} s of checks`;
}

/** @param {CheckResult} result */
function check({ name, command, before, after, output, tests }) {
  const about = `${name}, ${spoken(before)} before the change${tests ? `; ${count(tests.passed, "test")} passed` : ""}`;
  const title = [h("code", { class: "clipped" }, command), h("span", { class: "muted" }, about)];
  const detail = h(
    "details",
    { "data-key": `check ${command}` },
    h("summary", {}, title),
    h("pre", {}, `$ ${command}\n${output ?? ""}`),
  );
  return h("li", {}, chip(after), detail);
}

/** What the evidence says of single lines, unless it is about other code.
 * @param {Change} change
 * @returns {{marks: Mark[], unrun: UnrunLines[]}} */
export function marksOf({ task, evidence_is_current }) {
  const evidence = evidence_is_current ? task?.evidence : null;
  const sign =
    (/** @type {string} */ title) =>
    (/** @type {Weakening} */ { path, line, test, reason }) => ({
      path,
      line,
      title,
      text: `${test} ${reason}`,
    });
  const signs = (evidence?.verifier_result ?? []).flatMap(({ by_test }) => [
    ...(by_test?.weakened ?? []).map(sign("Weakened test")),
    ...(by_test?.doubts ?? []).map(sign("Worth a look")),
  ]);
  const findings = (evidence?.deep_review?.findings ?? []).map(({ path, line, pass, message }) => ({
    path,
    line,
    title: spoken(pass),
    text: message,
  }));
  const marks = new Map([...findings, ...signs].map((mark) => [JSON.stringify(mark), mark]));
  return { marks: [...marks.values()], unrun: evidence?.unreached?.lines ?? [] };
}

/** @param {string} command */
function openCheck(command) {
  const fold = document.querySelector(`details[data-key="${CSS.escape(`check ${command}`)}"]`);
  fold?.toggleAttribute("open", true);
  fold?.querySelector("summary")?.focus();
}

/** @param {Task} task
 * @param {string[]} paths The changed files.
 * @param {(path: string) => unknown} visit */
export function evidence({ criteria, evidence, intent }, paths, visit) {
  const results = evidence?.verifier_result ?? [];
  /** It leads to the test's file if the change has that, and otherwise to the check's output. */
  const proof = (/** @type {string} */ command) => (/** @type {string} */ test) => {
    const path = paths.find(
      (path) => test.startsWith(path) || test.startsWith(path.replace(/\.\w+$/, ".").replaceAll("/", ".")),
    );
    return button(test, () => (path ? visit(path) : openCheck(command)), { class: "quiet link" });
  };
  const criterion = (
    /** @type {Task["criteria"][0]} */ { text, proven, reason },
    /** @type {number} */ at,
  ) => {
    const result = results.find(({ command }) => command === intent.success_criteria[at].check);
    const tests = result?.by_test?.proofs?.slice(0, 10) ?? [];
    const links =
      result &&
      (tests.length
        ? tests.map(proof(result.command))
        : button("its check", () => openCheck(result.command), { class: "quiet link" }));
    return h(
      "li",
      {},
      chip(proven ? "proven" : "not_proven"),
      h("div", {}, prose(text), h("div", { class: "muted" }, reason), links),
    );
  };
  const proofs = results.flatMap(({ command, by_test }) => (by_test?.proofs ?? []).map(proof(command)));
  return card(
    "Criteria and evidence",
    h("ul", { class: "judged" }, criteria.map(criterion)),
    h("h3", {}, "Checks"),
    results.length
      ? h("ul", { class: "judged" }, results.map(check))
      : h("p", { class: "muted" }, "No check has run yet."),
    proofs.length > 0 && [
      h("h3", {}, "Fail without the change, and pass with it"),
      h(
        "ul",
        {},
        proofs.map((link) => h("li", {}, link)),
      ),
    ],
    list("Uncovered", evidence?.uncovered ?? []),
    list("Code left this machine for", evidence?.code_sent_to ?? []),
  );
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
