// A list of fields in plain words, and the JSON Schema that it stands for.

import { label } from "./words.js";

/**
 * @typedef {object} Field
 * @property {string} id
 * @property {string} name
 * @property {string} kind A key of `KINDS`, or `other` for a schema that only its file can change.
 * @property {boolean} isNeeded
 * @property {string} hint
 * @property {string} choices Between commas.
 * @property {Field[]} columns
 * @property {{key: string, schema: any, kind: string, isNeeded: boolean}} [source] What a task already has of it.
 */

export const KINDS = {
  text: "Text",
  number: "Number",
  date: "Date",
  yes_no: "Yes or no",
  choice: "One of a list",
  table: "Table",
};
const TYPES = {
  text: { type: "string" },
  number: { type: "number" },
  date: { type: "string", format: "date" },
  yes_no: { type: "boolean" },
};

/** @type {(own?: Partial<Field>) => Field} */
export const newField = (own = {}) => ({
  id: Math.random().toString(36).slice(2),
  name: "",
  kind: "text",
  isNeeded: true,
  hint: "",
  choices: "",
  columns: [],
  ...own,
});

/** @returns {Field} A cell may be empty, so no column is needed. */
export function fieldOfProposal({ name, kind, choices = [], columns = [] }) {
  const own = columns.map(column => ({ ...fieldOfProposal(column), isNeeded: false }));
  return newField({ name, kind, choices: choices.join(", "), columns: own });
}

/** @param {Field} field `Invoice no.` is `invoice_no`. */
export const keyOf = field =>
  field.source?.key ?? (field.name.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? []).join("_");

function kindOf(schema, isColumn) {
  const types = [schema.type ?? []].flat().filter(type => type !== "null");
  if (schema.enum)
    return schema.enum.every(own => own === null || (typeof own === "string" && !own.includes(",")))
      ? "choice"
      : "other";
  if (types.length !== 1) return "other";
  if (types[0] === "array") return !isColumn && schema.items?.properties ? "table" : "other";
  if (types[0] === "string") return schema.format === "date" ? "date" : "text";
  return { number: "number", integer: "number", boolean: "yes_no" }[types[0]] ?? "other";
}

/** @returns {Field[]} */
export function fieldsOf(schema, areColumns = false) {
  return Object.entries(schema.properties ?? {}).map(([key, own]) => {
    const kind = kindOf(own, areColumns),
      isNeeded = schema.required?.includes(key) ?? false;
    const choices = kind === "choice" ? own.enum.filter(Boolean).join(", ") : "";
    const columns = kind === "table" ? fieldsOf(own.items, true) : [];
    return newField({
      id: key,
      name: label(key),
      kind,
      isNeeded,
      hint: own.description ?? "",
      choices,
      columns,
      source: { key, schema: own, kind, isNeeded },
    });
  });
}

const choicesOf = field => [
  ...new Set(
    field.choices
      .split(",")
      .map(own => own.trim())
      .filter(Boolean),
  ),
];

/** @param {Field} field What its schema already says stays, for as long as its kind does. */
function schemaOfField(field) {
  const { source, kind } = field,
    isSameKind = source?.kind === kind;
  if (kind === "other" && field.hint === (source.schema.description ?? "")) return source.schema;
  const schema = { ...(isSameKind ? source.schema : TYPES[kind]), description: field.hint.trim() || undefined };
  if (kind === "table") return { type: "array", ...schema, items: schemaOf(field.columns, schema.items) };
  const isAsItWas = isSameKind && source.isNeeded === field.isNeeded;
  if (kind === "choice") {
    const mayBeEmpty = isAsItWas ? schema.enum.includes(null) : !field.isNeeded;
    return {
      ...schema,
      type: isAsItWas ? schema.type : undefined,
      enum: [...choicesOf(field), ...(mayBeEmpty ? [null] : [])],
    };
  }
  if (isAsItWas || kind === "other") return schema;
  const type = [schema.type].flat().find(own => own !== "null");
  return { ...schema, type: field.isNeeded ? type : [type, "null"] };
}

/** @type {(fields: Field[], base?: any) => any} Fields that have no name yet are left out. */
export function schemaOf(fields, base = { type: "object", additionalProperties: false }) {
  const named = fields.filter(keyOf);
  // A schema with no list of members, such as a union, can only be kept.
  if (!named.length && !base.properties) return base;
  const properties = Object.fromEntries(named.map(field => [keyOf(field), schemaOfField(field)]));
  return { ...base, properties, required: named.filter(field => field.isNeeded).map(keyOf) };
}

/** @type {(field: Field, siblings: Field[]) => string} What keeps a field from being saved, if anything does. */
export function faultOf(field, siblings) {
  const key = keyOf(field);
  if (!key) return field.name.trim() ? "A name needs a letter or a digit." : "";
  if (siblings.find(other => keyOf(other) === key) !== field) return "Another field has this name.";
  if (field.kind === "choice" && !choicesOf(field).length) return "List the choices, between commas.";
  return field.kind === "table" && !field.columns.some(keyOf) ? "Name at least one column." : "";
}

/** @type {(fields: Field[]) => boolean} */
export const hasFault = fields =>
  fields.some(field => faultOf(field, fields) || (field.kind === "table" && hasFault(field.columns)));
