// Sends files to a project, and shows how far sending and reading have come. Sending goes on across screens.

import { useState } from "preact/hooks";
import { RETRY_MS, post } from "./api.js";
import { Dialog, Notice, Shared, html, say } from "./ui.js";
import { counted, sentence, size, timeLeft } from "./words.js";

const AT_ONCE = 3;
/** What systems and Office leave in folders. */
const CLUTTER = /(^|\/)(\.[^/]*|~\$[^/]*|thumbs\.db|desktop\.ini|__macosx)(\/|$)/i;

/** @typedef {{project: string, name: string, file: Blob, limit: number, why?: string}} Upload */

/** @type {Upload[]} */
const waiting = [];
let senders = 0;
/** For each project: how many files it was given, how many were sent or known, and those that failed. */
const tallies = new Shared({});

const tallyOf = project => tallies.value[project] ?? { given: 0, sent: 0, known: 0, failed: [] };
const count = (project, change) =>
  tallies.set({ ...tallies.value, [project]: { ...tallyOf(project), ...change(tallyOf(project)) } });

addEventListener("beforeunload", event => senders > 0 && event.preventDefault());

/** @param {Upload} upload Resolves to whether the project lacked the file. */
async function send({ project, name, file, limit }) {
  if (file.size > limit) throw new Error(`It is larger than ${size(limit)}.`);
  // Otherwise a file that has gone would look like a server that has.
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => Promise.reject(new Error("It could not be opened.")));
  return (await post("app/file", { project, name }, file)).is_new;
}

async function sendAll() {
  senders++;
  for (let upload = waiting.shift(); upload; upload = waiting.shift()) {
    try {
      const isNew = await send(upload);
      count(upload.project, own => ({ sent: own.sent + 1, known: own.known + Number(!isNew) }));
    } catch (error) {
      if (["unreachable", "invalid_api_key"].includes(error.code)) {
        waiting.unshift(upload);
        await new Promise(resolve => setTimeout(resolve, RETRY_MS));
        continue;
      }
      count(upload.project, own => ({
        sent: own.sent + 1,
        failed: [...own.failed, { ...upload, why: error.message }],
      }));
    }
    const { given, sent, known } = tallyOf(upload.project);
    if (sent < given) continue;
    if (known) say(`${counted(known, "file was", "files were")} in this project already.`);
    count(upload.project, () => ({ given: 0, sent: 0, known: 0 }));
  }
  senders--;
}

/** @param {Upload[]} uploads All of one project. */
function queue(uploads) {
  if (!uploads.length) return say("There are no files in that.", { isBad: true });
  uploads.forEach(upload => waiting.push(upload));
  count(uploads[0].project, own => ({ given: own.given + uploads.length }));
  for (let more = Math.min(AT_ONCE - senders, uploads.length); more > 0; more--) void sendAll();
}

/** @param {(File | [string, File])[]} files Each perhaps with its path in a dropped folder. */
export function addFiles(project, files, workspace) {
  const named = files.map(own =>
    Array.isArray(own) ? own : /** @type {[string, File]} */ ([own.webkitRelativePath || own.name, own]),
  );
  queue(
    named
      .filter(([name]) => !CLUTTER.test(name))
      .map(([name, file]) => ({ project, name, file, limit: workspace.max_upload_bytes })),
  );
}

async function filesIn(entry) {
  if (entry.isFile)
    return [[entry.fullPath.slice(1), await new Promise((resolve, reject) => entry.file(resolve, reject))]];
  const reader = entry.createReader(),
    found = [];
  // A folder gives its entries a hundred at a time.
  for (;;) {
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return found.flat();
    found.push(...(await Promise.all(entries.map(filesIn))));
  }
}

