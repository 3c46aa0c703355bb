// New task: parse a request, settle its meaning, then generate.

import { Refusal, get, pause, post } from "./api.js";
import { button, card, empty, field, fill, h, keptText, list, problem, prose, spoken } from "./dom.js";
import { live } from "./live.js";

const TEXTS = ["request", "files", "criteria", "constraints", "checks", "correction"];

/** The self-review switch and the generation settings.
 * @param {Status} status */
function settings({ generation, rounds }) {
  /** @type {Generation} */
  const values = {
    review: true,
    rounds,
    ...generation,
    ...JSON.parse(sessionStorage.getItem("settings") ?? "{}"),
  };
  const control = (/** @type {string} */ name) => {
    const isSwitch = typeof values[name] === "boolean";
    const input = h(
      "input",
      isSwitch ? { type: "checkbox", role: "switch" } : { type: "number", step: "any", min: 0 },
    );
    if (isSwitch) input.checked = values[name] === true;
    else input.value = String(values[name]);
    input.addEventListener("input", () => {
      values[name] = isSwitch ? input.checked : Number(input.value);
      sessionStorage.setItem("settings", JSON.stringify(values));
    });
    return input;
  };
  const names = ["rounds", ...Object.keys(generation)];
  const element = [
    h("label", { class: "switch" }, control("review"), "Self-review"),
    h(
      "details",
      {},
      h("summary", {}, "Generation settings"),
      h(
        "div",
        { class: "settings" },
        names.map((name) => field(name === "rounds" ? "tries for each draft" : spoken(name), control(name))),
      ),
    ),
  ];
  const read = () => {
    const changed = Object.keys(generation).filter((name) => values[name] !== generation[name]);
    const own = Object.fromEntries(changed.map((name) => [name, values[name]]));
    return { review: values.review, rounds: values.rounds, generation: changed.length ? own : undefined };
  };
  return { element, read };
}

/** @param {Draft["trace"]} trace */
function traced({ model_said, decisions }) {
  const row = (/** @type {typeof decisions[0]} */ { kept, field, value, reason }) =>
    h(
      "li",
      {},
      h("span", { class: `chip ${kept ? "good" : "plain"}` }, kept ? "kept" : "dropped"),
      ` ${spoken(field)}: `,
      prose(value),
      h("span", { class: "muted" }, ` (${reason})`),
    );
  const body = model_said
    ? [h("pre", {}, model_said), h("ul", { class: "bare" }, decisions.map(row))]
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
  const choice = (/** @type {string} */ text, /** @type {number} */ at) =>
    h("button", { type: "button", click: () => answer(`${at + 1}`) }, prose(text));
  return h("div", { class: "question" }, h("strong", {}, prose(question.text)), question.choices.map(choice));
}

