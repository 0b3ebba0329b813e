// Saying what to read: a ready task or one's own fields, tried on a sample while they are edited.

import { useMemo, useState } from "preact/hooks";
import { at, child, isBlank, print } from "./answers.js";
import { get, getBytes, post } from "./api.js";
import { KINDS, faultOf, fieldOfProposal, fieldsOf, hasFault, keyOf, newField, schemaOf } from "./design.js";
import { recall, useHistory } from "./draft.js";
import {
  FileButton,
  Icon,
  IconButton,
  Notice,
  classes,
  complain,
  go,
  href,
  html,
  say,
  useDrop,
  useKeys,
  useLoaded,
  useTitle,
} from "./ui.js";
import { addFiles } from "./uploads.js";
import { Viewer } from "./viewer.js";
import { counted, explain, label, sentence } from "./words.js";

const PREVIEW_AFTER_MS = 250;
const READY = {
  invoice: ["Invoices", "Vendor, total and items"],
  payable: ["Supplier bills", "With taxes and bank account"],
  receipt: ["Receipts", "Shop, date and total"],
  statement: ["Bank statements", "Balances and transactions"],
};
const LOCALES = {
  "": "As each document shows",
  "en-GB": "31/12/2031 and 1,250.50",
  "en-US": "12/31/2031 and 1,250.50",
  de: "31.12.2031 and 1.250,50",
  fr: "31/12/2031 and 1 250,50",
};

const focusSoon = id => requestAnimationFrame(() => document.getElementById(`name-${id}`)?.focus());

/** One field or column. `found` is what the sample gives for it. */
function FieldRow({ field, siblings, isColumn, isFixed, found, onChange, onRemove, onFocus, children }) {
  const fault = faultOf(field, siblings),
    name = field.name || (isColumn ? "new column" : "new field");
  const kinds = Object.entries(KINDS).filter(([kind]) => !isColumn || kind !== "table");
  const typing = key => event => onChange({ [key]: event.target.value }, `${field.id} ${key}`);
  const setKind = ({ target: { value: kind } }) =>
    onChange({
      kind,
      columns: kind === "table" && !field.columns.length ? [newField({ isNeeded: false })] : field.columns,
    });
  return html`<li class="design-field">
    <div class="line" onFocusIn=${onFocus}>
      <input id="name-${field.id}" aria-label=${isColumn ? "Column name" : "Field name"} placeholder=${isColumn ? "Column" : "Such as: Policy number"} value=${field.name} readOnly=${!!field.source} onInput=${typing("name")} />
      <select aria-label="Kind of ${name}" value=${field.kind} disabled=${isFixed || field.kind === "other"} onChange=${setKind}>
        ${kinds.map(([kind, text]) => html`<option value=${kind}>${text}</option>`)}
        ${field.kind === "other" && html`<option value="other">Other</option>`}
      </select>
      <label class="tick" title="A document that lacks it is put to you"><input type="checkbox" aria-label="${name} is needed" checked=${field.isNeeded} onChange=${event => onChange({ isNeeded: event.target.checked })} />Needed</label>
      <${IconButton} icon="close" label="Remove ${name}" disabled=${isFixed} onClick=${onRemove} />
      ${field.kind === "choice" && html`<input class="whole" aria-label="Choices of ${name}" placeholder="The choices, such as: paid, open" value=${field.choices} onInput=${typing("choices")} />`}
      ${!isColumn && html`<input class="hint" aria-label="Hint for ${name}" placeholder="Add a hint, if the name leaves room for doubt" value=${field.hint} onInput=${typing("hint")} />`}
      ${found && keyOf(field) && html`<output aria-live="off" aria-label="${name} in the sample" class=${classes({ found: true, [found.tone]: true })} title=${found.why}>${found.text}</output>`}
    </div>
    ${fault && html`<p class="problem bad">${fault}</p>`}
    ${children}
  </li>`;
}

function Fields({ fields, fixed, pointer = "", preview, onChange, onFocus }) {
  const isColumn = pointer !== "";
  const add = () => {
    const field = newField({ isNeeded: !isColumn });
    onChange([...fields, field]);
    focusSoon(field.id);
  };
  const found = own => {
    if (!preview) return null;
    const value = at(preview.answer, own),
      doubt = preview.violations.find(violation => violation.field === own);
    if (isBlank(value)) return { tone: "none", text: preview.withModel ? "Not found" : "Not found yet", why: "" };
    const text = Array.isArray(value) ? counted(value.length, "row") : print(value);
    return { tone: doubt ? "doubt" : "good", text, why: doubt ? explain(doubt) : text };
  };
  const row = field => {
    const change = (own, group) =>
      onChange(
        fields.map(other => (other === field ? { ...field, ...own } : other)),
        group,
      );
    const own = child(pointer, keyOf(field)),
      ready = fixed?.properties?.[field.source?.key];
    return html`<${FieldRow} key=${field.id} field=${field} siblings=${fields} isColumn=${isColumn} isFixed=${!!ready} found=${found(own)}
      onChange=${change} onRemove=${() => onChange(fields.filter(other => other !== field))} onFocus=${() => onFocus(own)}>
      ${field.kind === "table" && html`<${Fields} fields=${field.columns} fixed=${ready?.items} pointer="${own}/0" preview=${preview} onFocus=${onFocus} onChange=${(columns, group) => change({ columns }, group)} />`}
    <//>`;
  };
  return html`<div class=${classes({ "design-columns": isColumn })}>
    <ul>${fields.map(row)}</ul>
    <button type="button" class=${classes({ quiet: isColumn })} onClick=${add}><${Icon} name="plus" />${isColumn ? "Add a column" : "Add a field"}</button>
  </div>`;
}