/** @param {DataTransfer} transfer */
export async function addDropped(project, transfer, workspace) {
  // A transfer is emptied as soon as its event is over.
  const items = [...transfer.items]
    .filter(item => item.kind === "file")
    .map(item => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  try {
    addFiles(
      project,
      (await Promise.all(items.map(({ entry, file }) => (entry?.isDirectory ? filesIn(entry) : [file])))).flat(),
      workspace,
    );
  } catch {
    say("That folder could not be opened, so nothing was added.", { isBad: true });
  }
}

export function PasteDialog({ project, workspace, onClose }) {
  const [text, setText] = useState(""),
    [context, setContext] = useState("");
  const add = () => {
    const name = `Pasted ${new Date().toLocaleString("sv").replaceAll(":", ".")}`;
    try {
      const file = context.trim()
        ? new File([JSON.stringify({ text, context: JSON.parse(context) })], `${name}.jsonl`)
        : new File([text], `${name}.txt`);
      addFiles(project, [file], workspace);
      onClose();
    } catch {
      setContext(context.trim());
      document.getElementById("context").focus();
      say("The known entries are not written as in the example.", { isBad: true });
    }
  };
  return html`<${Dialog} title="Paste a document" action="Add" isDisabled=${!text.trim()} onSubmit=${add} onClose=${onClose}>
    <label class="stack">Its text <textarea rows="10" value=${text} onInput=${event => setText(event.target.value)} /></label>
    <details><summary>Known entries, if the task asks for them</summary>
      <textarea id="context" rows="2" aria-label="Known entries" placeholder='{"vendors": ["V1", "V2"]}' value=${context} onInput=${event => setContext(event.target.value)} />
    </details>
  <//>`;
}

export const isBusy = progress =>
  senders > 0 || (!!progress && (progress.is_starting || progress.left > 0 || progress.again > 0));

const Bar = ({ text, note = "", done = undefined, all = undefined }) =>
  html`<div class="progress"><p><b>${text}</b><span class="muted">${note}</span></p><progress key=${!all} aria-label=${text} ...${all ? { max: all, value: done } : {}} /></div>`;

function Reading({ progress: { done, left, seconds_left: seconds, again, model } }) {
  if (model?.step) {
    const text = model.step.startsWith("Downloading")
      ? "Downloading the model. This happens only once"
      : "Preparing the model. This happens only once";
    const note = model.total
      ? `${size(model.done)} of ${size(model.total)}${model.done ? `, ${timeLeft(model.seconds_left)}` : ""}`
      : "";
    return html`<${Bar} text=${text} note=${note} done=${model.done} all=${model.total} />`;
  }
  if (model) return html`<${Bar} text="Starting the model" />`;
  if (!left)
    return (
      again > 0 &&
      html`<${Bar} text="Reading ${counted(again, "document")} again, with what your corrections taught" />`
    );
  const note = `${done.toLocaleString("en")} of ${(done + left).toLocaleString("en")} done${seconds === null ? "" : `, ${timeLeft(seconds)}`}. You can close this tab.`;
  return html`<${Bar} text="Reading" note=${senders ? note.replace(". You can close this tab.", "") : note} done=${done} all=${done + left} />`;
}

export function Progress({ project, progress }) {
  tallies.use();
  const { given, sent, failed } = tallyOf(project),
    dismiss = () => count(project, () => ({ failed: [] }));
  const retry = () => {
    dismiss();
    queue(failed);
  };
  return html`${given > 0 && html`<${Bar} text="Adding files" note="${sent} of ${given}. Keep this tab open until they are all in." done=${sent} all=${given} />`}
    ${
      failed.length > 0 &&
      html`<${Notice} tone="bad">
      <b>${counted(failed.length, "file was", "files were")} not added.</b>
      <ul class="scrolls">${failed.map(own => html`<li>${own.name}: ${own.why}</li>`)}</ul>
      <div class="row"><button onClick=${retry}>Try again</button><button class="quiet" onClick=${dismiss}>Dismiss</button></div>
    <//>`
    }
    ${
      progress.problem
        ? html`<${Notice} tone="bad"><b>Reading has paused, and will go on by itself once this is mended.</b> Your files are safe. For whoever runs rightshape here: ${sentence(progress.problem.replaceAll("; ", ", "))}<//>`
        : html`<${Reading} progress=${progress} />`
    }`;
}
