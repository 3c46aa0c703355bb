// Every task and branch, by what it waits for. The filters live in the address.

import { get, pause } from "./api.js";
import { button, chip, choice, empty, fill, h, problem, prose, region, when } from "./dom.js";

const GROUPS = {
  review: "Waiting for review",
  answer: "Waiting for an answer",
  blocked: "Blocked",
  merge: "Ready to merge",
  time: "Running or queued",
  unknown: "Being judged",
  nothing: "Merged",
};
const TIERS = ["L4", "L3", "L2", "L1", "L0"];
const PAGE = 50;

/** @param {Row} row */
function item({ name, id, branch, request, needs, reason, tier, created_at }) {
  // A merged task's branch is its target, which would not tell it from the others.
  const facts = [h("code", {}, needs === "nothing" ? name : branch), !id && "no task", when(created_at)];
  const about = h(
    "span",
    { class: "grow" },
    h("strong", {}, request),
    h("span", { class: "reason" }, prose(reason)),
    h(
      "span",
      { class: "facts" },
      facts.map((fact) => fact && h("span", {}, fact)),
    ),
  );
  return h(
    "li",
    {},
    h("a", { href: `#/tasks/${encodeURIComponent(name)}`, "data-key": name }, about, chip(tier)),
  );
}

/** @type {View} */
export async function inbox(root, signal) {
  /** @type {Row[]} */
  let all = await get("inbox", signal);
  const asked = new URLSearchParams(location.hash.split("?")[1]);
  /** @type {{top: number, most: number}} */
  const place = { top: 0, most: PAGE, ...history.state };
  const [groups, trouble] = [h("div"), h("div")];
  const show = region(groups);
  const remember = () => history.replaceState(place, "", `#/inbox${asked.size ? `?${asked}` : ""}`);
  const filter = (/** @type {string} */ name) => (/** @type {string} */ value) => {
    if (value) asked.set(name, value);
    else asked.delete(name);
    remember();
    draw();
  };
  const search = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search",
    value: asked.get("q") ?? "",
  });
  search.addEventListener("input", () => filter("q")(search.value));

  function draw() {
    const words = (asked.get("q") ?? "").toLowerCase().split(/\s+/);
    const fits = (/** @type {Row} */ { name, branch, request, reason, tier, needs }) =>
      (asked.get("tier") ?? tier) === tier &&
      (asked.get("needs") ?? needs) === needs &&
      words.every((word) => `${name} ${branch} ${request} ${reason}`.toLowerCase().includes(word));
    const found = all.filter(fits).reverse();
    const group = (/** @type {[string, string]} */ [needs, title]) => {
      const own = found.filter((row) => row.needs === needs);
      const most = needs === "nothing" && !asked.size ? place.most / 10 : place.most;
      const more = () => ((place.most += PAGE), draw());
      return (
        own.length > 0 &&
        h(
          "section",
          { class: "group", "aria-label": title },
          h("h2", {}, title, h("span", { class: "muted" }, own.length.toLocaleString())),
          h("ul", { class: "card tasks" }, own.slice(0, most).map(item)),
          own.length > most && button("Show more", more, { "data-key": `more ${needs}` }),
        )
      );
    };
    const none = all.length
      ? empty("Nothing matches", h("p", {}, "Try other words or filters."))
      : empty(
          "Nothing waits",
          h("p", {}, "Tasks and branches from the terminal appear here too."),
          h("a", { href: "#/new" }, "Start a task"),
        );
    show([found, place.most, asked.size], () => (found.length ? Object.entries(GROUPS).map(group) : none));
  }

  const filters = [
    choice(
      "Waits for",
      [["", "Everything"], ...Object.entries(GROUPS).filter(([needs]) => needs !== "unknown")],
      asked.get("needs") ?? "",
      filter("needs"),
    ),
    choice(
      "Tier",
      [["", "Any tier"], ...TIERS.map((tier) => [tier, tier])],
      asked.get("tier") ?? "",
      filter("tier"),
    ),
    search,
  ];
  fill(
    root,
    h("div", { class: "row heading" }, h("h1", { class: "grow" }, "Inbox"), filters),
    trouble,
    groups,
  );
  draw();
  scrollTo(0, place.top);
  addEventListener("click", () => ((place.top = scrollY), remember()), { signal, capture: true });
  const wait = () =>
    pause(all.some((row) => row.needs === "unknown") && !trouble.hasChildNodes() ? 50 : 3000);
  for (await wait(); !signal.aborted; await wait()) {
    if (document.hidden) continue;
    try {
      all = await get("inbox", signal);
      fill(trouble);
      draw();
    } catch (error) {
      if (!trouble.hasChildNodes()) fill(trouble, problem(error));
    }
  }
}
