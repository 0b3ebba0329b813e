// A list as a table to edit. Only the rows in view are drawn, so its length does not matter.

import { useMemo, useState } from "preact/hooks";
import { at, decimalsOf, differences, isWithin, partsOf, pastedRows, print, withValue } from "./answers.js";
import { ColumnsDialog } from "./columns.js";
import { withField, withRows } from "./draft.js";
import { Icon, IconButton, ROW, classes, html, say, useRowsInView } from "./ui.js";
import { MISSING, counted } from "./words.js";

/** A column's width, in characters. A longer text shows in full under the table. */
const WIDTH = { least: 9, most: 48 };

const longDate = text =>
  /^\d{4}-\d\d-\d\d$/.test(text) ? new Date(`${text}T12:00`).toLocaleDateString("en-GB", { dateStyle: "long" }) : text;

/** Red is for a value that cannot be saved. One that is only missing is a doubt like any other. */
export const isWrong = problems => !!problems?.[0].isFault && problems[0].text !== MISSING;

/** The input for one value. Amounts have two decimals, if they have any or their column has `hasCents`. */
export function Control({ part: { pointer, form }, bench, isCell = false, hasCents = false, ...rest }) {
  const saved = form.computed ? bench.checks.savedAt(pointer, true) : undefined,
    problems = bench.checks.problems.get(pointer);
  const value = saved === undefined ? at(bench.draft.answer, pointer) : saved;
  const lacksCents =
    form.kind === "number" && typeof value === "number" && (hasCents ? /^-?\d+(\.\d)?$/ : /\.\d$/).test(String(value));
  const text = lacksCents ? value.toFixed(2) : print(value);
  const shared = {
    id: `at${pointer}`,
    value: text,
    dir: "auto",
    "aria-invalid": !!problems?.[0].isFault,
    "aria-describedby": problems && `problems${pointer}`,
    onFocus: () => bench.select(pointer),
    onInput: event => bench.type(pointer, event.target.value),
    ...rest,
  };
  if (form.kind === "choice" && !form.computed) {
    return html`<select ...${shared}>${[...new Set(["", ...form.choices.map(print), text])].map(own => html`<option value=${own}>${own}</option>`)}</select>`;
  }
  const tag = isCell || ["number", "date"].includes(form.kind) ? "input" : "textarea";
  return html`<${tag} ...${shared} class=${form.kind} rows="1" readOnly=${form.computed} autocomplete="off" spellcheck=${false} />`;
}

export const Problems = ({ pointer, problems }) =>
  problems &&
  html`<div id="problems${pointer}">${problems.map(own => html`<p class=${classes({ problem: true, bad: isWrong([own]) })}>${own.text}</p>`)}</div>`;

/** The ways in which the document could be read, to pick from. */
export function Readings({ pointer, bench }) {
  const readings = bench.readingsAt(pointer),
    value = at(bench.draft.answer, pointer);
  const textOf = own => (Array.isArray(own) ? counted(own.length, "row") : longDate(print(own)) || "Nothing");
  return (
    readings.length > 0 &&
    html`<div class="chips" role="group" aria-label="Readings">
    ${readings.map(own => html`<button class="chip" aria-pressed=${!differences(own, value).length} onClick=${() => bench.choose(pointer, own)}><bdi>${textOf(own)}</bdi></button>`)}
  </div>`
  );
}

/** `draft` with the cells from a spreadsheet put in, from one cell to the right and down. */
function withPasted(draft, pointer, columns, cells, row, column) {
  const named = cells[0].map(text =>
    columns.find(own => own.label.toLowerCase() === text.toLowerCase().replaceAll("_", " ")),
  );
  // A first line of headings says itself where its columns go.
  const hasHeadings = cells.length > 1 && named.filter(Boolean).length > cells[0].length / 2;
  const [targets, lines] = hasHeadings ? [named, cells.slice(1)] : [columns.slice(column), cells];
  const rows = [...at(draft.answer, pointer)],
    marks = { ...draft.marks };
  let leftOut = 0;
  lines.forEach((line, down) =>
    line.forEach((text, across) => {
      const target = targets[across];
      if (!target) leftOut += Number(text !== "");
      if (!target || target.form.computed) return;
      rows[row + down] = withValue(rows[row + down], target.pointer, text);
      delete marks[`${pointer}/${row + down}${target.pointer}`];
    }),
  );
  say(
    `Pasted ${counted(lines.length, "row")}.${leftOut ? ` ${counted(leftOut, "cell")} had no column to go to.` : ""}`,
    { isBad: leftOut > 0 },
  );
  return {
    ...draft,
    answer: withValue(
      draft.answer,
      pointer,
      Array.from(rows, own => own ?? null),
    ),
    marks,
  };
}

