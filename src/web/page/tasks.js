// All tasks, by state.

import { get, pause } from "./api.js";
import { button, chip, count, empty, fill, h, problem, redraw, when } from "./dom.js";

const GROUPS = ["running", "queued", "admitted", "stopped", "replayed", "merged"];
const PAGE = 50;

/** @param {Listed} task */
function row(task) {
  const about = [
    h("code", {}, task.id),
    task.changed_files.length > 0 && count(task.changed_files.length, "file"),
    when(task.created_at),
  ];
  return h(
    "li",
    {},
    h(
      "a",
      { href: `#/tasks/${task.id}`, "data-key": task.id },
      h(
        "span",
        { class: "grow" },
        h("strong", {}, task.request),
        h(
          "span",
          { class: "facts" },
          about.map((fact) => fact && h("span", {}, fact)),
        ),
      ),
      chip(task.stop_reason ?? task.state),
      chip(task.tier),
    ),
  );
}

/** @type {View} */
export async function tasks(root, signal) {
  /** @type {Listed[]} */
  let all = await get("tasks", signal);
  let most = PAGE;
  const [groups, trouble] = [h("div"), h("div")];
  const search = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search tasks",
    input: draw,
  });

  function draw() {
    const words = search.value.toLowerCase();
    const found = all
      .filter((task) => `${task.id} ${task.request} ${task.stop_reason ?? ""}`.toLowerCase().includes(words))
      .reverse();
    const group = (/** @type {string} */ name) => {
      const own = found.filter((task) => (task.merged ? "merged" : task.state) === name);
      const more = own.length > most && button("Show more", () => ((most += PAGE), draw()));
      const title = h(
        "h2",
        { class: "group" },
        name,
        h("span", { class: "muted" }, own.length.toLocaleString()),
      );
      return (
        own.length > 0 &&
        h("section", {}, title, h("ul", { class: "card tasks" }, own.slice(0, most).map(row)), more)
      );
    };
    const none = all.length
      ? empty("No task matches", h("p", {}, "Try other words."))
      : empty(
          "No tasks yet",
          h("p", {}, "Tasks from the terminal appear here too."),
          h("a", { href: "#/new" }, "Start one"),
        );
    redraw(groups, found.length ? GROUPS.map(group) : none);
  }

  fill(
    root,
    h("div", { class: "row heading" }, h("h1", { class: "grow" }, "Tasks"), search),
    trouble,
    groups,
  );
  draw();
  for (await pause(3000); !signal.aborted; await pause(3000)) {
    if (document.hidden) continue;
    try {
      const before = JSON.stringify(all);
      all = await get("tasks", signal);
      fill(trouble);
      if (JSON.stringify(all) !== before) draw();
    } catch (error) {
      if (!trouble.hasChildNodes()) fill(trouble, problem(error));
    }
  }
}
