// The settings of a new task. A field that is left empty shows its default, and is not sent.

import { field, h, spoken } from "./dom.js";
import { kept } from "./store.js";

const FRACTIONS = ["temperature", "top_p", "repetition_penalty"];
/** The largest number that a field takes, unless `MOST` has another. */
const LARGEST = 2 ** 31 - 1;
/** @type {Record<string, number>} */
const MOST = { top_p: 1 };

/** The self-review switch and the generation settings.
 * @param {Status} status */
export function settings({ repository, generation, rounds }) {
  /** @type {Generation} */
  const defaults = { review: true, rounds, ...generation };
  const store = kept(localStorage, `settings ${repository}`, /** @type {Generation} */ ({}));
  const given = store.get();

  /** @param {string} name */
  function control(name) {
    const isSwitch = typeof defaults[name] === "boolean";
    const asNumber = {
      type: "number",
      step: FRACTIONS.includes(name) ? "any" : 1,
      min: 0,
      max: MOST[name] ?? LARGEST,
      placeholder: String(defaults[name]),
    };
    const input = h("input", isSwitch ? { type: "checkbox", role: "switch" } : asNumber);
    if (isSwitch) input.checked = (given[name] ?? defaults[name]) === true;
    else input.value = String(given[name] ?? "");
    input.addEventListener("input", () => {
      const isLeft = isSwitch ? input.checked === defaults[name] : input.value === "";
      if (isLeft) delete given[name];
      else given[name] = isSwitch ? input.checked : Number(input.value);
      store.set(given);
    });
    return input;
  }

  const names = ["rounds", ...Object.keys(generation)];
  const controls = names.map(control);
  const fields = names.map((name, at) => field(spoken(name), controls[at]));
  const fold = h(
    "details",
    // What was set for an earlier task still holds, so it must not be hidden.
    { open: names.some((name) => name in given) },
    h("summary", {}, "Generation settings"),
    h("div", { class: "settings" }, fields),
  );
  const element = [h("label", { class: "switch" }, control("review"), "Self-review"), fold];

  /** Nothing if a field is wrong, which the browser then points out. */
  function read() {
    fold.open ||= controls.some((input) => !input.validity.valid);
    if (!controls.every((input) => input.reportValidity())) return null;
    const { review, rounds, ...generation } = given;
    return { review, rounds, generation };
  }
  return { element, read };
}
