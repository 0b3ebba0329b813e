// The editor of one answer, which both pages share. The server checks each change, so what is shown is what is saved.

import { element, reason } from "./common.js";
import { Field, build } from "./fields.js";

const CHECK_DELAY = 150;
/** A check of the answer alone cannot raise these again, so they stay until their field is edited. */
const OF_THE_READING = ["low_confidence", "conflicting_values", "altered_value", "truncated", "duplicate", "rejected", "bad_input"];

const at = (value, pointer) => pointer.split("/").slice(1).reduce((parent, key) => parent?.[key.replaceAll("~1", "/").replaceAll("~0", "~")], value);

/** The part at `pointer`, or else the nearest one around it. */
function partAt(parts, pointer) {
  while (pointer && !parts.has(pointer)) pointer = pointer.slice(0, Math.max(0, pointer.lastIndexOf("/")));
  return parts.get(pointer);
}

export class Editor {
  /** `check` takes an answer and its spans to the server. `onChange` hears of each edit, and `onError` of a failed check. */
  constructor({ form, record, viewer, check, onChange, onError }) {
    Object.assign(this, { record, viewer, ask: check, onChange, onError, originals: new Map(), lists: [], edits: 0, faults: [] });
    this.root = build(form, record.status === "accepted" ? record.value : record.candidate, "", this);
    this.node = element("div", { className: "editor" }, this.root.node);
    this.markSaved();
    const violations = [...record.violations, ...record.review?.overruled ?? []];
    const placed = violations.map(violation => [partAt(this.originals, violation.field), violation]);
    this.lasting = placed.filter(([, { rule }]) => OF_THE_READING.includes(rule));
    this.showProblems(placed);
    this.mark();
  }

  hasViolationIn(pointer) {
    return this.record.violations.some(({ field }) => field === pointer || field.startsWith(`${pointer}/`));
  }

  /** The answer, the spans that are known for it, and each part by its present pointer. */
  read() {
    const parts = new Map(), answer = this.root.read("", parts);
    const spans = Object.fromEntries([...parts].filter(([, part]) => part.span && !part.isBlank).map(([pointer, part]) => [pointer, part.span]));
    return { answer, spans, parts };
  }

  get fields() {
    return [...this.read().parts.values()].filter(part => part instanceof Field);
  }

  get isDirty() {
    return JSON.stringify(this.read().answer) !== this.savedAnswer;
  }

  markSaved(answer = this.read().answer) {
    this.savedAnswer = JSON.stringify(answer);
  }

  changed() {
    this.edits++;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.check().catch(this.onError), CHECK_DELAY);
    this.mark();
    this.onChange();
  }

  /** Has the answer checked as it stands. Returns whether that brought a problem to light which was not shown before. */
  async check() {
    clearTimeout(this.timer);
    const { answer, spans, parts } = this.read(), edits = this.edits;
    const { value, fields, faults, warnings } = await this.ask(answer, spans);
    if (edits !== this.edits) return true;
    for (const [pointer, part] of parts) part.show?.(at(value, pointer), fields[pointer]?.span);
    this.lists.forEach(list => list.showSums());
    this.faults = faults;
    const lasting = this.lasting.filter(([part]) => !part.isEdited && this.node.contains(part.problems));
    const found = [...faults, ...warnings].map(violation => [partAt(parts, violation.field), violation]);
    const isNew = found.some(([part, { rule, message }]) =>
      !this.problems.some(([own, shown]) => own === part && shown.rule === rule && (!part.isEdited || shown.message === message)));
    this.showProblems([...lasting, ...found]);
    this.mark();
    return isNew;
  }

  showProblems(problems) {
    this.problems?.forEach(([part]) => part.problems.replaceChildren());
    this.problems = problems.filter(([part, { message }], index) =>
      problems.findIndex(([own, other]) => own === part && other.message === message) === index);
    for (const [part, { rule, message }] of this.problems) {
      // A remedy that ends in a flag is for whoever runs the command.
      const words = message.replace(/; [^;"]* --[a-z-]+$/, "");
      part.problems.append(element("p", { className: "bad" }, element("strong", {}, `${reason(rule)}: `), words));
    }
  }

  /** The parts that have a problem, from the top of the page. */
  get doubts() {
    const parts = new Set(this.problems.map(([part]) => part).filter(part => part.input || part.addButton));
    return [...parts].sort((a, b) => a.node.compareDocumentPosition(b.node) & Node.DOCUMENT_POSITION_FOLLOWING ? -1 : 1);
  }

  select(part) {
    this.current?.node.classList.remove("current");
    this.current = part;
    part?.node.classList.add("current");
    part?.node.scrollIntoView({ block: "nearest" });
    this.mark();
    this.viewer.reveal();
  }

  focus(part = this.current) {
    const input = part?.input ?? part?.node.querySelector("input, select, textarea, button") ?? this.node.querySelector("input, select, textarea, button");
    input?.focus();
    input?.select?.();
  }

  /** Puts text from the document into the current field. Says whether there is one that takes it. */
  fill(text, span) {
    if (!this.current?.takesText || !this.node.contains(this.current.node)) return false;
    this.current.set(text, span);
    return true;
  }

  mark() {
    if (this.isClosed) return;
    const marks = this.fields.filter(field => !field.isBlank).map(field =>
      ({ span: field.span ?? field.placed, tint: field.tint, name: field.input.name, isCurrent: field === this.current, field }));
    this.viewer.mark(marks.filter(mark => mark.span));
  }
}
