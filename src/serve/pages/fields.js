// The parts of the editor: a field, a group of fields, and a list. Each can read itself back as JSON.

import { element, isObject, parse } from "./common.js";

const TINTS = ["#e69f0066", "#56b4e966", "#009e7366", "#cc79a766", "#f0e44277", "#9b7be066"];
/** Below this confidence, a clerk is asked to look. */
const CONFIRMED = 0.8;
let fieldCount = 0;

const step = key => String(key).replaceAll("~", "~0").replaceAll("/", "~1");
const title = name => name.replaceAll("_", " ");
const isNested = form => form.kind === "object" || form.kind === "list";

/** The part for `value`. Its `pointer` is that in the record; a row that the person adds has none. */
export function build(form, value, pointer, editor, label = title(form.name)) {
  if (form.kind === "object" && (value == null || isObject(value))) return new Group(form, value, pointer, editor, label);
  if (form.kind === "list" && (value == null || Array.isArray(value))) return new List(form, value, pointer, editor, label);
  const isScalar = !isObject(value) && !Array.isArray(value);
  return new Field(isNested(form) || !isScalar ? { ...form, kind: "json" } : form, value, pointer, editor, label);
}

class Part {
  constructor(form, value, pointer, editor) {
    Object.assign(this, { form, original: value, editor, evidence: editor.record.fields[pointer] ?? {} });
    this.problems = element("div", { className: "problems" });
    this.isEdited = false;
    if (pointer !== null) editor.originals.set(pointer, this);
  }

  /** Offers the second reading's value, if it gave another. */
  offerOther(parent, canTake = () => true) {
    const [own, other] = this.evidence.readings ?? [];
    if (other === undefined || JSON.stringify(own) === JSON.stringify(other) || !canTake(other)) return;
    this.other = other;
    this.otherButton = element("button", { type: "button", className: "small other", onclick: () => this.swap() });
    this.describeOther();
    parent.append(this.otherButton);
  }

  describeOther() {
    const shown = Array.isArray(this.other) ? `${this.other.length} rows` : this.print?.(this.other) || "nothing";
    this.otherButton.replaceChildren(element("kbd", {}, "O"), ` Other reading: ${shown}`);
  }

  /** Takes the other reading, which the present value then becomes. */
  swap() {
    if (!this.otherButton) return;
    const present = this.read("", new Map());
    this.set(this.other);
    this.other = present;
    this.describeOther();
  }
}

export class Field extends Part {
  constructor(form, value, pointer, editor, label) {
    super(form, value, pointer, editor);
    this.span = this.evidence.span ?? null;
    this.saved = value;
    this.tint = TINTS[fieldCount++ % TINTS.length];
    const text = this.print(value);
    this.input = form.kind === "choice" && !form.computed
      ? element("select", {}, ...[...new Set(["", text, ...form.choices.map(choice => this.print(choice))])].map(own => new Option(own, own)))
      : element(text.length > 60 || text.includes("\n") ? "textarea" : "input", { readOnly: form.computed, spellcheck: false });
    Object.assign(this.input, { id: `field${fieldCount}`, value: text, title: form.description ?? "", dir: "auto", tabIndex: form.computed ? -1 : 0 });
    this.shown = this.input.value;
    this.input.oninput = () => this.edited(null);
    this.input.onfocus = () => editor.select(this);

    const isUnsure = this.evidence.confidence != null && this.evidence.confidence < CONFIRMED;
    this.note = element("small", { className: "note" }, form.computed ? "computed" : isUnsure ? "compare with the document" : "");
    this.head = element("div", { className: "head" }, element("label", { htmlFor: this.input.id }, label || "value"));
    this.node = element("div", { className: `field ${form.kind}` }, this.head, this.input, this.note, this.problems);
    this.node.style.setProperty("--tint", this.tint);
    this.offerOther(this.node);
  }

  get takesText() {
    return !this.form.computed && ["text", "number", "date"].includes(this.form.kind);
  }

  print(value) {
    return value == null ? "" : typeof value === "string" && this.form.kind !== "json" ? value : JSON.stringify(value);
  }

  set(value, span = null) {
    this.input.value = this.print(value);
    this.edited(span);
  }

  edited(span) {
    this.isEdited = this.input.value !== this.shown;
    this.span = span ?? (this.isEdited ? null : this.evidence.span ?? null);
    this.placed = null;
    this.note.textContent = this.isEdited ? "corrected" : "";
    this.editor.changed();
  }

  /** Shows what the check makes of the field. */
  show(saved, placed) {
    Object.assign(this, { saved, placed });
    const [text, typed] = [this.print(saved), this.input.value.trim()];
    const isSame = text === typed || (/^-?\d+\.\d+$/.test(typed) && text === typed.replace(/\.?0+$/, ""));
    if (this.form.computed) this.input.value = text;
    else if (!isSame) this.note.textContent = text ? `will be saved as ${text}` : "will be saved as empty";
    else if (this.isEdited) this.note.textContent = "corrected";
  }

  get isBlank() {
    return this.form.computed || !this.input.value.trim();
  }

  /** Amounts and dates go as typed: the server reads them as it reads print. */
  read(pointer, parts) {
    parts.set(pointer, this);
    this.input.name = pointer;
    const text = this.input.value;
    if (this.form.computed) return undefined;
    if (text === this.shown) return this.original ?? null;
    if (this.isBlank) return null;
    if (this.form.kind === "choice") return this.form.choices.find(choice => this.print(choice) === text) ?? text;
    try {
      return this.form.kind === "json" ? parse(text) : text;
    } catch {
      return text;
    }
  }
}

