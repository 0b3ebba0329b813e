// Calls to the server. Every failure becomes a `Refusal` whose message a clerk can act on.

const KEY = "rightshape key";
/** The pause before a call that reached no server is made again. */
export const RETRY_MS = 2000;

export class Refusal extends Error {
  /**
   * @param {string} code The server's, or `unreachable`.
   * @param {string} [detail] The server's own words.
   */
  constructor(code, detail = "") {
    super(MESSAGES[code] ?? `That did not work: ${detail}.`);
    this.code = code;
    this.detail = detail;
  }
}

/** @type {Record<string, string>} */
const MESSAGES = {
  unreachable: "rightshape is not answering. Your work is kept here; start it again, and carry on.",
  invalid_api_key: "Enter the access key first.",
  not_kept: "That could not be saved. The disk may be full, or the folder locked.",
  no_project: "This project is no longer here.",
  name_taken: "A project of that name exists already. Choose another name.",
  changed: "Someone else changed this a moment ago. Nothing of yours was saved.",
  too_large: "That is too large to send.",
  internal_error: "Something went wrong inside rightshape. Your work is kept.",
};

/** Hears `state`, whose detail is `up`, `down` or `locked`. */
export const connection = new EventTarget();

/** @param {"up" | "down" | "locked"} state */
const report = state => connection.dispatchEvent(new CustomEvent("state", { detail: state }));

/** @param {string} key */
export const setKey = key => sessionStorage.setItem(KEY, key.trim());

/** Where a browser lacks these two, long integers are sent as text, which the server reads as well. */
const { rawJSON, isRawJSON } = /** @type {any} */ (JSON);

/** @param {unknown} value Whether it is an integer that a JavaScript number cannot hold. */
export const isLongInteger = value => isRawJSON?.(value) ?? false;

/** @param {string} text */
export function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  const exact = (_, value, context) => {
    if (!Number.isInteger(value) || Number.isSafeInteger(value) || !context) return value;
    return rawJSON(context.source);
  };
  return JSON.parse(text, /** @type {any} */ (exact));
}

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

/** @param {Query} query */
export function queryText(query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "" && value !== false);
  return new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
}

/**
 * @param {string} path
 * @param {Query} query
 * @param {RequestInit} [options]
 */
async function request(path, query, options = {}) {
  const key = sessionStorage.getItem(KEY);
  // A header cannot hold other letters, and no key has them.
  const headers = key ? { authorization: `Bearer ${key.replace(/[^ -~]/g, "?")}` } : {};
  let response, bytes;
  try {
    response = await fetch(`${path}?${queryText(query)}`, { ...options, headers });
    bytes = await response.blob();
  } catch {
    if (options.signal?.aborted) throw new Refusal("aborted");
    report("down");
    throw new Refusal("unreachable");
  }
  report(response.status === 401 ? "locked" : "up");
  if (response.ok) return bytes;
  if (response.status === 413) throw new Refusal("too_large");
  const error = await bytes
    .text()
    .then(text => JSON.parse(text).error)
    .catch(() => null);
  throw new Refusal(error?.code ?? "unknown", error?.message ?? response.statusText);
}

/** @type {(path: string, query: Query, signal?: AbortSignal) => Promise<Blob>} */
export const getBytes = (path, query, signal) => request(path, query, { signal });

/** @type {(path: string, query?: Query) => Promise<any>} */
export const get = async (path, query = {}) => parse(await (await request(path, query)).text());

/** @type {(path: string, query: Query, body: Blob | object) => Promise<any>} */
export async function post(path, query, body) {
  const answer = await request(path, query, {
    method: "POST",
    body: body instanceof Blob ? body : JSON.stringify(body),
  });
  return parse(await answer.text());
}

/** @type {(path: string, query: Query, name: string) => Promise<void>} */
export async function download(path, query, name) {
  const href = URL.createObjectURL(await getBytes(path, query));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
