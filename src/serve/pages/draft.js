// What a person has typed and not yet saved. It can be undone and redone, and outlasts a reload and a stopped server.

import { useEffect, useRef, useState } from "preact/hooks";
import { at, differences, isWithin, withValue } from "./answers.js";
import { parse } from "./api.js";
import { say, useEvent } from "./ui.js";

/** Writing a long table out takes longer than a keystroke may. */
const KEEP_AFTER_MS = 250;

/** The tab's own draft, or else the last that any tab kept. */
export function recall(key) {
  try {
    return parse(sessionStorage.getItem(key) ?? localStorage.getItem(key) ?? "null");
  } catch {
    return null;
  }
}

/** `null` drops this tab's draft, and leaves another tab's alone. Says whether the browser had room. */
export function keep(key, draft) {
  try {
    if (draft === null) {
      if (localStorage.getItem(key) === sessionStorage.getItem(key)) localStorage.removeItem(key);
      sessionStorage.removeItem(key);
    } else {
      const text = JSON.stringify(draft);
      [sessionStorage, localStorage].forEach(storage => storage.setItem(key, text));
    }
    return true;
  } catch {
    return false;
  }
}

/** For each key, so that leaving a document and coming back keeps its undo. */
const histories = new Map();

/**
 * @template T
 * @param {string} key
 * @param {() => T} start
 * @param {(value: T) => unknown} toKeep What to store of a value; `null` for nothing.
 */
export function useHistory(key, start, toKeep) {
  const [, redraw] = useState({}),
    pending = useRef({ timer: 0, isKept: true }).current;
  /** @type {{past: T[], present: T, future: T[], group: string | null}} */
  const history = useState(() => {
    const present = start(),
      earlier = histories.get(key);
    // Steps that led to another draft than this one would undo into values that were never seen with it.
    const isOwn = earlier && JSON.stringify(earlier.present) === JSON.stringify(present);
    return isOwn ? earlier : { past: [], present, future: [], group: null };
  })[0];

  const flush = () => {
    if (!pending.timer) return;
    clearTimeout(pending.timer);
    pending.timer = 0;
    pending.isKept = keep(key, toKeep(history.present));
    if (!pending.isKept)
      say("This browser has no room to keep your changes. Save them before you close the tab.", { isBad: true });
  };
  const move = (present, group = null) => {
    Object.assign(history, { present, group });
    histories.set(key, history);
    clearTimeout(pending.timer);
    pending.timer = setTimeout(() => latest.current(), KEEP_AFTER_MS);
    redraw({});
  };
  const latest = useRef(flush);
  latest.current = flush;
  useEvent(window, "pagehide", flush);
  useEvent(window, "beforeunload", event => {
    flush();
    if (!pending.isKept) event.preventDefault();
  });
  useEffect(() => () => latest.current(), []);

  const step = (from, to) => {
    if (!from.length) return;
    to.push(history.present);
    move(from.pop());
  };
  return {
    /** Always the latest, also inside a handler that began earlier. */
    get present() {
      return history.present;
    },
    canUndo: history.past.length > 0,
    canRedo: history.future.length > 0,
    /** @type {(change: (value: T) => T, group?: string) => void} Edits of one group that follow each other are one step. */
    edit(change, group) {
      if (!group || group !== history.group) history.past.push(history.present);
      history.future = [];
      move(change(history.present), group);
    },
    /** @param {(value: T) => T} change Applies to every step, and is none itself. */
    rewrite(change) {
      Object.assign(history, { past: history.past.map(change), future: history.future.map(change) });
      move(change(history.present));
    },
    undo: () => step(history.past, history.future),
    redo: () => step(history.future, history.past),
    /** Stores `value` now, in place of what was about to be. */
    settle(value) {
      clearTimeout(pending.timer);
      pending.timer = 0;
      keep(key, value);
    },
  };
}

/**
 * @typedef {object} Mark What is known of one value.
 * @property {[number, number]} [span] Where the document has it, in characters.
 * @property {unknown[]} [readings]
 * @property {boolean} [isGiven] Whether a person has typed or picked it.
 * @property {import("./words.js").Violation[]} [doubts] Those of the record, until the value is edited.
 *
 * @typedef {object} Draft
 * @property {any} answer Typed values are text.
 * @property {Record<string, Mark>} marks By pointer.
 * @property {any} base The record's answer when the draft began.
 * @property {number} revision That record's.
 */

