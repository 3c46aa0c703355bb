// A task's criteria beside its evidence. Each test and each finding leads to its own line.

import { button, card, chip, count, h, list, prose, spoken } from "./dom.js";

/** A line for each of several writers' attempts, and for each pair that agrees or differs.
 * @param {WriterComparison} [comparison] */
function writers(comparison) {
  const lines = [];
  for (const { number, writer, stop_reason, ref } of comparison?.attempts ?? []) {
    const where = comparison?.winner?.attempt === number ? ", and kept" : ref ? `, at \`${ref}\`` : "";
    lines.push(`Attempt ${number}, by ${writer}: ${spoken(stop_reason)}${where}`);
  }
  for (const { attempts, result, differences } of comparison?.pairs ?? []) {
    if (result === "agree") lines.push(`Attempts ${attempts.join(" and ")} agree`);
    lines.push(...(differences ?? []));
  }
  return lines;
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

/** @param {string} command */
function openCheck(command) {
  const fold = document.querySelector(`details[data-key="${CSS.escape(`check ${command}`)}"]`);
  fold?.toggleAttribute("open", true);
  fold?.querySelector("summary")?.focus();
}

/** The mark that a line under Uncovered tells of, if there is one.
 * @param {string} line
 * @param {Mark[]} marks */
function markFor(line, marks) {
  const alike = marks.filter(({ path, text }) => line.includes(`${path}:`) && line.endsWith(text));
  // The record gives a deleted test another line than its mark has.
  return alike.find((mark) => line.includes(`${mark.path}:${mark.line}:`)) ?? alike[0];
}

/** @param {Change} change
 * @param {(place: LinePlace) => unknown} visit */
export function evidence({ task, evidence_is_current, marks, test_places }, visit) {
  if (!task) return null;
  const results = task.evidence?.verifier_result ?? [];
  const { criteria: recorded = [], mutants, behaviour = [] } = task.evidence?.proof ?? {};

  /** @param {string} label
   * @param {() => unknown} follow */
  const link = (label, follow) => button(label, follow, { class: "quiet link" });

  /** @param {string} name */
  function testLink(name) {
    if (!Object.hasOwn(test_places, name)) return h("code", {}, name);
    return link(name, () => visit(test_places[name]));
  }

  /** @param {CriterionStanding} criterion */
  function criterionItem({ text, standing, reason, tests }) {
    const command =
      task?.intent.success_criteria.find((it) => it.text === text)?.check ??
      recorded.find((it) => it.text === text)?.command;
    const result = results.find((it) => it.command === command);
    // Where the reason starts with a test's name, that name is the link.
    const first = tests.find(({ name }) => reason.startsWith(`${name} `));
    const why = first ? [testLink(first.name), reason.slice(first.name.length)] : reason;
    return h(
      "li",
      {},
      chip(standing),
      h(
        "div",
        {},
        prose(text),
        h("div", { class: "muted" }, evidence_is_current ? why : "no check has run on this code"),
        tests.filter((test) => test !== first).map(({ name }) => [testLink(name), " "]),
        result && link("its check", () => openCheck(result.command)),
      ),
    );
  }

  /** @param {string} line */
  function uncoveredItem(line) {
    const mark = markFor(line, marks);
    if (!mark) return h("li", {}, prose(line));
    return h(
      "li",
      {},
      link(`${mark.path}:${mark.line}`, () => visit(mark)),
      ": ",
      prose(mark.text),
    );
  }

  const named = task.criteria.flatMap(({ tests }) => tests.map(({ name }) => name));
  const proofs = new Set(results.flatMap(({ by_test }) => by_test?.proofs ?? []));
  const otherProofs = [...proofs].filter((name) => !named.includes(name));
  const uncovered = task.evidence?.uncovered ?? [];
  const same = behaviour.reduce((sum, it) => sum + it.same, 0);
  return card(
    "Criteria and evidence",
    task.evidence &&
      !evidence_is_current &&
      h(
        "p",
        { class: "question" },
        "The code has changed since these checks ran, so they do not vouch for it.",
      ),
    h("ul", { class: "judged" }, task.criteria.map(criterionItem)),
    h("h3", {}, "Checks"),
    results.length
      ? h("ul", { class: "judged" }, results.map(check))
      : h("p", { class: "muted" }, task.evidence ? "No check ran." : "No check has run yet."),
    mutants &&
      mutants.tried > 0 &&
      h("p", {}, `The tests caught ${mutants.caught} of ${count(mutants.tried, "mutant")} of the change.`),
    otherProofs.length > 0 &&
      h(
        "details",
        { "data-key": "proofs" },
        h("summary", {}, `${count(otherProofs.length, "other test")} would fail without the change`),
        h(
          "ul",
          {},
          otherProofs.map((name) => h("li", {}, testLink(name))),
        ),
      ),
    list("Behaviour", [
      ...behaviour.flatMap(({ examples }) => examples ?? []),
      ...(same > 0 ? [`${count(same, "call")} gave the same result as before`] : []),
    ]),
    uncovered.length > 0 && [h("h3", {}, "Uncovered"), h("ul", {}, uncovered.map(uncoveredItem))],
    list("Writers", writers(task.evidence?.comparison)),
    list("Code left this machine for", task.evidence?.code_sent_to ?? []),
  );
}