export function Rows({ part: { pointer, label, form }, bench }) {
  const { draft, checks, selected } = bench,
    [isMapping, setMapping] = useState(false);
  const given = at(draft.answer, pointer),
    rows = Array.isArray(given) ? given : [];
  const columns = useMemo(() => partsOf(form.item, rows[0]), [form]);
  const currentRow =
    selected !== null && selected !== pointer && isWithin(selected, pointer)
      ? parseInt(selected.slice(pointer.length + 1))
      : -1;
  const hasCurrent = currentRow >= 0 && currentRow < rows.length,
    { indices, onScroll } = useRowsInView(rows.length, currentRow);
  const cellAt = (row, column) => `${pointer}/${row}${columns[column].pointer}`;
  const currentColumn = Math.max(
    0,
    columns.findIndex((_, index) => cellAt(currentRow, index) === selected),
  );

  // Widths and sums follow the checked rows, so that a column does not move under each letter.
  const saved = checks.savedAt(pointer, true) ?? rows,
    areSumsCurrent = checks.isChecked(pointer);
  const { widths, sums, haveCents } = useMemo(() => {
    const values = columns.map(own => (Array.isArray(saved) ? saved : []).map(row => at(row, own.pointer)));
    const longest = index =>
      values[index].reduce((most, value) => Math.max(most, print(value).length), columns[index].label.length);
    const width = (own, index) =>
      `minmax(${Math.min(WIDTH.most, Math.max(WIDTH.least, longest(index))) + 3}ch, ${own.form.kind === "text" ? 3 : 1}fr)`;
    const hasFraction = own => own.some(value => typeof value === "number" && !Number.isInteger(value));
    const sum = (own, index) =>
      own.form.has_sum &&
      decimalsOf(values[index]).format(
        values[index].reduce((all, value) => all + (typeof value === "number" ? value : 0), 0),
      );
    return {
      widths: `3.25rem ${columns.map(width).join(" ")} 2.25rem`,
      sums: columns.map(sum),
      haveCents: values.map(hasFraction),
    };
  }, [saved, columns]);

  const setRows = (own, focused) => {
    bench.edit(present => withRows(present, pointer, own));
    bench.focus(own.length ? cellAt(Math.min(focused, own.length - 1), 0) : pointer);
  };
  const insert = index => setRows(/** @type {any[]} */ ([...rows.keys()]).toSpliced(index, 0, { value: null }), index);
  const remove = index => setRows([...rows.keys()].toSpliced(index, 1), index);
  const onKeyDown = event => {
    const step = { ArrowUp: -1, ArrowDown: 1, Enter: event.shiftKey ? -1 : 1 }[event.key];
    if (!step || event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.target.matches("select"))
      return;
    event.preventDefault();
    if (currentRow + step in rows) bench.focus(cellAt(currentRow + step, currentColumn));
  };
  const onPaste = event => {
    const cells = pastedRows(event.clipboardData.getData("text/plain")),
      isInCell = event.target.matches("input, select");
    if (cells.flat().length < 2 || event.target.closest("dialog")) return;
    event.preventDefault();
    const [row, column] = isInCell ? [currentRow, currentColumn] : [rows.length, 0];
    bench.edit(own =>
      withPasted(Array.isArray(given) ? own : withField(own, pointer, []), pointer, columns, cells, row, column),
    );
  };

  const inner = [...checks.problems.keys()].filter(own => own !== pointer && isWithin(own, pointer));
  const nextDoubt = () => bench.focus(inner[(inner.indexOf(selected) + 1) % inner.length]);
  const cell = (row, column) => {
    const own = cellAt(row, column),
      problems = checks.problems.get(own),
      name = `${columns[column].label}, row ${row + 1}`;
    return html`<div role="cell" class=${classes({ doubt: problems, bad: isWrong(problems) })}>
      <${Control} part=${{ pointer: own, form: columns[column].form }} bench=${bench} isCell hasCents=${haveCents[column]} aria-label=${name} onKeyDown=${onKeyDown} />
    </div>`;
  };
  const line =
    row => html`<div role="row" key=${row} aria-rowindex=${row + 2} class=${classes({ current: row === currentRow })} style=${{ top: `${row * ROW}px` }}>
    <div role="rowheader" class=${classes({ doubt: columns[0].pointer && checks.problems.has(`${pointer}/${row}`) })}>${row + 1}</div>
    ${columns.map((_, column) => cell(row, column))}
    <div role="cell"><${IconButton} icon="close" label="Remove row ${row + 1}" tabindex="-1" onClick=${() => remove(row)} /></div>
  </div>`;
  const shownText = hasCurrent ? print(at(draft.answer, selected)) : "",
    savedValue = hasCurrent ? checks.savedAt(selected) : undefined;
  const isReadOtherwise = savedValue != null && differences(savedValue, at(draft.answer, selected)).length > 0;

  return html`<div class="rows" onPaste=${onPaste}>
    <div class="heading">
      <h3>${label} <span class="muted">${counted(rows.length, "row")}</span></h3>
      <div class="row">
        ${inner.length > 0 && html`<button class="quiet doubt" data-repeats onClick=${nextDoubt}>${inner.length.toLocaleString("en")} to check</button>`}
        <button id="at${pointer}" onClick=${() => setMapping(true)}><${Icon} name="table" />Take from the document</button>
        <button onClick=${() => insert(rows.length)}><${Icon} name="plus" />Add a row</button>
      </div>
    </div>
    <${Problems} pointer=${pointer} problems=${checks.problems.get(pointer)} />
    <${Readings} pointer=${pointer} bench=${bench} />
    <div class="grid" onScroll=${onScroll}>
      <div role="table" aria-label=${label} aria-rowcount=${rows.length + 1} style=${{ "--columns": widths }}>
        <div role="row" class="head"><div role="columnheader"><span class="unseen">Row</span></div>${columns.map(own => html`<div role="columnheader" class=${own.form.kind}>${own.label}</div>`)}<div role="columnheader"></div></div>
        <div role="rowgroup" style=${{ height: `${rows.length * ROW}px` }}>${indices.map(line)}</div>
        ${rows.length > 0 && sums.some(Boolean) && html`<div role="row" class="foot"><div role="rowheader">Sum</div>${sums.map(sum => html`<div role="cell" class="number">${sum && (areSumsCurrent ? sum : "…")}</div>`)}<div role="cell"></div></div>`}
      </div>
      ${!rows.length && html`<p class="nothing" tabindex="0">No rows. Take a table from the document, or click here and paste from a spreadsheet.</p>`}
    </div>
    ${
      rows.length > 0 &&
      html`<div class="cell-bar">
      <div>${
        hasCurrent
          ? html`<p><b>${columns[currentColumn].label}, row ${currentRow + 1}</b> <bdi>${shownText}</bdi> ${isReadOtherwise && html`<span class="note">Saved as ${print(savedValue)}</span>`}</p>
          ${[...new Set([selected, `${pointer}/${currentRow}`])].map(own => html`<${Problems} pointer=${own} problems=${checks.problems.get(own)} />`)}
          <${Readings} pointer=${selected} bench=${bench} />`
          : html`<p class="muted">You can paste cells from a spreadsheet into any cell.</p>`
      }</div>
      <button class="quiet" disabled=${!hasCurrent} onClick=${() => insert(currentRow)}>Insert above</button>
      <button class="quiet" disabled=${!hasCurrent} onClick=${() => remove(currentRow)}>Remove the row</button>
    </div>`
    }
    ${
      isMapping &&
      html`<${ColumnsDialog} bench=${bench} label=${label} members=${columns} hasRows=${rows.length > 0} onClose=${() => setMapping(false)}
      onTake=${(taken, keeps) => {
        setMapping(false);
        bench.edit(own => withRows(own, pointer, [...(keeps ? rows.keys() : []), ...taken]));
      }} />`
    }
  </div>`;
}
