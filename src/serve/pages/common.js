// What both pages use. Documents and answers reach a page only as text nodes and input values, never as markup.

export const $ = id => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function say(id, text, className = "") {
  Object.assign($(id), { textContent: text, className });
}

/** An integer that a JavaScript number cannot hold stays as its digits. */
export function parse(text) {
  const exact = (_, value, { source }) => Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value;
  return JSON.parse(text, exact);
}

export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);
}

/** A response that went well. Any other is thrown, with its `status`. */
export async function request(path, options = {}) {
  const key = $("key").value.trim();
  const response = await fetch(path, { ...options, headers: key ? { authorization: `Bearer ${key}` } : {} });
  if (response.ok) return response;
  if (response.status === 401) {
    $("key-label").hidden = false;
    $("key").focus();
    throw new Error(key ? "That key is wrong." : "Enter the server's key.");
  }
  const body = await response.json().catch(() => null);
  throw Object.assign(new Error(body?.error.message ?? response.statusText), { status: response.status });
}

export async function call(path, options) {
  return parse(await (await request(path, options)).text());
}

export function post(path, body) {
  return call(path, { method: "POST", body: JSON.stringify(body) });
}

const REASONS = {
  low_confidence: "Not certain",
  ungrounded: "Not found in the document",
  uncued: "The document gives another value under this caption",
  hollow_field: "Missing",
  aggregate_mismatch: "Does not add up",
  ambiguous: "Can be read two ways",
  conflicting_values: "The document gives two values",
  altered_value: "Changed while it was copied",
  unknown_reference: "Not a known entry",
  bad_enum: "Not one of the choices",
  out_of_range: "Out of range",
  schema: "Not the right kind of value",
  date_order: "The dates are in the wrong order",
  truncated: "The answer was cut off",
  unreadable: "The answer could not be read",
  bad_input: "The file could not be read",
  wrong_kind: "Another kind of document",
  several_documents: "Several documents in one file",
  duplicate: "Seen before",
  rejected: "Rejected",
  tier_unavailable: "The model could not be reached",
  spend_capped: "Stopped by the spending cap",
  escalation_capped: "Stopped by the escalation cap",
};

/** A rule's name in a clerk's words. */
export function reason(rule) {
  return Object.hasOwn(REASONS, rule) ? REASONS[rule] : rule.replaceAll("_", " ").replace(/^./, first => first.toUpperCase());
}
