// A project's documents as a table, a page at a time. The server sorts and filters, so its size does not matter here.

import { useEffect, useMemo, useState } from "preact/hooks";
import { at, decimalsOf, isWithin, partsOf, print } from "./answers.js";
import { download, get } from "./api.js";
import { total } from "./home.js";
import {
  FileButton,
  Icon,
  IconButton,
  Menu,
  Notice,
  classes,
  complain,
  go,
  href,
  html,
  say,
  useDrop,
  useLoaded,
  useTitle,
} from "./ui.js";
import { PasteDialog, Progress, addDropped, addFiles, isBusy } from "./uploads.js";
import { STATES, counted, exportRemark, label } from "./words.js";

const PAGE = 100;
const SEARCH_AFTER_MS = 250;
const VIEWS = {
  "": { label: "All", states: Object.keys(STATES) },
  waiting: { label: "To check", states: ["failed"] },
  passed: { label: "Passed", states: ["unchecked"] },
  checked: { label: "Checked", states: ["accepted", "corrected"] },
  rejected: { label: "Rejected", states: ["rejected"] },
};
/** Why a document waits, where none of its cells can show it. */
const CAUSES = {
  duplicate: "Seen before",
  bad_input: "Not readable",
  wrong_kind: "Another kind",
  several_documents: "Several in one",
  tier_unavailable: "Not read yet",
};
const DOWNLOADS = [
  ["xlsx", "xlsx", "Excel workbook"],
  ["csv", "csv", "CSV"],
  ["csv_semicolons", "csv", "CSV with semicolons and decimal commas"],
];

/** The server's name for the list that the address describes. */
export function listingOf({ project, show, task, search, field, sort, descending }) {
  // Among those that passed by themselves, the least certain come first.
  const order = sort ?? (["waiting", "passed"].includes(show) ? undefined : "arrival");
  return {
    project,
    state: show && VIEWS[show]?.states.join(),
    task,
    search,
    search_in: field,
    sort: order,
    descending: !!descending,
  };
}

export const Badge = ({ state, rule = "" }) =>
  html`<span class="badge ${STATES[state].tone}">${(state === "failed" && Object.hasOwn(CAUSES, rule) && CAUSES[rule]) || STATES[state].label}</span>`;

function Heading({ place, sort, kind = "text", children }) {
  const order = place.sort !== sort ? "none" : place.descending ? "descending" : "ascending";
  const next = order === "descending" ? { sort: null, descending: null } : { sort, descending: order === "ascending" };
  return html`<th scope="col" class=${kind} aria-sort=${order}>
    <button data-repeats onClick=${() => go({ ...place, ...next, page: null }, true)}>${children}${order !== "none" && html`<${Icon} name=${place.descending ? "down" : "up"} />`}</button>
  </th>`;
}

function Cell({ item, column: { pointer, form }, format }) {
  const value = at(item.answer, pointer);
  const isInDoubt =
    item.state === "failed" && item.in_doubt.some(own => own && (isWithin(own, pointer) || isWithin(pointer, own)));
  let text = typeof value === "number" ? format.format(value) : print(value);
  if (form.kind === "list" && value)
    text = Array.isArray(value) ? value.map(print).join(", ") : counted(value.rows ?? 0, "row");
  return html`<td class=${classes({ [form.kind]: true, doubt: isInDoubt })} title=${text.length > 30 ? text : undefined}>
    <bdi>${text || (isInDoubt ? "?" : "")}</bdi>${isInDoubt && html`<span class="unseen"> (in doubt)</span>`}
  </td>`;
}

