// The product's terms, in a clerk's words.

/** @typedef {{rule: string, field: string, message: string}} Violation */

export const STATES = {
  failed: { label: "To check", tone: "doubt" },
  unchecked: { label: "Passed", tone: "plain" },
  accepted: { label: "Confirmed", tone: "good" },
  corrected: { label: "Corrected", tone: "good" },
  rejected: { label: "Rejected", tone: "bad" },
};

/** @param {string} text */
const capital = text => text.replace(/^\p{Ll}/u, first => first.toUpperCase());

/** @param {string} name `due_date` and `dueDate` are both `Due date`. */
export function label(name) {
  const spaced = name.replace(/(\p{Ll})(\p{Lu})(?=\p{Ll})/gu, (_, end, start) => `${end} ${start.toLowerCase()}`);
  return capital(
    spaced
      .replaceAll("_", " ")
      .trim()
      .replace(/\b(id|iban|bic|vat|sku)\b/g, word => word.toUpperCase()),
  );
}

/** @type {(count: number, one: string, many?: string) => string} */
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

/** @param {number} seconds */
export function timeLeft(seconds) {
  if (seconds < 50) return "less than a minute left";
  const minutes = Math.round(seconds / 60);
  return `about ${minutes < 90 ? counted(minutes, "minute") : counted(Math.round(minutes / 60), "hour")} left`;
}

/** @param {number} bytes */
export const size = bytes => (bytes < 1e9 ? `${Math.round(bytes / 1e6)} MB` : `${(bytes / 1e9).toFixed(1)} GB`);

/** @param {string} message A server's message as a sentence, without the remedies that need a terminal. */
export function sentence(message) {
  const clauses = message.split("; ").filter((clause, index) => index === 0 || !/--[a-z]|`/.test(clause));
  const text = clauses
    .join("; ")
    .replace(
      /`([^`]*)`/g,
      (_, name) => `“${/^[\w.]+$/.test(name) && !/\.\w{2,4}$/.test(name) ? label(name.split(".").at(-1)) : name}”`,
    );
  return capital(text).replace(/\.?$/, ".");
}

/** @param {string} remark That an export went to another file. It names both by their whole paths. */
export const exportRemark = remark =>
  `${remark
    .replace(/(^| )\/\S*\//g, "$1")
    .replace(", or is not this run's export", "")
    .replace("the export is in", "your decisions go to")}.`;

export const MISSING = "This is needed, and is empty.";
const NOT_READ = "It could not be read all the way. Enter the missing values yourself.";
const TRIED_AGAIN = "It will be tried again, or you can enter the values yourself.";

/** Where the server's own message is for whoever wrote the task or runs the command. */
const FIXED = {
  ungrounded: "This is not printed in the document.",
  uncued: "The document seems to give another value for this.",
  hollow_field: MISSING,
  altered_value: "This may have been changed while it was copied.",
  unknown_reference: "This is not on the list of known entries.",
  currency: "Enter the currency's code, such as EUR.",
  iban: "This is not a valid IBAN. A character may be wrong.",
  luhn: "This is not a valid number. A digit may be wrong.",
  bad_enum: "Pick one of the choices.",
  truncated: NOT_READ,
  unreadable: NOT_READ,
  refused: NOT_READ,
  context_overflow: NOT_READ,
  model_error: NOT_READ,
  internal_error: NOT_READ,
  token_capped: NOT_READ,
  tier_unavailable: `The model could not be reached. ${TRIED_AGAIN}`,
  cancelled: `Reading was stopped. ${TRIED_AGAIN}`,
  disk_full: `The disk is full. ${TRIED_AGAIN}`,
  spend_capped: `The spending limit was reached. ${TRIED_AGAIN}`,
  escalation_capped: "It was not passed on to the larger model, because too many others were.",
  several_documents: "This file holds several documents. Reject it, and add them as separate files.",
};

const BOUNDS = [
  [/less than or equal to the minimum of (\S+)$/, "This must be more than $1."],
  [/greater than or equal to the maximum of (\S+)$/, "This must be less than $1."],
  [/less than the minimum of (\S+)$/, "This must be at least $1."],
  [/greater than the maximum of (\S+)$/, "This must be at most $1."],
  [/not a multiple of (\S+)$/, "This must be a multiple of $1."],
  [/shorter than (\d+ \w+)$/, "This needs at least $1."],
  [/longer than (\d+ \w+)$/, "This may have at most $1."],
  [/less than (\d+) items?$/, "This needs at least $1 of them."],
  [/more than (\d+) items?$/, "This may have at most $1 of them."],
];

/**
 * @param {Violation} violation
 * @param {string} [kind] That of its field.
 */
export function explain({ rule, field, message }, kind) {
  const isTable = kind === "list";
  if (rule === "low_confidence") {
    if (isTable)
      return message.startsWith("no table")
        ? "No rows were found, but the document may have some."
        : "These rows are not certain. Compare them with the document.";
    if (message.startsWith("it could be")) return "The document can be read in more than one way here.";
    return message.startsWith("no value")
      ? "Nothing was found, but the document may give it."
      : "This is not certain. Compare it with the document.";
  }
  if (rule === "hollow_field" && !field) return "None of the fields was found.";
  if (rule === "ambiguous") {
    if (kind === "date") return "Day and month could be either way round. Pick the right date.";
    if (kind === "number") return "The mark could stand for thousands or for decimals. Pick the right number.";
    return /currenc/.test(message)
      ? "Several currencies use this sign. Enter its code, such as USD."
      : "This can be read in two ways.";
  }
  if (rule === "schema") {
    if (message.startsWith("null ")) return MISSING;
    if (kind === "number")
      return /"integer"/.test(message) ? "Enter a whole number." : "Enter a number, such as 1250.50.";
    return kind === "date"
      ? "Enter a date with its year, such as 25 Dec 2031."
      : "This does not have the form that the field needs.";
  }
  if (rule === "out_of_range") {
    const bound = BOUNDS.find(([pattern]) => /** @type {RegExp} */ (pattern).test(message));
    return bound ? String(bound[1]).replace("$1", message.match(bound[0])[1]) : "This is outside the allowed range.";
  }
  if (rule === "wrong_kind")
    return sentence(
      message.replace(/, which the task .*|,? (and )?fits none.*/, ", which does not seem to belong in this project"),
    );
  if (rule === "duplicate") return `Seen before: ${sentence(message).replace(/^I/, "i")}`;
  if (rule === "rejected") return `Rejected: ${message}`;
  if (rule === "bad_input") {
    return /no text/.test(message)
      ? "No text could be read from this file. Enter its values yourself."
      : `This file could not be read. ${sentence(message.replace(/ \(.*\)/, ""))}`;
  }
  return Object.hasOwn(FIXED, rule) ? FIXED[rule] : sentence(message);
}
