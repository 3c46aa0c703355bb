// The settings of a new task.

import { field, h, spoken } from "./dom.js";

const FRACTIONS = ["temperature", "top_p", "repetition_penalty"];

/** The self-review switch and the generation settings.
 * @param {Status} status */
export function settings({ generation, rounds }) {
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
      isSwitch
        ? { type: "checkbox", role: "switch" }
        : { type: "number", step: FRACTIONS.includes(name) ? "any" : 1, min: 0, required: true },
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
  const controls = names.map(control);
  const fields = names.map((name, at) =>
    field(name === "rounds" ? "tries for each draft" : spoken(name), controls[at]),
  );
  const fold = h(
    "details",
    {},
    h("summary", {}, "Generation settings"),
    h("div", { class: "settings" }, fields),
  );
  const element = [h("label", { class: "switch" }, control("review"), "Self-review"), fold];
  /** Nothing if a field is wrong, which the browser then points out. */
  const read = () => {
    fold.open ||= controls.some((input) => !input.validity.valid);
    if (!controls.every((input) => input.reportValidity())) return null;
    const changed = Object.keys(generation).filter((name) => values[name] !== generation[name]);
    const own = Object.fromEntries(changed.map((name) => [name, values[name]]));
    return { review: values.review, rounds: values.rounds, generation: changed.length ? own : undefined };
  };
  return { element, read };
}
