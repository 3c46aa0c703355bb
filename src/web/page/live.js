// Shows a job as it happens: its steps, the code that is written and the checks' output.

import { events } from "./api.js";
import { append, button, fill, h } from "./dom.js";

/** @param {{done: number, total: number, unit: string}} progress */
function amount({ done, total, unit }) {
  if (unit === "bytes") return `${Math.round(done / 1e6)} of ${Math.round(total / 1e6)} MB`;
  return unit === "written" ? `wrote ${done} tokens` : `${done} of ${total} ${unit}`;
}

/** @param {number} since A time in milliseconds. */
function elapsed(since) {
  const seconds = Math.max(0, Math.floor((Date.now() - since) / 1000));
  return seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

/** @param {() => unknown} stop */
export function live(stop) {
  const step = h("span", { class: "waiting", role: "status" }, "Starting");
  const progress = h("span", { class: "muted" });
  const clock = h("span", { class: "muted", role: "timer" });
  /** When the present step began. */
  let since = Date.now();
  const log = h("div", { class: "log", tabindex: 0, "aria-label": "Progress" });
  const stopper = button("Stop", () => ((stopper.disabled = true), stop()), { class: "danger" });
  const element = h(
    "section",
    { class: "card live" },
    h("div", { class: "row" }, step, progress, clock, stopper),
    log,
  );

  /** @param {string} text
   * @param {string} [at] */
  function begin(text, at) {
    since = at ? Date.parse(at) : Date.now();
    fill(step, text);
    fill(progress);
    fill(clock, elapsed(since));
  }

  /** @param {FeedEvent} event */
  function show(event) {
    const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    if (event.type === "progress") {
      fill(progress, amount(event));
    } else if (event.type === "prompted") {
      begin("Waiting for the model", event.at);
    } else if (event.type === "running") {
      fill(progress, event.text);
    } else if (event.type === "text" || event.type === "output") {
      if (log.lastElementChild?.className !== event.type) append(log, h("pre", { class: event.type }));
      append(log.lastElementChild ?? log, event.text);
    } else if ("text" in event) {
      append(log, h("p", { class: event.type }, event.text.trim()));
      if (event.type === "step") begin(event.text, event.at);
    }
    if (isAtEnd) log.scrollTop = log.scrollHeight;
  }

  /** Shows a stream from its start. Resolves to the error that it ended with, if any.
   * @param {string} path
   * @param {AbortSignal} signal
   * @param {() => unknown} [committed] */
  async function follow(path, signal, committed) {
    fill(log);
    const ticking = setInterval(() => fill(clock, elapsed(since)), 1000);
    try {
      for await (const event of events(path, signal)) {
        if (event.type === "end") return event.error;
        if (event.type === "committed") committed?.();
        show(event);
      }
      return null;
    } finally {
      clearInterval(ticking);
    }
  }
  return { element, log, follow };
}
