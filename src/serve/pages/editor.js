// The values of one document beside its pages.

import { useImperativeHandle, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { at, child, differences, isBlank, isWithin, partAt, partsOf, print, twoReadings } from "./answers.js";
import { download, getBytes, post } from "./api.js";
import { withField, withRows } from "./draft.js";
import { Control, Problems, Readings, Rows, isWrong } from "./rows.js";
import { Icon, IconButton, Notice, classes, complain, html, useKeys } from "./ui.js";
import { Viewer } from "./viewer.js";
import { counted, sentence } from "./words.js";

/** The bounds of the document's share of the width, in percent. */
const SHARE = { least: 20, most: 75 };

const isNested = form => partsOf(form.item).some(part => part.form.kind === "list");
const rowsAt = (draft, pointer) => (Array.isArray(at(draft.answer, pointer)) ? at(draft.answer, pointer) : []);

/** The parts of an answer. A list whose items hold lists is followed by the parts of each item. */
function partsIn(form, draft, pointer = "", name = "") {
  return partsOf(form, at(draft.answer, pointer), pointer, name).flatMap(part => {
    if (part.form.kind !== "list" || !isNested(part.form)) return [part];
    const items = rowsAt(draft, part.pointer).flatMap((_, index) =>
      partsIn(part.form.item, draft, child(part.pointer, index), `${part.label} ${index + 1}`),
    );
    return [part, ...items];
  });
}

/** @returns {import("./draft.js").Draft} `draft` itself, if it has none. */
export function withoutBlankRows(form, draft) {
  // From the end, so that dropping an item moves no list that is still to come.
  return partsIn(form, draft)
    .filter(part => part.form.kind === "list")
    .reduceRight((own, { pointer }) => {
      const rows = rowsAt(own, pointer),
        filled = [...rows.keys()].filter(index => !isBlank(rows[index]));
      return filled.length < rows.length ? withRows(own, pointer, filled) : own;
    }, draft);
}

function Field({ part, bench }) {
  const { pointer, label, form } = part,
    { draft, checks } = bench;
  const value = at(draft.answer, pointer),
    saved = checks.savedAt(pointer),
    problems = checks.problems.get(pointer);
  const isChanged = differences(at(draft.base, pointer), value).length > 0;
  const isReadOtherwise =
    !form.computed && saved !== undefined && !problems?.[0].isFault && differences(saved, value).length > 0;
  const note = form.computed
    ? "Worked out"
    : isReadOtherwise
      ? `Saved as ${print(saved) || "empty"}`
      : isChanged
        ? "Changed"
        : "";
  return html`<div class=${classes({ field: true, current: bench.selected === pointer, doubt: problems, bad: isWrong(problems) })}>
    <label for="at${pointer}" title=${form.description}>${label}</label>
    <div>
      <${Control} part=${part} bench=${bench} onKeyDown=${event => event.key === "Enter" && !event.shiftKey && bench.onEnter(event, pointer)} />
      ${note && html`<p class="note">${note}</p>`}
      <${Problems} pointer=${pointer} problems=${problems} />
      <${Readings} pointer=${pointer} bench=${bench} />
    </div>
  </div>`;
}

/** The head of a list whose items are too deep for a table. */
function Items({ part: { pointer, label }, bench }) {
  const indices = [...rowsAt(bench.draft, pointer).keys()],
    set = rows => bench.edit(draft => withRows(draft, pointer, rows));
  return html`<div class="rows"><div class="heading"><h3>${label}</h3><div class="row">
    ${indices.map(index => html`<button class="quiet" onClick=${() => set(indices.filter(own => own !== index))}>Remove ${index + 1}</button>`)}
    <button onClick=${() => set([...indices, { value: null }])}><${Icon} name="plus" />Add one</button>
  </div></div><${Problems} pointer=${pointer} problems=${bench.checks.problems.get(pointer)} /></div>`;
}

/** What was pointed at in the document, where it is not plain that it should fill the field. */
function Offer({ offer: { text, readings, target, owner, span }, bench, onClose }) {
  const kinds = { number: "a number", date: "a date" };
  let remark = "";
  if (owner) remark = `is the value of ${owner.label}.`;
  else if (!target) remark = "can go into a field, once you have picked one.";
  else if (!readings.length) remark = `is not ${kinds[target.form.kind] ?? "one of the choices"}.`;
  return html`<div class="offer" role="status">
    <span><q>${text}</q> ${remark}</span>
    ${target && readings.map(value => html`<button class="primary" onClick=${() => bench.fill(target.pointer, value, span)}>Use ${print(value) === text ? "it" : print(value)} for ${target.label}</button>`)}
    ${owner && html`<button onClick=${() => bench.focus(owner.pointer)}>Go there</button>`}
    <${IconButton} icon="close" label="Dismiss" onClick=${onClose} />
  </div>`;
}

function Divider({ share, onShare }) {
  const set = own => onShare(Math.round(Math.min(SHARE.most, Math.max(SHARE.least, own))));
  return html`<div class="divider" role="separator" tabindex="0" aria-label="Width of the document" aria-orientation="vertical" aria-valuenow=${share}
    onPointerDown=${event => event.target.setPointerCapture(event.pointerId)}
    onPointerMove=${event => event.target.hasPointerCapture(event.pointerId) && set((100 * event.clientX) / innerWidth)}
    onKeyDown=${event => set(share + ({ ArrowLeft: -5, ArrowRight: 5 }[event.key] ?? 0))}></div>`;
}

let lastShare = 50;

export function Workbench({ handle, project, current: { record, form }, source, history, checks, notices, footer }) {
  const { id } = record,
    draft = history.present,
    { problems } = checks,
    parts = partsIn(form, draft);
  // The sections go by the record, so that no field moves while it is typed in.
  const isInDoubt = part =>
    record.violations.some(({ field }) => field && (isWithin(field, part.pointer) || isWithin(part.pointer, field)));
  const inOrder = some =>
    some.some(part => part.form.kind === "list" && isNested(part.form))
      ? some
      : [false, true].flatMap(isList => some.filter(part => (part.form.kind === "list") === isList));
  const [doubted, others] = [true, false].map(wanted => inOrder(parts.filter(part => isInDoubt(part) === wanted)));
  const stops = [...doubted, ...others].flatMap(({ pointer, form: own }) => {
    if (own.kind === "list")
      return [...problems.keys()].filter(inner => inner !== pointer && isWithin(inner, pointer) && !isNested(own));
    return problems.has(pointer) || isInDoubt({ pointer }) ? [pointer] : [];
  });

  const [selected, setSelected] = useState(stops[0] ?? null),
    [focusing, setFocusing] = useState({ pointer: stops[0] });
  const [offer, setOffer] = useState(null),
    [share, setShare] = useState(lastShare),
    picks = useRef(0);
  lastShare = share;
  const focus = pointer => {
    const part = partAt(form, pointer),
      first = part.form.kind === "object" ? partsOf(part.form, null, part.pointer)[0].pointer : part.pointer;
    setSelected(first);
    setFocusing({ pointer: first });
    setOffer(null);
  };
  useImperativeHandle(handle, () => ({ focus }));
  useLayoutEffect(() => {
    const node = /** @type {any} */ (document.getElementById(`at${focusing.pointer}`));
    // On a phone, the keyboard would cover the document before it was seen.
    if (focusing.pointer === stops[0] && !history.canUndo && matchMedia("(pointer: coarse)").matches) return;
    (node ?? document.getElementById("values")).focus({ preventScroll: !node });
    node?.select?.();
  }, [focusing]);

  const readingsAt = pointer => {
    const kind = partAt(form, pointer).form.kind,
      isAmbiguous = problems.get(pointer)?.some(own => own.rule === "ambiguous");
    const all = [
      ...(isAmbiguous ? twoReadings(kind, at(draft.answer, pointer)) : []),
      ...(draft.marks[pointer]?.readings ?? []),
    ];
    const distinct = [...new Map(all.map(own => [print(own), own])).values()];
    return distinct.length > 1 ? distinct : [];
  };
  const bench = {
    project,
    id,
    draft,
    checks,
    selected,
    focus,
    readingsAt,
    edit: history.edit,
    select: setSelected,
    type: (pointer, text) => history.edit(own => withField(own, pointer, text), pointer),
    fill(pointer, value, span) {
      history.edit(own => withField(own, pointer, value, span));
      focus(pointer);
    },
    /** The other readings stay on offer. Two readings of one print have one place. */
    choose(pointer, value) {
      const isSamePrint = [
        at(draft.answer, pointer),
        ...twoReadings(partAt(form, pointer).form.kind, at(draft.answer, pointer)),
      ].includes(value);
      history.edit(own =>
        withField(own, pointer, value, isSamePrint ? own.marks[pointer]?.span : undefined, readingsAt(pointer)),
      );
      focus(pointer);
    },
    /** On to the next value to check. It never accepts. */
    onEnter(event, pointer) {
      if (event.ctrlKey || event.metaKey || event.isComposing) return;
      event.preventDefault();
      const fields = [...doubted, ...others].map(part => part.pointer),
        order = stops.includes(pointer) ? stops : fields;
      const next = order[order.indexOf(pointer) + 1];
      if (next) focus(next);
    },
  };
  useKeys({
    "Alt+KeyV"() {
      const readings = selected === null ? [] : readingsAt(selected);
      const own = readings.findIndex(reading => !differences(reading, at(draft.answer, selected)).length);
      if (readings.length) bench.choose(selected, readings[(own + 1) % readings.length]);
    },
  });

  const marks = useMemo(() => {
    const spans = Object.entries(draft.marks).filter(([, own]) => own.span);
    const found = Object.entries(checks.placed ?? {}).filter(
      ([pointer, own]) => own.span && !draft.marks[pointer]?.span && checks.isChecked(pointer),
    );
    return [...spans, ...found].map(([pointer, { span }]) => ({ pointer, span, isInDoubt: problems.has(pointer) }));
  }, [draft.marks, checks.placed, [...problems.keys()].join()]);

  /** @param {import("./viewer.js").Pick} pick */
  const onPick = async ({ span, text, isClick }) => {
    const part = selected === null ? null : partAt(form, selected),
      turn = ++picks.current;
    const target =
      part && !part.form.computed && ["text", "number", "date", "choice"].includes(part.form.kind) ? part : null;
    const owners = isClick ? marks.filter(own => own.span[0] < span[1] && span[0] < own.span[1]) : [];
    if (owners.some(own => own.pointer === selected) && target?.form.kind === "text") return focus(selected);
    const other = owners.find(own => own.pointer !== selected),
      owner = other && partAt(form, other.pointer);
    let picked = { span, text, readings: [text], is_sure: true };
    if (target && (isClick || ["number", "date"].includes(target.form.kind)))
      picked = await post("review/pick", { project }, { id, span, kind: target.form.kind, is_click: isClick });
    if (turn !== picks.current) return;
    if (target?.form.kind === "choice")
      picked.readings = /** @type {any[]} */ (
        target.form.choices.filter(own => print(own).toLowerCase() === picked.text.toLowerCase())
      );
    // Only a value that is asked for is replaced at once.
    const isOpen = target && (problems.has(selected) || isBlank(at(history.present.answer, selected)));
    if (isOpen && !owners.length && picked.is_sure && picked.readings.length)
      bench.fill(selected, picked.readings[0], picked.span);
    else setOffer({ ...picked, target, owner });
  };

  const part = own =>
    html`<${own.form.kind !== "list" ? Field : isNested(own.form) ? Items : Rows} key=${own.pointer} part=${own} bench=${bench} />`;
  const loose = [...problems].filter(([pointer]) => parts.every(own => !isWithin(pointer, own.pointer)));
  // After a click in the document, letters still go to the field that is highlighted.
  const typeOn = event => {
    const isLetter = /^\S$/u.test(event.key) && !event.ctrlKey && !event.metaKey && !event.altKey;
    if (isLetter && event.target.matches(".canvas")) document.getElementById(`at${selected}`)?.focus();
  };
  const saveOriginal = () =>
    download("review/file", { project, id }, record.source.file.split("/").at(-1)).catch(() =>
      complain(new Error("The original file is no longer here.")),
    );
  return html`<main class="split review" style=${{ "--share": `${share}%` }} onKeyDown=${typeOn}>
    <${Viewer} source=${source} marks=${marks} current=${selected} loadPage=${(page, signal) => getBytes("review/page", { project, id, page }, signal)} onPick=${pick => onPick(pick).catch(complain)}
      footer=${offer && html`<${Offer} offer=${offer} bench=${bench} onClose=${() => setOffer(null)} />`}>
      ${record.source && record.file_hash && html`<${IconButton} icon="download" label="Download the original" onClick=${saveOriginal} />`}
    <//>
    <${Divider} share=${share} onShare=${setShare} />
    <section class="pane" aria-label="Values">
      <div class="body" id="values" tabindex="-1">
        ${notices}
        ${loose.flatMap(([pointer, own]) => own.map(({ text, isFault }) => html`<${Notice} tone=${isFault ? "bad" : "doubt"}>${pointer && `${partAt(form, pointer).label}: `}${text}<//>`))}
        ${
          doubted.length > 0 &&
          html`<section class="doubted" aria-label="To check">
          <div class="heading"><h2>${counted(doubted.length, "thing")} to check</h2>${source && html`<span class="muted small">Type it, or click it in the document</span>`}</div>
          ${doubted.map(part)}
        </section>`
        }
        ${others.length > 0 && html`<section aria-label="Other values"><h2>${doubted.length ? "Other values" : "Values"}</h2>${others.map(part)}</section>`}
        ${record.notes && html`<details class="muted small"><summary>${counted(record.notes.length, "note")} on how it was read</summary><ul>${record.notes.map(note => html`<li>${sentence(note.replace(/^(\/\S+):/, (_, pointer) => `${partAt(form, pointer).label}:`))}</li>`)}</ul></details>`}
      </div>
      <footer>${footer}</footer>
    </section>
  </main>`;
}