function Proposals({ proposals, fields, onAdd }) {
  const taken = new Set(fields.map(keyOf));
  const open = proposals.filter(own => !taken.has(keyOf(fieldOfProposal(own))));
  if (!open.length) return null;
  return html`<section class="proposals" aria-label="Found in the sample">
    <div class="heading"><h3>Found in the sample</h3><button type="button" class="quiet" onClick=${() => onAdd(open)}>Add all</button></div>
    <div class="chips">${open.map(
      own => html`<button type="button" class="chip" aria-label="Add ${own.name}" onClick=${() => onAdd([own])}>
      <${Icon} name=${own.kind === "table" ? "table" : "plus"} /><b>${own.name}</b><span>${own.example}</span>
    </button>`,
    )}</div>
  </section>`;
}

function Starts({ tasks, base, onPick }) {
  const namesIn = schema =>
    fieldsOf(schema)
      .slice(0, 4)
      .map(own => own.name)
      .join(", ");
  const starts = [
    ["", "Your own fields", "For any kind of document"],
    ...tasks.map(({ name, schema }) => [name, ...(READY[name] ?? [label(name), namesIn(schema)])]),
  ];
  return html`<fieldset class="starts"><legend>Start from</legend>
    <div>${starts.map(([name, title, text]) => html`<label class="card"><input type="radio" name="start" checked=${(base ?? "") === name} onChange=${() => onPick(name || null)} /><b>${title}</b><span class="muted">${text}</span></label>`)}</div>
  </fieldset>`;
}

/** Reads `file` as the sample, and with it what `design` would give. */
function useSample(file, design, project, withModel) {
  const send = () => post("app/sample", { name: file.name }, file);
  const sample = useLoaded(async () => file && send(), [file]);
  const shown = sample.error || sample.isLoading ? null : sample.value;
  const tryOut = async () => {
    if (!shown || !design) return null;
    const ask = () => post("app/preview", {}, { sample: shown.sample, design, project, with_model: withModel });
    // The server keeps only the latest samples, and none over a restart.
    return {
      withModel,
      ...(await ask().catch(error => (error.code === "no_sample" ? send().then(ask) : Promise.reject(error)))),
    };
  };
  return { sample, shown, preview: useLoaded(tryOut, [shown, JSON.stringify(design), withModel], PREVIEW_AFTER_MS) };
}

