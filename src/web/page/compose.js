// New task: parse a request, settle its meaning, then generate.
//
// What the person has said is kept here, and a draft is only the server's reading of it. So a draft
// can be lost or fail without a word being lost, and one that read anything else cannot be generated.
// Corrections belong to one request, and an answer to one question: neither is passed on to another.

import { Refusal, get, pause, post } from "./api.js";
import { button, card, empty, field, fill, h, keptText, list, problem, region } from "./dom.js";
import { asked, stated, traced } from "./intent.js";
import { live } from "./live.js";
import { settings } from "./settings.js";
import { kept, takeOut } from "./store.js";

// A job belongs to the tab that started it. The words and the draft are shared by all tabs.
const reading = kept(
  sessionStorage,
  "reading",
  /** @type {{from: string, settings: string, body: {key: string, draft?: string}} | null} */ (null),
);
/** A draft that waits to be started, with the texts that it was made of. */
const starting = kept(sessionStorage, "starting", /** @type {{id: string, texts: string[]} | null} */ (null));

/** @param {Child[]} children */
const remark = (...children) => h("p", { class: "question", role: "status" }, children);

/** A draft's question with its choices, to tell it from another.
 * @param {Draft | null} made */
function questionOf(made) {
  const question = made?.intent.question;
  return question && JSON.stringify([question.text, question.choices]);
}

