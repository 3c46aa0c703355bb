// Spells a value in full, so that two runs can be compared. It runs none of the project's code: no getter,
// no trap of a proxy and no iterator. Values may come from another realm, so `instanceof` is of no use.
"use strict";

const { types } = require("node:util");

const MAX_DEPTH = 12;
const MAX_VALUES = 2000;
const MAX_CHARACTERS = 100_000;

/** The classes of the language whose whole state we can read. */
const READABLE = /^(Object|Array|Map|Set|Date|RegExp|\w*Error|\w+\d+(Clamped)?Array|TypedArray)$/;
/** Finds a class with private fields, compiled or not. */
const HIDES_STATE = /\.#|PrivateField|__private/;

/** This is thrown at a value that is too large, or that has state which we cannot read. */
const OPAQUE = Symbol("opaque");

/**
 * The value of an own property, unless a getter would have to run for it.
 * @param {unknown} object
 * @param {PropertyKey} key
 */
function ownValue(object, key) {
  if (Object(object) !== object || types.isProxy(object)) return undefined;
  return Object.getOwnPropertyDescriptor(object, key)?.value;
}

/** @param {unknown} callable */
function sourceOf(callable) {
  return Function.prototype.toString.call(callable);
}

/** @param {object} object */
function className(object) {
  const name = ownValue(ownValue(Object.getPrototypeOf(object), "constructor"), "name");
  return typeof name === "string" ? name : "";
}

/** @type {WeakMap<object, boolean>} */
const readableByPrototype = new WeakMap();

/**
 * Whether all the state of the objects with this prototype is in their own properties.
 * @param {object | null} prototype
 * @returns {boolean}
 */
function isReadable(prototype) {
  if (prototype === null) return true;
  let is = readableByPrototype.get(prototype);
  if (is === undefined) {
    const maker = ownValue(prototype, "constructor");
    const name = ownValue(maker, "name");
    const isKnown = typeof name === "string" && READABLE.test(name);
    const source = typeof maker === "function" ? sourceOf(maker) : "";
    const isOpen = source.includes("[native code]") ? isKnown : Boolean(source) && !HIDES_STATE.test(source);
    is = isOpen && isReadable(Object.getPrototypeOf(prototype));
    readableByPrototype.set(prototype, is);
  }
  return is;
}

/** Spells the values of one call, within one budget. */
class Speller {
  values = 0;
  characters = 0;
  /** @type {object[]} */
  ancestors = [];

  /** @param {any} value @returns {string} */
  spell(value) {
    this.values += 1;
    if (this.values > MAX_VALUES || typeof value === "function") throw OPAQUE;
    if (typeof value === "string") return JSON.stringify(this.spend(value));
    if (typeof value === "bigint") return `${value}n`;
    if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : String(value);
    if (this.ancestors.includes(value)) return `[Circular ${this.ancestors.indexOf(value)}]`;
    if (this.ancestors.length === MAX_DEPTH || types.isProxy(value) || types.isModuleNamespaceObject(value)) throw OPAQUE;
    if (!isReadable(Object.getPrototypeOf(value))) throw OPAQUE;
    this.ancestors.push(value);
    const text = this.spellObject(value);
    this.ancestors.pop();
    return text;
  }

  /** @param {string} text */
  spend(text) {
    this.characters += text.length;
    if (this.characters > MAX_CHARACTERS) throw OPAQUE;
    return text;
  }

  /** @param {any} object */
  spellObject(object) {
    const name = className(object);
    if (types.isDate(object)) return `Date(${Date.prototype.toISOString.call(object)})`;
    if (types.isRegExp(object)) return this.spend(spellRegExp(object));
    if (types.isTypedArray(object)) return `${name} [${this.spend(elementsOf(object))}]`;
    if (Array.isArray(object) && object.length > MAX_VALUES) throw OPAQUE;
    /** @type {string[]} */
    const parts = [];
    if (types.isMap(object)) {
      Map.prototype.forEach.call(object, (value, key) => parts.push(`${this.spell(key)} => ${this.spell(value)}`));
    } else if (types.isSet(object)) {
      Set.prototype.forEach.call(object, (value) => parts.push(this.spell(value)));
    } else if (Array.isArray(object)) {
      for (let index = 0; index < object.length; index++) parts.push(this.spellProperty(object, index));
    }
    parts.push(...this.spellProperties(object));
    const label = ["", "Object", "Array"].includes(name) ? "" : `${name} `;
    return Array.isArray(object) ? `${label}[${parts.join(", ")}]` : `${label}{${parts.join(", ")}}`;
  }

  /** @param {object} object */
  spellProperties(object) {
    const parts = [];
    for (const key of Reflect.ownKeys(object)) {
      const name = String(key);
      if (Array.isArray(object) && /^(\d+|length)$/.test(name)) continue;
      // A stack holds line numbers, which any edit changes.
      if (key === "stack" && types.isNativeError(object)) continue;
      const label = /^[\w$]+$/.test(name) ? name : JSON.stringify(name);
      parts.push(`${this.spend(label)}: ${this.spellProperty(object, key)}`);
    }
    // The order of keys is no difference to an assertion.
    return parts.sort();
  }

  /** @param {object} object @param {PropertyKey} key */
  spellProperty(object, key) {
    const property = Object.getOwnPropertyDescriptor(object, key);
    if (property?.get || property?.set) throw OPAQUE;
    return this.spell(property?.value);
  }
}

/** @param {object} pattern */
function spellRegExp(pattern) {
  // The getter `flags` would ask the object itself for each flag.
  const flags = { g: "global", i: "ignoreCase", m: "multiline", s: "dotAll", u: "unicode", y: "sticky" };
  const set = Object.entries(flags).filter(([, name]) => Reflect.get(RegExp.prototype, name, pattern));
  return `/${Reflect.get(RegExp.prototype, "source", pattern)}/${set.map(([letter]) => letter).join("")}`;
}

/** @param {object} typedArray */
function elementsOf(typedArray) {
  const prototype = Object.getPrototypeOf(Uint8Array.prototype);
  if (Reflect.get(prototype, "length", typedArray) > MAX_CHARACTERS) throw OPAQUE;
  return prototype.join.call(typedArray, ", ");
}

/**
 * Spells values as they would be written between parentheses, or gives `undefined` if that cannot be done faithfully.
 * @param {unknown[]} values
 */
function spell(values) {
  const speller = new Speller();
  try {
    return values.map((value) => speller.spell(value)).join(", ");
  } catch {
    return undefined;
  }
}

/**
 * The type of an error. Anything else that was thrown is spelled.
 * @param {any} thrown
 */
function spellThrown(thrown) {
  if (Object(thrown) !== thrown) return spell([thrown]);
  return types.isProxy(thrown) ? undefined : className(thrown) || "Object";
}

module.exports = { className, ownValue, sourceOf, spell, spellThrown };