function Table({ place, columns, items, offset }) {
  const formats = columns.map(({ pointer }) => decimalsOf(items.map(item => at(item.answer, pointer))));
  const row = (item, index) => {
    const opened = { ...place, document: item.id, at: offset + index };
    return html`<tr key=${item.id} class=${item.state} onClick=${event => !event.target.closest("a") && getSelection().isCollapsed && go(opened)}>
      <th scope="row"><a href=${href(opened)} title=${item.id}>${item.id}</a></th>
      <td><${Badge} state=${item.state} rule=${item.rule} /></td>
      ${columns.map((column, own) => html`<${Cell} item=${item} column=${column} format=${formats[own]} />`)}
    </tr>`;
  };
  return html`<table aria-label="Documents">
    <thead><tr>
      <${Heading} place=${place} sort="id">Document<//>
      <th scope="col"><span>Status</span></th>
      ${columns.map(({ pointer, label: name, form }) =>
        form.kind === "list"
          ? html`<th scope="col"><span>${name}</span></th>`
          : html`<${Heading} place=${place} sort=${pointer} kind=${form.kind}>${name}<//>`,
      )}
    </tr></thead>
    <tbody>${items.map(row)}</tbody>
  </table>`;
}

function Filters({ place, counts, tasks, columns }) {
  const [typed, setTyped] = useState(place.search ?? ""),
    change = own => go({ ...place, ...own, page: null }, true);
  // The address lags behind the typing, and must not put back what it had.
  useEffect(
    () => void (document.activeElement.matches("[type=search]") || setTyped(place.search ?? "")),
    [place.search],
  );
  useEffect(() => {
    const timer = setTimeout(() => typed !== (place.search ?? "") && change({ search: typed }), SEARCH_AFTER_MS);
    return () => clearTimeout(timer);
  }, [typed, place]);
  const tab = ([
    show,
    view,
  ]) => html`<a href=${href({ ...place, show, page: null })} aria-current=${(place.show ?? "") === show}>
    ${view.label} <span>${view.states.reduce((sum, state) => sum + (counts[state] ?? 0), 0).toLocaleString("en")}</span></a>`;
  return html`<div class="filters">
    <nav class="tabs" aria-label="Which documents">${Object.entries(VIEWS).map(tab)}</nav>
    <div class="row" role="search">
      ${
        tasks.length > 1 &&
        html`<select aria-label="Kind of document" value=${place.task ?? ""} onChange=${event => change({ task: event.target.value, field: null, sort: null })}>
        <option value="">Every kind</option>${tasks.map(name => html`<option value=${name}>${label(name)}</option>`)}
      </select>`
      }
      <input type="search" aria-label="Search" placeholder="Search" value=${typed} onInput=${event => setTyped(event.target.value)} />
      <select aria-label="Where to search" value=${place.field ?? ""} onChange=${event => change({ field: event.target.value })}>
        <option value="">Anywhere</option>${columns.map(own => html`<option value=${own.pointer}>In ${own.label}</option>`)}
      </select>
    </div>
  </div>`;
}

function Documents({ place, status }) {
  const offset = PAGE * (Number(place.page) || 0),
    query = { ...listingOf(place), offset, limit: PAGE };
  const { value: forms } = useLoaded(
    () => get("review/forms", { project: place.project }),
    [JSON.stringify(status.tasks)],
  );
  // A search through many documents may take longer than the next change, which must not discard its answer.
  const [change, setChange] = useState(status.change),
    asked = JSON.stringify(query);
  const {
    value: listed,
    error,
    isLoading,
  } = useLoaded(async () => ({ offset, ...(await get("review/documents", query)) }), [asked, change]);
  useEffect(() => void (isLoading || setChange(status.change)), [isLoading, status.change]);
  const columns = useMemo(() => {
    const parts = Object.entries(forms ?? {})
      .filter(([name]) => !place.task || name === place.task)
      .flatMap(([, form]) => partsOf(form));
    return [...new Map(parts.map(part => [part.pointer, part])).values()];
  }, [forms, place.task]);
  const table = useMemo(
    () => listed && html`<${Table} place=${place} columns=${columns} items=${listed.items} offset=${listed.offset} />`,
    [listed, columns, place],
  );
  const turn = pages => go({ ...place, page: offset / PAGE + pages || null }, true);
  return html`<${Filters} place=${place} counts=${status.counts} tasks=${Object.keys(forms ?? {})} columns=${columns} />
    ${error && error.code !== "unreachable" && html`<${Notice} tone="bad">${error.message}<//>`}
    <div class="results" key=${listed?.offset} tabindex="0" role="region" aria-label="Results" aria-busy=${isLoading}>
      ${forms && table}
      ${listed?.items.length === 0 && html`<p class="nothing">${place.search ? "No document has that." : place.show === "waiting" ? "Nothing is left to check." : "There are no documents here."}</p>`}
    </div>
    ${
      listed &&
      html`<div class="pager">
      <span class="muted legend"><i></i>In doubt</span>
      <span class="muted push" role="status">${listed.items.length ? `${(listed.offset + 1).toLocaleString("en")}–${(listed.offset + listed.items.length).toLocaleString("en")} of ${listed.total.toLocaleString("en")}` : ""}</span>
      <${IconButton} icon="left" label="Previous page" data-repeats disabled=${offset === 0} onClick=${() => turn(-1)} />
      <${IconButton} icon="right" label="Next page" data-repeats disabled=${offset + PAGE >= listed.total} onClick=${() => turn(1)} />
    </div>`
    }`;
}

export function Results({ place, status, workspace, refresh, children }) {
  const { project } = place,
    { counts, progress } = status,
    waiting = counts.failed ?? 0,
    isEmpty = total(counts) === 0;
  const [isPasting, setPasting] = useState(false);
  useTitle(project);
  const isOver = useDrop(transfer =>
    progress
      ? addDropped(project, transfer, workspace).then(refresh)
      : say("Files cannot be added to this run here.", { isBad: true }),
  );
  const add = files => {
    addFiles(project, files, workspace);
    refresh();
  };
  const check = async () => {
    const [first] = (await get("review/documents", { project, state: "failed", limit: 1 })).items;
    if (first) go({ project, show: "waiting", document: first.id });
  };
  const save = (format, ending) => {
    say("Making the spreadsheet…");
    download("review/export", { project, format }, `${project.replace(/\.jsonl$/, "")}.${ending}`).then(
      () => say("The spreadsheet is in your downloads."),
      complain,
    );
  };
  const adders = isPrimary => html`<${FileButton} multiple onFiles=${add} isPrimary=${isPrimary}>Choose files<//>
    <${FileButton} webkitdirectory=${true} onFiles=${add}>Choose a folder<//>
    <button onClick=${() => setPasting(true)}>Paste text</button>`;

  return html`<main class=${classes({ page: true, full: true, dropping: isOver && progress })}>
    <div class="heading">
      <h1>${project}</h1>
      ${children}
      <div class="row">
        ${progress && html`<a class="button" href=${href({ project, fields: 1 })}><${Icon} name="fields" />Fields</a>`}
        ${progress && !isEmpty && html`<${Menu} icon="upload" label="Add">${adders(false)}<//>`}
        ${
          !isEmpty &&
          html`<${Menu} icon="download" label="Download">
          ${DOWNLOADS.map(([format, ending, text]) => html`<button onClick=${() => save(format, ending)}>${text}</button>`)}
          ${waiting > 0 && html`<p class="muted small">${counted(waiting, "document is", "documents are")} still to check. Values in doubt are shaded in Excel, and left out of a CSV.</p>`}
        <//>`
        }
        ${waiting > 0 && html`<button class="primary" onClick=${() => check().catch(complain)}>Check ${counted(waiting, "document")}</button>`}
      </div>
    </div>
    ${status.export_remark && html`<${Notice} tone="doubt">${exportRemark(status.export_remark)}<//>`}
    ${progress && html`<${Progress} project=${project} progress=${progress} />`}
    ${!isEmpty && html`<${Documents} place=${place} status=${status} />`}
    ${isEmpty && !progress && html`<p class="nothing">There are no documents here yet.</p>`}
    ${
      isEmpty &&
      progress &&
      html`<div class="dropzone">
      <i><${Icon} name="upload" /></i>
      <h2>Drop ${isBusy(progress) && !progress.is_starting ? "more " : ""}files or a folder here</h2>
      <p class="muted">PDFs, scans, photos, mail, Word and Excel files, and archives of them.</p>
      <div class="row">${adders(true)}</div>
    </div>`
    }
    ${isPasting && html`<${PasteDialog} project=${project} workspace=${workspace} onClose=${() => setPasting(false)} />`}
  </main>`;
}
