// An answer and its form, without any screen. Nothing here changes a value in place, so every version can be kept.

import { isLongInteger, parse } from "./api.js";
import { label } from "./words.js";

/**
 * @typedef {object} Form One place in an answer, as the server describes it.
 * @property {"object" | "list" | "choice" | "number" | "text" | "date" | "json"} kind
 * @property {string} name
 * @property {string} [description]
 * @property {boolean} [required]
 * @property {boolean} [computed]
 * @property {boolean} [has_sum]
 * @property {Form[]} [members]
 * @property {Form} [item]
 * @property {unknown[]} [choices]
 *
 * @typedef {{pointer: string, label: string, form: Form}} Part A field, a column or a list.
 */

export const isObject = value =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !isLongInteger(value);

/** @type {(pointer: string, key: string | number) => string} */
export const child = (pointer, key) => `${pointer}/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`;

/** @param {string} pointer */
const keysOf = pointer =>
  pointer
    .split("/")
    .slice(1)
    .map(key => key.replaceAll("~1", "/").replaceAll("~0", "~"));

/** @type {(inner: string, outer: string) => boolean} */
export const isWithin = (inner, outer) => inner === outer || inner.startsWith(`${outer}/`);

const member = (parent, key) =>
  typeof parent === "object" && parent !== null && Object.hasOwn(parent, key) ? parent[key] : undefined;

/** @type {(value: any, pointer: string) => any} */
export const at = (value, pointer) => keysOf(pointer).reduce(member, value);

/** @type {(answer: any, pointer: string, value: unknown) => any} */
export function withValue(answer, pointer, value) {
  const put = (parent, keys) => {
    const [key, ...rest] = keys;
    if (key === undefined) return value;
    const inner = put(member(parent, key), rest);
    if (Array.isArray(parent) && /^\d+$/.test(key)) return Object.assign([...parent], { [key]: inner });
    return { ...(isObject(parent) && parent), [key]: inner };
  };
  return put(answer, keysOf(pointer));
}

export function isBlank(value) {
  if (Array.isArray(value) || isObject(value)) return Object.values(value).every(isBlank);
  return value == null || (typeof value === "string" && !value.trim());
}

/** As a field shows it. */
export function print(value) {
  if (typeof value === "boolean") return value ? "Yes" : "No";
  return typeof value === "string" ? value : value == null ? "" : JSON.stringify(value);
}

/** @type {(form: Form, value: any) => Form[]} Members that only the value has count too, so that none is accepted unseen. */
function membersOf(form, value) {
  const unlisted = Object.keys(isObject(value) ? value : {}).filter(key => form.members.every(own => own.name !== key));
  return [...form.members, ...unlisted.map(name => /** @type {Form} */ ({ name, kind: "json" }))];
}

/**
 * The fields and lists of a form, with nested objects laid flat.
 * @param {Form} form
 * @param {any} [value]
 * @returns {Part[]}
 */
export function partsOf(form, value, pointer = "", name = "") {
  if (form.kind !== "object") return [{ pointer, label: name || label(form.name) || "Value", form }];
  const nameOf = own => (name ? `${name} › ${label(own.name)}` : label(own.name));
  return membersOf(form, value).flatMap(own =>
    partsOf(own, member(value, own.name), child(pointer, own.name), nameOf(own)),
  );
}

/**
 * The part at `pointer`, or else the nearest one around it.
 * @param {Form} form
 * @returns {Part}
 */
export function partAt(form, pointer) {
  const names = [];
  let reached = "";
  for (const key of keysOf(pointer)) {
    const inner = form.kind === "list" ? form.item : form.members?.find(own => own.name === key);
    if (!inner) break;
    names.push(form.kind === "list" ? `row ${Number(key) + 1}` : label(key));
    [form, reached] = [inner, child(reached, key)];
  }
  return { pointer: reached, label: names.join(" › ").replaceAll(" › row", ", row"), form };
}

/** A point before three digits may as well group them, which only the document can tell. */
const PLAIN_NUMBER = /^-?(?![1-9]\d{0,2}\.\d{3}$)\d{1,15}(\.\d+)?$/;