class Group extends Part {
  constructor(form, value, pointer, editor, label) {
    super(form, value, pointer, editor);
    const others = Object.keys(value ?? {}).filter(key => !form.members.some(member => member.name === key));
    this.members = [...form.members, ...others.map(name => ({ name, kind: "json" }))].map(member => {
      const own = value && Object.hasOwn(value, member.name) ? value[member.name] : undefined;
      return build(member, own, pointer === null ? null : `${pointer}/${step(member.name)}`, editor);
    });
    const isInDoubt = member => pointer !== null && editor.hasViolationIn(`${pointer}/${step(member.form.name)}`);
    const nodes = [...this.members.filter(isInDoubt), ...this.members.filter(member => !isInDoubt(member))].map(member => member.node);
    this.legend = element("legend", {}, label);
    this.node = pointer === "" ? element("div", {}, this.problems, ...nodes) : element("fieldset", {}, this.legend, this.problems, ...nodes);
  }

  get isBlank() {
    return this.members.every(member => member.isBlank);
  }

  read(pointer, parts) {
    parts.set(pointer, this);
    const entries = this.members.map(member => [member, member.read(`${pointer}/${step(member.form.name)}`, parts)]);
    if (pointer && this.isBlank && !this.original) return null;
    const isKept = ([member, value]) => value !== undefined && (value !== null || member.form.required || member.original === null);
    const kept = entries.filter(isKept).map(([member, value]) => [member.form.name, value]);
    return pointer && this.isBlank && this.members.some(member => member.isEdited) ? null : Object.fromEntries(kept);
  }
}

/** Rows of plain fields are a grid, with the sum of each column of amounts. */
export class List extends Part {
  constructor(form, value, pointer, editor, label) {
    super(form, value, pointer, editor);
    const { item } = form;
    const fitsGrid = row => isObject(row) && Object.keys(row).every(key => item.members.some(member => member.name === key));
    this.columns = item.kind === "object" && !item.members.some(isNested) && (value ?? []).every(fitsGrid) ? item.members : null;
    this.rows = [];
    this.body = element(this.columns ? "tbody" : "div");
    this.sums = this.columns?.map(() => element("td", { className: "sum" }));
    const grid = this.columns && element("table", {},
      element("thead", {}, element("tr", {}, ...this.columns.map(own => element("th", { className: own.kind }, title(own.name) + (own.computed ? " (computed)" : ""))), element("th", { className: "end" }))),
      this.body, element("tfoot", {}, element("tr", {}, ...this.sums)));
    this.addButton = element("button", { type: "button", className: "small", onclick: () => this.add() }, "Add a row");
    this.addButton.onfocus = () => editor.select(this);
    this.node = element("fieldset", { className: "list" }, element("legend", {}, label || "rows"), this.problems, grid || this.body, this.addButton);
    (value ?? []).forEach((own, index) => this.append(own, pointer === null ? null : `${pointer}/${index}`));
    this.offerOther(this.node, other => Array.isArray(other) && other.every(row => isObject(row) === (item.kind === "object")));
    editor.lists.push(this);
    this.showSums();
  }

  append(value, pointer) {
    const row = build(this.form.item, value, pointer, this.editor, this.form.item.kind === "object" ? "row" : title(this.form.name));
    const remove = element("button", { type: "button", className: "small", ariaLabel: "Remove the row", onclick: () => this.remove(row) }, "Remove");
    if (this.columns) {
      const cells = row.members.map(member => element("td", {}, member.node));
      row.node = element("tr", {}, ...cells, element("td", {}, remove));
      cells[0].append(row.problems);
    } else {
      row.node.append(remove);
    }
    this.rows.push(row);
    this.body.append(row.node);
    return row;
  }

  add() {
    this.append(undefined, null).node.querySelector("input:not([readonly]), select, textarea")?.focus();
  }

  remove(row) {
    const index = this.rows.indexOf(row);
    this.rows.splice(index, 1);
    row.node.remove();
    (this.rows[index]?.node.querySelector("input, select, textarea") ?? this.addButton).focus();
    this.isEdited = true;
    this.editor.changed();
  }

  set(values) {
    this.rows = [];
    this.body.replaceChildren();
    (values ?? []).forEach(value => this.append(value, null));
    this.isEdited = true;
    this.editor.changed();
  }

  showSums() {
    this.columns?.forEach((column, index) => {
      if (!column.has_sum) return;
      const rows = this.rows.filter(row => !row.isBlank);
      const amounts = rows.map(row => row.members[index].saved).filter(amount => typeof amount === "number");
      const decimals = Math.min(8, Math.max(0, ...amounts.map(amount => String(amount).split(".")[1]?.length ?? 0)));
      const sum = amounts.reduce((sum, amount) => sum + amount, 0);
      this.sums[index].textContent = amounts.length ? `Sum ${sum.toFixed(decimals === 1 ? 2 : decimals)}` : "";
    });
  }

  get isBlank() {
    return this.rows.every(row => row.isBlank);
  }

  read(pointer, parts) {
    parts.set(pointer, this);
    const values = this.rows.filter(row => !row.isBlank).map((row, index) => row.read(`${pointer}/${index}`, parts));
    return values.length || this.original || this.form.required ? values : null;
  }
}
