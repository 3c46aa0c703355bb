// Builds elements. Text only ever becomes a text node, so nothing from outside is read as markup.

const UNSEEN = /(?![ \t\n])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;
const CONTROLS = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;
const HAN = /\p{Script=Han}/u;
const KANA_OR_HANGUL = /[\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}]/u;

/** @param {string} c */
const code = (c) => `‹U+${(c.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}›`;

/** For code under review: each character that cannot be seen is shown by its code.
 * @param {string} text */
export const revealed = (text) => text.replace(UNSEEN, code);

/** @param {string} path */
export const revealedPath = (path) => revealed(path).replace(/[\t\n]/g, code);

/** Characters that could reorder what a reviewer reads are shown by their code.
 * @param {Child} child
 * @returns {(Node | string)[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child === null || child === undefined || child === false) return [];
  if (child instanceof Node) return [child];
  return [String(child).replaceAll("\r\n", "\n").replace(CONTROLS, code)];
}

/** @param {Element} parent
 * @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren();
  append(parent, ...children);
}

/** @param {Element} parent
 * @param {Child[]} children */
export function append(parent, ...children) {
  for (const node of nodes(children)) {
    parent.append(node);
    // The same character has other shapes in other languages.
    if (typeof node === "string" && HAN.test(node) && !KANA_OR_HANGUL.test(node))
      parent.setAttribute("lang", "zh");
  }
}

/** A function is a listener, and `false` leaves an attribute out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | ((event: Event) => unknown)>} attributes
 * @param {Child[]} children */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  append(element, ...children);
  return element;
}

/** Text with its pairs of backticks as code.
 * @param {string} text */
export function prose(text) {
  const parts = text.split("`");
  return parts.length % 2 ? parts.map((part, at) => (at % 2 ? h("code", {}, part) : part)) : text;
}

/** @param {string} word */
export const spoken = (word) => word.replaceAll("_", " ");

/** @param {number} number
 * @param {string} noun
 * @param {string} plural */
export const count = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString()} ${number === 1 ? noun : plural}`;

const TONES = {
  good: ["verified", "passed", "on_course", "merged", "allowed", "proven", "kept", "approve"],
  bad: [
    "checks_failed",
    "failed",
    "timed_out",
    "error",
    "off_intent",
    "unfinished",
    "blocked",
    "conflicts",
    "reject",
    "L4",
  ],
  warn: [
    "unverified",
    "changed_since_verified",
    "unproven",
    "needs_answer",
    "needs_work",
    "no_change",
    "budget",
    "interrupted",
    "no_tests",
    "unavailable",
    "L3",
  ],
  busy: ["queued", "admitted", "running"],
};

/** @param {string} word */
export const tone = (word) => Object.entries(TONES).find(([, words]) => words.includes(word))?.[0] ?? "plain";

/** @param {string} word */
export const chip = (word) => h("span", { class: `chip ${tone(word)}` }, spoken(word));

/** @param {Child} title
 * @param {Child[]} children */
export const card = (title, ...children) => h("section", { class: "card" }, h("h2", {}, title), children);

/** Nothing if there are no items.
 * @param {string} title
 * @param {string[]} items */
export function list(title, items) {
  return (
    items.length > 0 && [
      h("h3", {}, title),
      h(
        "ul",
        {},
        items.map((item) => h("li", {}, prose(item))),
      ),
    ]
  );
}

/** @param {string} title
 * @param {Child[]} children */
export const empty = (title, ...children) => h("div", { class: "empty" }, h("h2", {}, title), children);

/** @param {string} text */
export const waiting = (text) => h("p", { class: "waiting", role: "status" }, text);

/** @param {unknown} error */
export function problem(error) {
  const { message, hint } = /** @type {Problem} */ (error);
  return h(
    "div",
    { class: "problem", role: "alert" },
    h("strong", {}, "Error: ", prose(message)),
    hint && h("p", {}, /^git |\s--\w/.test(hint) && "At a terminal: ", prose(hint)),
  );
}

/** @param {string} label
 * @param {(event: Event) => unknown} click
 * @param {Record<string, string | boolean>} attributes */
export const button = (label, click, attributes = {}) =>
  h("button", { type: "button", click, "data-key": label, ...attributes }, label);

/** @param {string} label
 * @param {HTMLElement} control */
export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

/** @param {string} text */
export function command(text) {
  const copy = button("Copy", () => navigator.clipboard.writeText(text).then(() => fill(copy, "Copied")), {
    class: "quiet",
  });
  return h("div", { class: "command" }, h("code", {}, text), copy);
}

// What is typed in one tab shows in the others, so that none overwrites it with older text.
addEventListener("storage", ({ key, newValue }) => {
  for (const area of document.querySelectorAll("textarea"))
    if (area.dataset.key === key) area.value = newValue ?? "";
});

/** A text area whose text outlasts a reload, and is the same in every tab. Ctrl-Enter calls `submit`.
 * @param {string} key
 * @param {Record<string, string | number | boolean>} attributes
 * @param {() => unknown} [submit] */
export function keptText(key, attributes, submit) {
  const area = h("textarea", { rows: 2, "data-key": key, ...attributes }, "");
  area.value = localStorage.getItem(key) ?? "";
  area.addEventListener("input", () => localStorage.setItem(key, area.value));
  area.addEventListener("keydown", (event) => {
    // An input method uses Enter to choose a character.
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing) submit?.();
  });
  return area;
}

/** @param {string | null} time */
export function when(time) {
  return (
    time &&
    h(
      "time",
      { datetime: time },
      new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
    )
  );
}

/** @param {string} label
 * @param {string[][]} options Each as its value and its words.
 * @param {string} chosen
 * @param {(value: string) => unknown} choose */
export function choice(label, options, chosen, choose) {
  /** @type {HTMLSelectElement} */
  const select = h(
    "select",
    { "aria-label": label, "data-key": label, change: () => choose(select.value) },
    options.map(([value, words]) => h("option", { value, selected: value === chosen }, words)),
  );
  return select;
}

/** Makes a function that draws into `parent`, but only when the data that it shows has changed, and never
 * while someone types there. It keeps the keyboard's place and what is unfolded.
 * @param {HTMLElement} parent
 * @returns {(data: unknown, draw: () => Child) => void} */
export function region(parent) {
  let drawn = "";
  return (data, draw) => {
    const [now, active] = [
      JSON.stringify(data),
      parent.contains(document.activeElement) ? document.activeElement : null,
    ];
    if (now === drawn || (active?.matches("textarea, [type=number]") && !isClicking())) return;
    drawn = now;
    const find = (/** @type {Element} */ old) =>
      parent.querySelector(`[data-key="${CSS.escape(old.getAttribute("data-key") ?? "")}"]`);
    const folds = [...parent.querySelectorAll("details")];
    fill(parent, draw());
    for (const fold of folds) find(fold)?.toggleAttribute("open", fold.open);
    const same = active && find(active);
    if (same instanceof HTMLElement) same.focus({ preventScroll: true });
  };
}

/** Some browsers leave the keyboard in a field when a button is clicked. */
const isClicking = () => window.event?.type === "click";