/**
 * What the server is sent. Typed text that is no plain number goes as it is, and is read as print would be.
 * @param {Form} form
 * @param {any} base What was read there. Text that is still the same was not typed.
 */
export function typed(form, value, base) {
  if (form.computed) return undefined;
  if (form.kind === "list" && Array.isArray(value))
    return value.map((item, index) => typed(form.item, item, member(base, index)) ?? null);
  if (form.kind === "object" && (isObject(value) || (value == null && form.required))) {
    if (!form.required && isBlank(value)) return null;
    const entryOf = inner => [inner.name, typed(inner, member(value, inner.name), member(base, inner.name))];
    return Object.fromEntries(membersOf(form, value).map(entryOf));
  }
  if (isBlank(value) && !Array.isArray(value) && !isObject(value)) {
    if (form.required) return form.kind === "list" ? [] : null;
    return value === undefined ? undefined : null;
  }
  if (typeof value !== "string" || value === base) return value;
  const text = value.trim();
  if (form.kind === "number") return PLAIN_NUMBER.test(text) && text.length <= 16 ? Number(text) : text;
  if (form.kind === "choice") return form.choices.find(choice => print(choice) === text) ?? text;
  if (form.kind !== "json") return text;
  try {
    return parse(text);
  } catch {
    return text;
  }
}

/** The two things that a date or a number may mean, if it reads two ways. */
export function twoReadings(kind, value) {
  const text = print(value).trim(),
    two = digits => digits.padStart(2, "0");
  const number = kind === "number" && text.match(/^(-?\d{1,3})[.,](\d{3})$/);
  if (number) return [Number(number[1] + number[2]), Number(`${number[1]}.${number[2]}`)];
  const date =
    kind === "date" &&
    (text.match(/^(?<a>\d\d?)[./-](?<b>\d\d?)[./-](?<year>\d\d|\d{4})$/) ??
      text.match(/^(?<year>\d{4})-(?<b>\d\d)-(?<a>\d\d)$/));
  if (!date) return [];
  const { a, b, year } = date.groups,
    whole = year.padStart(4, "20");
  return [`${whole}-${two(b)}-${two(a)}`, `${whole}-${two(a)}-${two(b)}`];
}

/**
 * The pointers at which two answers differ. A list whose length differs does so as a whole.
 * @returns {string[]}
 */
export function differences(one, other, pointer = "") {
  if (one === other || (isBlank(one) && isBlank(other))) return [];
  const areLists = Array.isArray(one) && Array.isArray(other) && one.length === other.length;
  if (areLists || [one, other].every(own => own == null || isObject(own))) {
    const keys = areLists
      ? [...one.keys()].filter(index => one[index] !== other[index])
      : [...new Set([...Object.keys(one ?? {}), ...Object.keys(other ?? {})])];
    return keys.flatMap(key => differences(member(one, key), member(other, key), child(pointer, key)));
  }
  const isSameNumber =
    [one, other].some(own => typeof own === "number") &&
    [one, other].every(own => PLAIN_NUMBER.test(print(own))) &&
    Number(one) === Number(other);
  return isSameNumber || print(one) === print(other) ? [] : [pointer];
}

/** @param {string} text The cells that a spreadsheet puts on the clipboard. One with a tab or a line break is in quotes. */
export function pastedRows(text) {
  const rows = [[]],
    body = text.replace(/\r\n?/g, "\n").replace(/\n+$/, "");
  for (const [, quoted, plain, end] of body.matchAll(/(?:"((?:[^"]|"")*)"|([^\t\n]*))(\t|\n|$)/gy)) {
    rows.at(-1).push((quoted?.replaceAll('""', '"') ?? plain).replace(/\s+/g, " ").trim());
    if (!end) break;
    if (end === "\n") rows.push([]);
  }
  return rows;
}

/** @param {unknown[]} values With as many decimals as the longest has, and at least two if any has one. */
export function decimalsOf(values) {
  const most = values.reduce(
    (/** @type {number} */ own, value) =>
      Math.max(own, typeof value === "number" ? (String(value).split(".")[1]?.length ?? 0) : 0),
    0,
  );
  const decimals = most === 1 ? 2 : Math.min(Number(most), 8);
  return new Intl.NumberFormat("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}