export const answerOf = record => (record.status === "accepted" ? record.value : (record.candidate ?? null));

/** @returns {Draft} */
export function draftOf({ record, revision }) {
  const marks = {},
    answer = answerOf(record);
  for (const [pointer, { span, readings }] of Object.entries(record.fields))
    marks[pointer] = { span: span ?? undefined, readings };
  for (const violation of record.violations.filter(own => own.rule !== "rejected")) {
    const mark = (marks[violation.field] ??= {});
    mark.doubts = [...(mark.doubts ?? []), violation];
  }
  return { answer, marks, base: answer, revision };
}

/** @param {Draft} draft */
export const isEdited = draft => differences(draft.base, draft.answer).length > 0;

/** @type {(draft: Draft, pointer: string, value: unknown, span?: [number, number], readings?: unknown[]) => Draft} */
export function withField(draft, pointer, value, span, readings = draft.marks[pointer]?.readings) {
  const answer = withValue(draft.answer, pointer, value),
    earlier = draft.marks[pointer];
  // From the second letter on no mark changes, so the thousands of a long table need not be drawn again.
  if (typeof value === "string" && earlier?.isGiven && !earlier.span && !span && earlier.readings === readings)
    return { ...draft, answer };
  const marks = { ...draft.marks };
  if (Array.isArray(value))
    Object.keys(marks)
      .filter(own => isWithin(own, pointer))
      .forEach(own => delete marks[own]);
  marks[pointer] = { span, readings, isGiven: true };
  return { ...draft, answer, marks };
}

/**
 * Gives the list at `pointer` these rows. Each is the index of one that it has, whose marks go with it, or a new one.
 * @param {Draft} draft
 * @param {(number | {value: unknown, spans?: Record<string, [number, number]>})[]} rows
 * @returns {Draft}
 */
export function withRows(draft, pointer, rows) {
  const old = at(draft.answer, pointer),
    moved = new Map(),
    marks = {};
  rows.forEach((row, index) => {
    if (typeof row === "number") moved.set(String(row), index);
    else
      Object.entries(row.spans ?? {}).forEach(([column, span]) => (marks[`${pointer}/${index}${column}`] = { span }));
  });
  for (const [own, mark] of Object.entries(draft.marks)) {
    const [index, ...rest] = own.slice(pointer.length + 1).split("/");
    if (!isWithin(own, pointer)) marks[own] = mark;
    else if (own === pointer) marks[own] = moved.size ? mark : { readings: mark.readings };
    else if (moved.has(index)) marks[[pointer, moved.get(index), ...rest].join("/")] = mark;
  }
  return {
    ...draft,
    answer: withValue(
      draft.answer,
      pointer,
      rows.map(row => (typeof row === "number" ? old[row] : row.value)),
    ),
    marks,
  };
}

/**
 * `fresh`, with the values that `mine` has at `pointers`.
 * @type {(fresh: Draft, mine: Draft, pointers: string[]) => Draft}
 */
export function withMine(fresh, mine, pointers) {
  const taken = new Set(pointers),
    lists = pointers.filter(own => [fresh, mine].some(({ answer }) => Array.isArray(at(answer, own))));
  const isTaken = own => taken.has(own) || lists.some(list => isWithin(own, list));
  const marks = [
    ...Object.entries(fresh.marks).filter(([own]) => !isTaken(own)),
    ...Object.entries(mine.marks).filter(([own]) => isTaken(own)),
  ];
  const answer = pointers.reduce(
    (own, pointer) => withValue(own, pointer, at(mine.answer, pointer) ?? null),
    fresh.answer,
  );
  return { ...fresh, answer, marks: Object.fromEntries(marks) };
}

/** @type {(fresh: Draft, mine: Draft) => Draft} `fresh`, with every value that the person had changed in `mine`. */
export function withMyEdits(fresh, mine) {
  const wasEdited = pointer => differences(at(mine.base, pointer), at(mine.answer, pointer)).length > 0;
  return withMine(fresh, mine, differences(fresh.answer, mine.answer).filter(wasEdited));
}