/** @type {View} */
export async function compose(root, signal, _, status) {
  /** Another repository may be served at the same address later.
   * @param {string} name */
  const own = (name) => `${name} ${status.repository}`;
  const said = kept(localStorage, own("said"), /** @type {Said} */ ({ corrections: [] }));
  const draft = kept(localStorage, own("draft"), /** @type {KeptDraft | null} */ (null));
  let isBusy = false;
  const [options, trouble, progress, result, amended, actions] = [
    settings(status),
    h("div"),
    h("div"),
    h("div", { tabindex: -1 }),
    h("div"),
    h("div", { class: "row" }),
  ];
  const [showResult, showAmended, showActions] = [result, amended, actions].map(region);
  const request = keptText(
    own("request"),
    { rows: 5, placeholder: "make slugify handle empty strings", required: true },
    parse,
  );
  const lists = {
    files: keptText(own("files"), { placeholder: "by default the model chooses" }),
    criteria: keptText(own("criteria"), {}),
    constraints: keptText(own("constraints"), {}),
    checks: keptText(own("checks"), { placeholder: "commands that must pass" }),
  };
  const areas = [request, ...Object.values(lists)];
  const correction = keptText(own("correction"), {}, () => amend(correction.value));
  const parser = button("Parse", parse, { class: "primary" });
  const next = h(
    "section",
    { class: "card" },
    amended,
    field("Correct it, or answer in your own words", correction),
    actions,
  );

  /** All that the person has said, as the server takes it. */
  function words() {
    const lines = Object.entries(lists).map(([name, { value }]) => [
      name,
      value
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean),
    ]);
    const { answer, corrections } = said.get();
    return { request: request.value, ...Object.fromEntries(lines), answer, corrections };
  }
  /** Whether the request is no longer the one that the draft was made of. */
  function isAnotherRequest() {
    const made = draft.get();
    return made !== null && JSON.parse(made.from).request.trim() !== request.value.trim();
  }
  const isFresh = () => draft.get()?.from === JSON.stringify(words());

  /** Shows a job's progress until `work` ends.
   * @template Result
   * @param {string} feed
   * @param {() => unknown} stop
   * @param {(follow: Promise<Problem | null>) => Promise<Result>} work */
  async function during(feed, stop, work) {
    const [done, job] = [new AbortController(), live(stop)];
    isBusy = true;
    fill(trouble);
    fill(progress, job.element);
    draw();
    try {
      return await work(
        pause(300)
          .then(() => job.follow(feed, AbortSignal.any([done.signal, signal])))
          .catch(() => null),
      );
    } finally {
      done.abort();
      isBusy = false;
      fill(progress);
      draw();
    }
  }

  /** Asks for the reading that is noted. Its key makes asking again, after a reload, the same job. */
  async function read() {
    const { from, settings = "", body } = reading.get() ?? {};
    if (!from || !body) return;
    let isStopped = false;
    const stop = () => ((isStopped = true), post("preview/stop", { key: body.key }));
    try {
      const made = await during("preview/events", stop, () => post("preview", body, signal));
      draft.set({ ...made, from, settings });
      reading.clear();
      const { answer, question, corrections } = said.get();
      if (answer && question !== questionOf(made)) {
        said.set({ corrections });
        await parse();
        return leftOut([answer], "it answered another question");
      }
      draw();
      if (!document.activeElement?.matches("textarea, input")) result.focus();
    } catch (error) {
      if (signal.aborted) return;
      reading.clear();
      if (error instanceof Refusal && error.status === 410) await parse();
      else if (!isStopped) fill(trouble, problem(error));
    }
  }

  /** Has the draft read again with `note`, or without one, has all that was said read anew.
   * @param {string} [note] */
  async function ask(note) {
    const generation = options.read()?.generation;
    if (!generation) return;
    const settings = JSON.stringify(generation);
    // A draft goes on with the settings that it was made with.
    const body = note && draft.get()?.settings === settings ? { note } : { ...words(), generation };
    reading.set({
      from: JSON.stringify(words()),
      settings,
      body: { draft: draft.get()?.draft, ...body, key: crypto.randomUUID() },
    });
    return read();
  }

  /** Shows what the person said and the draft no longer rests on.
   * @param {string[]} texts
   * @param {string} reason */
  function leftOut(texts, reason) {
    if (texts.length) trouble.append(remark(`Left out, because ${reason}: ${texts.join("; ")}`));
  }

  async function parse() {
    if (isBusy || !request.reportValidity() || !options.read()) return;
    if (!isAnotherRequest()) return ask();
    const { answer, corrections } = said.get();
    said.clear();
    await ask();
    leftOut(answer ? [answer, ...corrections] : corrections, "it was about the earlier request");
  }

  /** Takes an answer or a correction, and has the draft read with it. The server decides whether a
   * number means a choice.
   * @param {string} text */
  async function amend(text) {
    if (isBusy || !text.trim() || isAnotherRequest()) return;
    const [wasFresh, question, before] = [isFresh(), draft.get()?.intent.question, said.get()];
    const isAnswer = question?.answer === null && !before.answer;
    const note = text.trim();
    if (isAnswer) said.set({ ...before, answer: note, question: questionOf(draft.get()) });
    else said.set({ ...before, corrections: [...before.corrections, note] });
    takeOut(correction, text);
    await (wasFresh ? ask(note) : parse());
  }

  /** What has been typed since Generate is the next request, and stays.
   * @param {{id: string, texts: string[]}} started */
  function open({ id, texts }) {
    if (signal.aborted) return;
    areas.forEach((area, at) => takeOut(area, texts[at]));
    [said, draft, starting].forEach((item) => item.clear());
    if (areas.every(({ value }) => !value)) location.hash = `/tasks/${id}`;
    fill(trouble, remark(h("a", { href: `#/tasks/${id}` }, `${id} has started`)));
    draw();
  }

  /** @param {(ended: Promise<Problem | null>) => Promise<unknown>} work */
  async function start(work) {
    const started = starting.get();
    if (!started) return;
    let isStopped = false;
    const stop = () => ((isStopped = true), post(`tasks/${started.id}/stop`, {}));
    try {
      await during(`tasks/${started.id}/events`, stop, work);
      open(started);
    } catch (error) {
      if (signal.aborted) return;
      starting.clear();
      if (isStopped) return fill(trouble, remark("Stopped before it began."));
      if (!(error instanceof Refusal && [404, 410].includes(error.status)))
        return fill(trouble, problem(error));
      await parse();
      if (!trouble.hasChildNodes())
        fill(
          trouble,
          remark("The server no longer had this draft, so it was read again. Check it, then go on."),
        );
    }
  }

  async function generate() {
    // A correction that was typed is not passed over.
    if (correction.value.trim()) return amend(correction.value);
    const [id, chosen] = [draft.get()?.draft, options.read()];
    if (!id || !chosen) return;
    starting.set({ id, texts: areas.map(({ value }) => value) });
    await start(() => post("generate", { draft: id, ...chosen }, signal));
  }

  /** Generate was pressed before a reload, and its task may be waiting still, or have begun.
   * @param {Promise<Problem | null>} ended */
  async function rejoin(ended) {
    /** @type {Problem | null | undefined} */
    let end;
    for (ended.then((error) => (end = error)); ; await pause(500)) {
      const last = end;
      const failure = await get(`tasks/${starting.get()?.id}`, signal).then(
        () => null,
        (error) => error,
      );
      if (!failure) return;
      if (last !== undefined || signal.aborted) throw last ?? failure;
    }
  }

  function draw() {
    const [made, { answer, corrections }] = [draft.get(), said.get()];
    const explanation =
      "Parse shows what the model makes of your request. Nothing is committed until you press Generate.";
    const isLocked = isBusy || isAnotherRequest();
    showResult([made, isBusy, isLocked], () => {
      if (!made) return !isBusy && empty("No intent yet", h("p", {}, explanation));
      const { intent, trace } = made;
      const isUnread = trace.model_said === "";
      return card(
        isUnread ? "Not understood" : "What was understood",
        isUnread &&
          remark(
            "The model's reply could not be used, so your request stands as it is. Parse again, or go on with it.",
          ),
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
        !isLocked && asked(intent, amend),
      );
    });
    const item = (/** @type {string} */ text, /** @type {Said} */ without) =>
      h(
        "li",
        {},
        text,
        button("Take back", () => (said.set(without), draw()), { class: "quiet", disabled: isBusy }),
      );
    // The draft has the answer in full, and says whether a correction has taken its place.
    const meant = made?.intent.turns.find(({ trigger }) => trigger === "answer")?.note;
    const isWithdrawn = meant && meant !== made?.intent.question?.answer;
    const shown = isWithdrawn ? `${meant} (withdrawn by your correction)` : (meant ?? answer);
    const items = [
      answer && item(shown ?? answer, { corrections }),
      corrections.map((text, at) => item(text, { ...said.get(), corrections: corrections.toSpliced(at, 1) })),
    ];
    showAmended(
      [answer, shown, corrections, isBusy],
      () =>
        (answer || corrections.length > 0) && [
          h("h2", {}, "What you added"),
          h("ul", { class: "noted" }, items),
        ],
    );
    const isOpen = made?.intent.question?.answer === null;
    showActions([isOpen, isBusy, isLocked, isFresh()], () => [
      button(isOpen ? "Answer" : "Correct", () => amend(correction.value), { disabled: isLocked }),
      button("Generate", generate, { class: "primary", disabled: isBusy || isOpen || !isFresh() }),
      !isBusy && !isFresh() && h("span", { class: "muted" }, "The request has changed; parse it again."),
    ]);
    next.hidden = !made && !answer && !corrections.length;
    parser.disabled = isBusy;
  }

  areas.forEach((area) => area.addEventListener("input", draw));
  addEventListener("storage", draw, { signal });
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
  fill(
    root,
    h("h1", {}, "New task"),
    h("div", { class: "halves" }, form, h("div", {}, trouble, progress, result, next)),
  );
  draw();
  request.focus();
  await read();
  await start(rejoin);
}