/** @type {View} */
export async function compose(root, signal) {
  /** @type {Status} */
  const status = await get("status", signal);
  /** @type {Draft | null} */
  let draft = JSON.parse(sessionStorage.getItem("draft") ?? "null");
  let isBusy = false;
  const [options, result, trouble] = [settings(status), h("div"), h("div")];
  const request = keptText("request", { rows: 5, placeholder: "make slugify handle empty strings" }, parse);
  const lists = {
    files: keptText("files", { placeholder: "by default the model chooses" }),
    criteria: keptText("criteria", {}),
    constraints: keptText("constraints", {}),
    checks: keptText("checks", { placeholder: "commands that must pass" }),
  };
  const parser = button("Parse", parse, { class: "primary" });

  /** Posts while showing the job's progress. Stop, or leaving the page, gives a preview up.
   * @param {string} path
   * @param {object} body
   * @param {string} feed */
  async function call(path, body, feed) {
    if (isBusy) return null;
    const [stopping, done] = [new AbortController(), new AbortController()];
    const job = live(() => (path === "preview" ? stopping.abort() : post(`tasks/${draft?.draft}/stop`, {})));
    parser.disabled = isBusy = true;
    fill(trouble);
    fill(result, job.element);
    pause(300)
      .then(() => job.follow(feed, done.signal))
      .catch(() => {});
    try {
      return await post(path, body, AbortSignal.any([stopping.signal, signal]));
    } catch (error) {
      if (error instanceof Refusal && error.status === 410) setTimeout(restore);
      else if (!stopping.signal.aborted) fill(trouble, problem(error));
      return null;
    } finally {
      done.abort();
      parser.disabled = isBusy = false;
      draw();
    }
  }

  /** @param {Draft | null} made */
  function keep(made) {
    sessionStorage.setItem("draft", JSON.stringify((draft = made)));
  }

  /** @param {object} body
   * @returns {Promise<boolean>} */
  async function preview(body) {
    const made = await call("preview", { draft: draft?.draft, ...body }, "preview/events");
    if (!made) return false;
    keep(made);
    if ("note" in body && body.note === sessionStorage.getItem("correction"))
      sessionStorage.removeItem("correction");
    draw();
    result.querySelector("section")?.focus();
    return true;
  }

  /** The server has lost the draft, so the request and its corrections are read again. */
  async function restore() {
    const notes = draft?.intent.turns.flatMap(({ note }) => note ?? []) ?? [];
    if (!(await parse())) return;
    for (const note of notes) if (!(await preview({ note }))) return;
    fill(
      trouble,
      h(
        "p",
        { class: "question", role: "status" },
        "The server no longer had this draft, so it was read again. Check it, then go on.",
      ),
    );
  }

  function parse() {
    const lines = Object.entries(lists).map(([name, area]) => [
      name,
      area.value
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean),
    ]);
    return preview({ request: request.value, ...Object.fromEntries(lines) });
  }

  /** @param {string} id */
  function open(id) {
    for (const key of [...TEXTS, "draft", "starting"]) sessionStorage.removeItem(key);
    if (!signal.aborted) location.hash = `/tasks/${id}`;
  }

  async function generate() {
    // A correction that was typed is not passed over.
    const note = sessionStorage.getItem("correction");
    if (note?.trim()) return preview({ note });
    sessionStorage.setItem("starting", draft?.draft ?? "");
    const started = await call(
      "generate",
      { draft: draft?.draft, ...options.read() },
      `tasks/${draft?.draft}/events`,
    );
    if (started) open(started.id);
  }

  /** Generate was pressed before a reload, and its task may be waiting still, or have begun.
   * @param {string} id */
  async function rejoin(id) {
    const job = live(() => post(`tasks/${id}/stop`, {}));
    fill(result, job.element);
    await job.follow(`tasks/${id}/events`, signal, () => open(id)).catch(() => {});
    await get(`tasks/${id}`, signal).then(() => open(id), draw);
  }

  function draw() {
    if (!draft) {
      const explanation =
        "Parse shows what the model makes of your request. Nothing is committed until you press Generate.";
      return fill(result, empty("No intent yet", h("p", {}, explanation)));
    }
    const { intent, trace } = draft;
    /** @type {() => Promise<boolean>} */
    const amend = () => preview({ note: note.value });
    const [question, note] = [
      asked(intent, (choice) => preview({ note: choice })),
      keptText("correction", {}, amend),
    ];
    const isStale = sessionStorage.getItem("edited") === draft.draft;
    const section = card(
      "What was understood",
      stated(intent),
      list(
        "Success criteria",
        intent.success_criteria.map(({ text }) => text),
      ),
      list(
        "Files",
        intent.files.map((path) => `\`${path}\``),
      ),
      traced(trace),
      question,
      field(question ? "Or answer in your own words" : "Not quite right? Correct it", note),
      h(
        "div",
        { class: "row" },
        button(question ? "Answer" : "Correct", amend),
        button("Generate", generate, { class: "primary", disabled: question !== null || isStale }),
        isStale && h("span", { class: "muted" }, "The request has changed; parse it again."),
      ),
    );
    section.tabIndex = -1;
    fill(result, section);
  }

  for (const area of [request, ...Object.values(lists)]) {
    area.addEventListener("input", () => {
      sessionStorage.setItem("edited", draft?.draft ?? "");
      if (!isBusy) draw();
    });
  }
  const more = Object.entries(lists).map(([name, area]) => field(`${name}, one on each line`, area));
  const form = card(
    "Request",
    field("What should change?", request),
    h(
      "details",
      { open: Object.values(lists).some((area) => area.value !== "") },
      h("summary", {}, "Files, criteria and checks"),
      more,
    ),
    options.element,
    h("div", { class: "row" }, parser, h("span", { class: "muted" }, "Model: ", h("code", {}, status.model))),
  );
  fill(root, h("h1", {}, "New task"), h("div", { class: "halves" }, form, h("div", {}, trouble, result)));
  draw();
  request.focus();
  if (draft && sessionStorage.getItem("starting") === draft.draft) await rejoin(draft.draft);
}
