// Fills a list from one of the document's tables: a person says which column is which, and strikes out lines.

import { useState } from "preact/hooks";
import { isBlank, print, withValue } from "./answers.js";
import { get } from "./api.js";
import { Dialog, Notice, ROW, classes, html, useLoaded, useRowsInView } from "./ui.js";
import { counted } from "./words.js";

/**
 * @typedef {{text: string, span: [number, number] | null, number: number | null, date: string | null, is_blank: boolean}} Cell
 * @typedef {{heading: string, kind: string, side: "in" | "out" | null}} Column
 * @typedef {{columns: Column[], rows: {is_data: boolean, cells: Cell[]}[], strays: string[]}} Grid
 * @typedef {import("./answers.js").Part} Part
 * @typedef {{member: number, isNegative?: boolean} | null} Use What a column is taken for.
 */

const wordsOf = text => text.toLowerCase().match(/\p{L}{3,}/gu) ?? [];
const areAlike = (one, other) => one.startsWith(other) || other.startsWith(one);

/**
 * A first guess: by heading, then money out and money in as one amount, and then the only column left of its kind.
 * @type {(grid: Grid, members: Part[]) => Use[]}
 */
function guess({ columns }, members) {
  const uses = columns.map(() => null),
    isFree = member => uses.every(use => use?.member !== member);
  const open = kind => [...columns.keys()].filter(index => !uses[index] && (!kind || columns[index].kind === kind));
  const shared = (index, { label }) =>
    wordsOf(label).filter(word => wordsOf(columns[index].heading).some(own => areAlike(own, word))).length;
  members.forEach((part, member) => {
    const [best] = open()
      .filter(index => shared(index, part) && !columns[index].side)
      .sort((one, other) => shared(other, part) - shared(one, part));
    if (best !== undefined) uses[best] = { member };
  });
  members.forEach(({ form: { kind } }, member) => {
    if (!isFree(member)) return;
    const fitting = open(kind === "choice" ? "text" : kind),
      sided = fitting.filter(index => columns[index].side);
    const rivals = members.filter((other, index) => other.form.kind === kind && isFree(index));
    if (sided.length) sided.forEach(index => (uses[index] = { member, isNegative: columns[index].side === "out" }));
    else if (fitting.length === 1 && rivals.length === 1) uses[fitting[0]] = { member };
  });
  return uses;
}

/** @type {(cell: Cell, use: Use, members: Part[]) => unknown} A cell that is not of its kind stays text, for the check to mark. */
function valueOf(cell, use, members) {
  const { kind } = members[use.member].form;
  if (!cell.text || (kind === "number" && cell.is_blank)) return null;
  if (kind === "number" && cell.number !== null)
    return use.isNegative && typeof cell.number === "number" ? -Math.abs(cell.number) : cell.number;
  return (kind === "date" && cell.date) || cell.text;
}

/** @type {(cells: Cell[], uses: Use[], members: Part[]) => {value: unknown, spans: Record<string, [number, number]>}} */
function rowOf(cells, uses, members) {
  const spans = {};
  const value = members.reduce((row, { pointer, form }, member) => {
    const taken = [...cells.keys()]
      .filter(index => uses[index]?.member === member)
      .map(index => ({ value: valueOf(cells[index], uses[index], members), span: cells[index].span }));
    const filled = taken.filter(own => own.value !== null),
      other = filled.filter(own => own.value !== 0);
    // A nought under money out only says that the amount is under money in. Two real values are joined, and so get marked.
    const own = form.kind === "number" && filled.length > 1 ? (other.length ? other : filled.slice(0, 1)) : filled;
    if (!own.length) return row;
    spans[pointer] = [own[0].span[0], own.at(-1).span[1]];
    return withValue(
      row,
      pointer,
      own.length === 1 ? own[0].value : own.map(part => print(part.value)).join(form.kind === "text" ? " " : " / "),
    );
  }, null);
  return { value, spans };
}

