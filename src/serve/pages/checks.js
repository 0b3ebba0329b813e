// What is wrong with a draft. The server checks each change, so what is shown is what is saved.

import { useMemo, useRef, useState } from "preact/hooks";
import { at, isBlank, partAt, typed } from "./answers.js";
import { post } from "./api.js";
import { isEdited } from "./draft.js";
import { useLoaded } from "./ui.js";
import { MISSING, explain } from "./words.js";

/** @typedef {{text: string, rule: string, isFault: boolean}} Problem A fault keeps the document from being accepted. */

const CHECK_AFTER_MS = 200;
/** A check of the values alone cannot raise these again, so they stay until their field is edited. */
const OF_THE_READING = new Set([
  "low_confidence",
  "conflicting_values",
  "altered_value",
  "ambiguous",
  "truncated",
  "bad_input",
  "tier_unavailable",
  "spend_capped",
]);

/** A print reads two ways even after a person has said which is meant, but that is then no question any more. */
const openWarnings = ({ warnings }, draft) =>
  warnings.filter(({ rule, field }) => rule !== "ambiguous" || !draft.marks[field]?.isGiven);

/** Has the server check the draft a moment after each change. */
export function useChecks(project, id, form, draft) {
  const [checked, setChecked] = useState(null),
    turns = useRef(0);
  const spansOf = own =>
    Object.fromEntries(
      Object.entries(own.marks)
        .filter(([, mark]) => mark.span)
        .map(([pointer, mark]) => [pointer, mark.span]),
    );
  const ask = async own => {
    const turn = ++turns.current,
      answer = typed(form, own.answer, own.base) ?? null;
    const result = await post("review/check", { project }, { id, answer, spans: spansOf(own) });
    if (turn === turns.current) setChecked({ draft: own, result });
    return result;
  };
  useLoaded(() => ask(draft), [draft], checked ? CHECK_AFTER_MS : 0);

  const placed = violation => {
    const part = partAt(form, violation.field),
      pointer = violation.field in draft.marks && part.form.kind === "object" ? violation.field : part.pointer;
    return { pointer, rule: violation.rule, text: explain(violation, part.form.kind) };
  };
  const found = useMemo(() => {
    if (!checked) return [];
    const warnings = openWarnings(checked.result, checked.draft).map(own => ({ ...placed(own), isFault: false }));
    return [...checked.result.faults.map(own => ({ ...placed(own), isFault: true })), ...warnings];
  }, [checked]);
  /** Whether the last check saw the value that stands at `pointer` now. */
  const isChecked = pointer => !!checked && at(checked.draft.answer, pointer) === at(draft.answer, pointer);

  const doubts = useMemo(
    () =>
      Object.entries(draft.marks).flatMap(([field, mark]) => mark.doubts?.map(own => placed({ ...own, field })) ?? []),
    [draft.marks],
  );
  const [problems, isOverruling] = useMemo(() => {
    /** @type {Map<string, Problem[]>} */
    const byPointer = new Map(),
      hasEdits = isEdited(draft);
    /** @param {Problem & {pointer: string}} placedProblem */
    const add = ({ pointer, ...problem }) => {
      const own = byPointer.get(pointer) ?? [];
      // An empty field needs no second reason, but for the one that says what to enter.
      if (own.every(other => other.text !== problem.text && (other.text !== MISSING || problem.rule === "ambiguous")))
        byPointer.set(pointer, [...own, problem]);
    };
    const isInNewRow = pointer => {
      const row = pointer.match(/^.*\/\d+(?=\/|$)/);
      return !!row && isBlank(at(draft.answer, row[0]));
    };
    const standing = found.filter(
      ({ pointer }) => (typeof at(draft.answer, pointer) === "object" || isChecked(pointer)) && !isInNewRow(pointer),
    );
    standing.forEach(add);
    doubts
      .filter(own => !checked || !hasEdits || OF_THE_READING.has(own.rule))
      .forEach(own => add({ ...own, isFault: false }));
    return [byPointer, standing.length > 0 && standing.every(own => !own.isFault)];
  }, [found, draft]);

  return {
    problems,
    isOverruling,
    spansOf,
    /** What the value at `pointer` would be saved as; `undefined` until that is known. */
    savedAt: (pointer, isComputed = false) =>
      checked && (isComputed || isChecked(pointer)) ? (at(checked.result.value, pointer) ?? null) : undefined,
    placed: checked?.result.fields,
    isChecked,
    /** A fresh check of `own`, and those of its warnings that are not on screen yet. */
    async now(own) {
      const result = await ask(own);
      const isShown = ({ pointer, text }) => problems.get(pointer)?.some(other => other.text === text);
      return { result, news: openWarnings(result, own).filter(warning => !isShown(placed(warning))) };
    },
  };
}
