// The figures of `git agent insights`, as charts.

import { get } from "./api.js";
import { card, count, empty, fill, h, spoken, tone } from "./dom.js";

const SPANS = { "": "All time", "7d": "7 days", "30d": "30 days", "365d": "A year" };

/** @param {number} rate */
const percent = (rate) => `${Math.round(rate * 100)}%`;

/** @param {"width" | "height"} side
 * @param {number} share
 * @param {string} colour */
function bar(side, share, colour = "busy") {
  const element = h("span", { class: `bar ${colour}` });
  element.style[side] = `${share * 100}%`;
  return element;
}

/** @param {string} title
 * @param {string} value
 * @param {Child[]} detail */
const figure = (title, value, ...detail) => card(title, h("p", { class: "figure" }, value), detail);

/** @param {string} title
 * @param {Share} share
 * @param {string} noun
 * @param {string} [plural] */
function rate(title, { count: part, of, rate }, noun, plural) {
  const track = h("div", { class: "track" }, bar("width", rate ?? 0));
  return figure(
    title,
    rate === null ? "–" : percent(rate),
    track,
    h("p", { class: "muted" }, `${part.toLocaleString()} of ${count(of, noun, plural)}`),
  );
}

/** @param {string} title
 * @param {Record<string, number>} counts
 * @param {string} prefix */
function bars(title, counts, prefix = "") {
  const most = Math.max(...Object.values(counts));
  const row = (/** @type {[string, number]} */ [name, number]) => {
    const colour = tone(name) === "plain" ? "busy" : tone(name);
    return h(
      "li",
      {},
      h("span", {}, prefix + spoken(name)),
      h("div", { class: "track" }, bar("width", number / most, colour)),
      h("span", {}, number.toLocaleString()),
    );
  };
  return card(
    title,
    most > 0
      ? h("ul", { class: "bars" }, Object.entries(counts).map(row))
      : h("p", { class: "muted" }, "None yet."),
  );
}

/** @param {Insights} all
 * @param {string} title
 * @param {(figures: Figures) => number | null} value
 * @param {boolean} [isRate] */
function trend({ over_time, period }, title, value, isRate) {
  const show = (/** @type {number | null} */ number) =>
    number === null ? "none" : isRate ? percent(number) : Math.round(number).toLocaleString();
  const top = Math.max(1, ...over_time.map((figures) => value(figures) ?? 0));
  const labels = over_time.map((figures) => `${figures.start}: ${show(value(figures))}`);
  const columns = over_time.map((figures, at) =>
    h(
      "div",
      { title: labels[at] },
      figures.tasks > 0 && value(figures) !== null && bar("height", (value(figures) ?? 0) / top),
    ),
  );
  return card(
    `${title}, by ${period}`,
    h("div", { class: "muted" }, show(top)),
    h("div", { class: "columns", role: "img", "aria-label": labels.join(", ") }, columns),
    h(
      "div",
      { class: "axis muted" },
      h("span", {}, over_time[0].start),
      over_time.length > 1 && h("span", {}, over_time.at(-1)?.start),
    ),
  );
}

/** @param {Insights} all */
function charts(all) {
  const { tokens_in, tokens_out, model_seconds, check_seconds } = all.cost;
  const cost = `${count(tokens_in + tokens_out, "token")}, ${count(Math.round((model_seconds + check_seconds) / 60), "minute")}`;
  const verified = (/** @type {Figures} */ { stop_reasons }) => {
    const stopped = Object.values(stop_reasons).reduce((sum, number) => sum + number, 0);
    return stopped ? (stop_reasons.verified ?? 0) / stopped : null;
  };
  return [
    h(
      "div",
      { class: "tiles figures" },
      figure("Tasks", all.tasks.toLocaleString(), h("p", { class: "muted" }, cost)),
      rate("Intent corrected", all.intent_correction, "task"),
      rate("Question asked", all.questions, "task"),
      rate("Verification coverage", all.verification_coverage, "turn"),
      rate("Criteria proven", all.criteria_proven, "criterion", "criteria"),
      rate("Criteria kept", all.criteria_kept, "criterion", "criteria"),
    ),
    h(
      "div",
      { class: "tiles" },
      bars("Stop reasons", all.stop_reasons),
      bars("Tiers", all.tiers),
      bars("Questions came at", all.question_turns, "turn "),
    ),
    all.over_time.length > 0 &&
      h(
        "div",
        { class: "tiles" },
        trend(all, "Tasks", (figures) => figures.tasks),
        trend(all, "Verified", verified, true),
        trend(all, "Intent corrected", (figures) => figures.intent_correction.rate, true),
        trend(all, "Coverage", (figures) => figures.verification_coverage.rate, true),
        trend(all, "Criteria proven", (figures) => figures.criteria_proven.rate, true),
        trend(all, "Tokens", ({ cost }) => cost.tokens_in + cost.tokens_out),
        trend(all, "Seconds", ({ cost }) => cost.model_seconds + cost.check_seconds),
      ),
  ];
}

/** @type {View} */
export async function insights(root, signal, since) {
  /** @type {Insights} */
  const all = await get(since ? `insights?since=${encodeURIComponent(since)}` : "insights", signal);
  const spans = Object.entries(SPANS).map(([span, name]) =>
    h("a", { href: `#/insights/${span}`, "aria-current": span === since && "true" }, name),
  );
  fill(
    root,
    h(
      "div",
      { class: "row heading" },
      h("h1", { class: "grow" }, "Insights"),
      h("div", { class: "spans" }, spans),
    ),
    all.tasks ? charts(all) : empty("Nothing to count", h("p", {}, "No task began in this time.")),
  );
}