function Form({ workspace, status, task, firstFile }) {
  const project = status?.name,
    key = `rightshape design ${status?.key ?? "new"}`;
  const start = () => {
    const kept = recall(key),
      was = JSON.stringify(task?.schema);
    if (kept && kept.was === was) return kept;
    return { name: "", base: null, fields: task ? fieldsOf(task.schema) : [], locale: task?.locale ?? "", was };
  };
  const history = useHistory(key, start, own => own),
    { name, base, fields, locale } = history.present;
  const change = (own, group) => history.edit(present => ({ ...present, ...own }), group);
  const [file, setFile] = useState(firstFile),
    [current, setCurrent] = useState(null),
    [tried, setTried] = useState(null),
    [isSaving, setSaving] = useState(false);
  useTitle(project ? `Fields of ${project}` : "New project");
  useKeys({ "Mod+KeyZ": history.undo, "Mod+Shift+KeyZ": history.redo, "Mod+KeyY": history.redo });
  const isOver = useDrop(transfer => setFile(transfer.files[0]));

  const ready = workspace.tasks.find(own => own.name === (task?.name ?? base));
  const isWhole = (fields.some(keyOf) || !!ready) && !hasFault(fields);
  const design = useMemo(
    () => (isWhole ? { base, schema: schemaOf(fields, (task ?? ready)?.schema), locale: locale || null } : null),
    [fields, base, locale],
  );
  const { sample, shown, preview } = useSample(file, design, project, !!design && tried === design);
  const marks = useMemo(
    () =>
      Object.entries(preview.value?.fields ?? {})
        .filter(([, own]) => own.span)
        .map(([pointer, { span }]) => ({ pointer, span })),
    [preview.value],
  );

  const pickStart = picked => {
    const own = fields.filter(field => !field.source),
      schema = workspace.tasks.find(other => other.name === picked)?.schema;
    change({ base: picked, fields: [...(schema ? fieldsOf(schema) : []), ...own] });
  };
  const suggestedName = base ? (READY[base]?.[0] ?? label(base)) : "My documents";
  const save = async () => {
    setSaving(true);
    try {
      const saved = project
        ? await post("app/task", { project }, { was: task.schema, design })
        : await post("app/projects", {}, { name: name.trim() || suggestedName, design });
      history.settle(null);
      if (project) say("Saved. The documents are read again, and your decisions are kept.");
      else if (file) addFiles(saved.name, [file], workspace);
      go({ project: saved.name });
    } catch (error) {
      complain(
        error.code === "invalid_schema" ? new Error(`These fields cannot be used. ${sentence(error.detail)}`) : error,
      );
      setSaving(false);
    }
  };

  return html`<main class=${classes({ split: true, setup: true, dropping: isOver })}>
    <section class="pane" aria-label="Fields">
      <div class="body">
        <h1>${project ? "Fields" : "New project"}</h1>
        ${
          !project &&
          html`<label class="stack">Project name <input value=${name} placeholder=${suggestedName} onInput=${event => change({ name: event.target.value }, "name")} /></label>
          <${Starts} tasks=${workspace.tasks} base=${base} onPick=${pickStart} />
          <h2>What should be read from each?</h2>`
        }
        ${shown && html`<${Proposals} proposals=${shown.proposals} fields=${fields} onAdd=${some => change({ fields: [...fields.filter(own => own.name), ...some.map(fieldOfProposal)] })} />`}
        <${Fields} fields=${fields} fixed=${ready?.schema} preview=${shown && preview.value} onFocus=${setCurrent} onChange=${(own, group) => change({ fields: own }, group)} />
        ${preview.error && html`<${Notice} tone="bad">The sample could not be tried. ${sentence(preview.error.detail || preview.error.message)}<//>`}
        <label class="stack">How dates and numbers are written
          <select value=${locale} onChange=${event => change({ locale: event.target.value })}>
            ${Object.entries({ [locale]: locale, ...LOCALES }).map(([tag, text]) => html`<option value=${tag}>${text}</option>`)}
          </select>
        </label>
        ${task?.folder && html`<p class="muted small">This project is the folder <code>${task.folder}</code>.</p>`}
      </div>
      <footer>
        <${IconButton} icon="undo" label="Undo the last edit" disabled=${!history.canUndo} onClick=${history.undo} />
        <${IconButton} icon="redo" label="Redo the edit" disabled=${!history.canRedo} onClick=${history.redo} />
        <a class="button push" href=${href({ project })}>Back</a>
        <button class="primary" disabled=${!design || isSaving} onClick=${save}>${project ? "Save, and read again" : "Create the project"}</button>
      </footer>
    </section>
    ${
      shown
        ? html`<${Viewer} key=${shown.sample} source=${shown.document} marks=${marks} current=${current} loadPage=${(page, signal) => getBytes("app/sample/page", { sample: shown.sample, page }, signal)}>
          <${FileButton} onFiles=${([own]) => setFile(own)}>Other sample<//>
          ${
            workspace.model !== "none" &&
            html`<button disabled=${!design || tried === design} onClick=${() => setTried(design)} title="Values show at once where the layout gives them. The model finds the others, and takes longer.">
            ${tried === design && design && preview.isLoading ? "The model is reading…" : "Try with the model"}</button>`
          }
        <//>`
        : html`<section class="viewer empty" aria-label="Sample"><div class="dropzone">
          <i><${Icon} name="file" /></i>
          <h2>${file && sample.isLoading ? "Reading the sample…" : "Drop one sample here"}</h2>
          <p class="muted">Its fields and tables are proposed, and you see their values as you go.</p>
          ${sample.error && html`<p class="problem bad" role="alert">${sample.error.code === "bad_input" ? `That file cannot serve as a sample. ${sentence(sample.error.detail)}` : sample.error.message}</p>`}
          <${FileButton} onFiles=${([own]) => setFile(own)}>Choose a sample<//>
        </div></section>`
    }
  </main>`;
}

/** With a project's `status` it changes that project's fields, and takes its first document as the sample. */
export function Setup({ workspace, status = null }) {
  const project = status?.name;
  const load = async () => {
    if (!project) return {};
    const [task, { items }] = await Promise.all([
      get("app/task", { project }),
      get("review/documents", { project, sort: "arrival", limit: 1 }),
    ]);
    const bytes = items[0] && (await getBytes("review/file", { project, id: items[0].id }).catch(() => null));
    return { task, firstFile: bytes ? new File([bytes], items[0].id.split("/").at(-1)) : null };
  };
  const { value, error } = useLoaded(load, [project]);
  if (!value) return error && html`<main class="page"><${Notice} tone="bad">${error.message}<//></main>`;
  return html`<${Form} workspace=${workspace} status=${status} ...${value} />`;
}