function Mapping({ grids, label, members, hasRows, onTake, onClose }) {
  const sizeOf = grid => grid.rows.filter(row => row.is_data).length;
  const start = index => ({
    index,
    uses: guess(grids[index], members),
    struck: new Set([...grids[index].rows.keys()].filter(row => !grids[index].rows[row].is_data)),
  });
  const [{ index, uses, struck }, setState] = useState(() =>
    start(grids.indexOf(grids.reduce((one, other) => (sizeOf(other) > sizeOf(one) ? other : one)))),
  );
  const [keeps, setKeeps] = useState(false),
    change = own => setState(state => ({ ...state, ...own }));
  /** @type {Grid} */
  const grid = grids[index];
  const { indices, onScroll } = useRowsInView(grid.rows.length),
    count = grid.rows.length - struck.size;
  const take = () =>
    onTake(
      grid.rows
        .filter((_, row) => !struck.has(row))
        .map(row => rowOf(row.cells, uses, members))
        .filter(row => !isBlank(row.value)),
      keeps,
    );
  const toggle = row =>
    change({ struck: new Set(struck.has(row) ? [...struck].filter(own => own !== row) : [...struck, row]) });

  /** @type {[string, Use][]} */
  const options = members.flatMap(({ label: name, form }, member) =>
    /** @type {[string, Use][]} */ ([
      [name, { member }],
      [`Minus ${name}`, { member, isNegative: true }],
    ]).slice(0, form.kind === "number" ? 2 : 1),
  );
  const heading = (column, own) => {
    const picked = options.findIndex(
      ([, use]) => use.member === uses[own]?.member && !use.isNegative === !uses[own].isNegative,
    );
    return html`<div role="columnheader"><span title=${column.heading}>${column.heading || `Column ${own + 1}`}</span>
      <select aria-label="Use of ${column.heading || `column ${own + 1}`}" class=${classes({ used: uses[own] })} value=${picked} onChange=${event => change({ uses: uses.with(own, options[event.target.value]?.[1] ?? null) })}>
        <option value="-1">Leave out</option>${options.map(([text], value) => html`<option value=${value}>${text}</option>`)}
      </select></div>`;
  };
  const line =
    row => html`<label role="row" key=${row} class=${classes({ struck: struck.has(row) })} style=${{ top: `${row * ROW}px` }}>
    <div role="cell"><input type="checkbox" aria-label="Take line ${row + 1}" checked=${!struck.has(row)} onChange=${() => toggle(row)} /></div>
    ${grid.rows[row].cells.map((cell, own) => html`<div role="cell" title=${cell.text} class=${classes({ [grid.columns[own].kind]: true, unused: !uses[own] })}>${uses[own] ? print(valueOf(cell, uses[own], members)) : cell.text}</div>`)}
  </label>`;
  const missing = members.filter((own, member) => own.form.required && uses.every(use => use?.member !== member));
  const widths = `2.5rem ${grid.columns.map(own => (own.kind === "text" ? "minmax(12rem, 3fr)" : "minmax(9rem, 1fr)")).join(" ")}`;

  return html`<${Dialog} title="Take ${label} from the document" action="Take ${counted(count, "row")}" isWide isDisabled=${!count || !uses.some(Boolean)} onSubmit=${take} onClose=${onClose}>
    <div class="heading">
      <p class="muted">Say what each column is, and untick the lines that are not rows.</p>
      ${
        grids.length > 1 &&
        html`<select aria-label="Table" value=${index} onChange=${event => setState(start(Number(event.target.value)))}>
        ${grids.map(
          (own, value) =>
            html`<option value=${value}>Table ${value + 1}: ${counted(sizeOf(own), "row")}, ${(
              own.columns
                .map(column => column.heading)
                .filter(Boolean)
                .join(", ") ||
              own.rows[0]?.cells[0].text ||
              ""
            ).slice(0, 40)}</option>`,
        )}
      </select>`
      }
    </div>
    <div class="grid mapping" onScroll=${onScroll}><div role="table" aria-label="The document's table" style=${{ "--columns": widths }}>
      <div role="row" class="head"><div role="columnheader"><span class="unseen">Take</span></div>${grid.columns.map(heading)}</div>
      <div role="rowgroup" style=${{ height: `${grid.rows.length * ROW}px` }}>${indices.map(line)}</div>
    </div></div>
    ${missing.length > 0 && html`<p class="problem">No column is used for ${missing.map(own => own.label).join(", ")} yet.</p>`}
    ${grid.strays.length > 0 && html`<${Notice} tone="doubt">These lines may be rows too. Add them by hand if they are.<ul class="scrolls">${grid.strays.map(own => html`<li>${own}</li>`)}</ul><//>`}
    ${hasRows && html`<label class="tick"><input type="checkbox" checked=${keeps} onChange=${() => setKeeps(!keeps)} />Keep the present rows, and add these after them</label>`}
  <//>`;
}

export function ColumnsDialog({ bench: { project, id }, members, ...rest }) {
  const { value: grids, error } = useLoaded(() => get("review/grids", { project, id }), [id]);
  if (grids?.length)
    return html`<${Mapping} grids=${grids} members=${members.filter(own => !own.form.computed)} ...${rest} />`;
  const text =
    error?.message ??
    (grids
      ? "No table was found in this document. You can type the rows, or paste them from a spreadsheet."
      : "Looking for tables…");
  return html`<${Dialog} title="Take ${rest.label} from the document" onClose=${rest.onClose}><p class="muted" role="status">${text}</p><//>`;
}
