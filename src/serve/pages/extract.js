// The server's page: extracts one document, and saves the corrected answer as an example.

import { $, call, post, reason, say } from "./common.js";
import { Editor } from "./editor.js";
import { Viewer } from "./viewer.js";

let tasks = [], file = null, running = null, shown = null, task = "";

const mayLeave = () => !shown?.editor.isDirty || confirm("Your corrections are not saved. Discard them?");

async function loadTasks() {
  try {
    tasks = (await call("v1/tasks")).data;
    $("task").replaceChildren(...tasks.map(({ name }) => new Option(name, name, false, name === task)));
    task = $("task").value;
    say("status", "");
  } catch (error) {
    say("status", error.message, "bad");
  }
}

async function extract() {
  if (!file && !$("paste").value.trim()) return say("status", "Give a file or some text first.", "bad");
  running?.abort();
  const { signal } = running = new AbortController();
  const form = new FormData(), context = $("context").value.trim();
  form.set("task", task);
  form.set("include_text", "true");
  form.set("context", context);
  // The server names a text after its hash.
  if (file) form.set("file", file);
  else form.set("text", new Blob([$("paste").value]));
  if (shown) shown.editor.isClosed = true;
  shown = null;
  $("result").hidden = true;
  say("status", "Extracting…");
  try {
    show(await call("v1/extract", { method: "POST", body: form, signal }), context ? JSON.parse(context) : undefined);
  } catch (error) {
    if (!signal.aborted) say("status", error.message, "bad");
  }
}

function show(record, context) {
  const isAccepted = record.status === "accepted";
  const seconds = record.attempts.reduce((sum, attempt) => sum + attempt.seconds, 0).toFixed(1);
  const how = record.model ? ` (${record.path.replace("_", " ")}, ${record.model}, ${seconds} s)` : "";
  // With a text, each violation stands at its field.
  const remarks = record.text ? [] : record.violations.map(({ rule, message }) => `${reason(rule)}: ${message}`);
  say("status", [(isAccepted ? "Accepted" : "Failed") + how, ...remarks, ...record.notes ?? []].join(". ") + ".", isAccepted ? "good" : "bad");
  if (!record.text) return;

  const example = { task: record.task.name, id: record.id, text: record.text, context };
  const viewer = new Viewer($("text"), { text: record.text }, { onMark: mark => mark.field.input.focus() });
  const editor = new Editor({
    form: tasks.find(({ name }) => name === record.task.name).form,
    record,
    viewer,
    check: (expected, spans) => post("v1/check", { ...example, expected, spans }),
    onChange: () => say("saved", editor.isDirty ? "Unsaved changes." : ""),
    onError: error => say("saved", `Unsaved changes, which could not be checked: ${error.message}`, "bad"),
  });
  shown = { example, viewer, editor };
  $("name").textContent = record.id;
  $("fields").replaceChildren(editor.node);
  say("saved", "");
  $("result").hidden = false;
}

function useSelection() {
  const selection = shown.viewer.selection();
  if (!selection) say("saved", "Select some of the document's text first.", "bad");
  else if (!shown.editor.fill(...selection)) say("saved", "Click the field to fill first, then select its text.", "bad");
}

async function save() {
  const { example, editor } = shown;
  try {
    await editor.check();
    if (editor.faults.length) {
      editor.focus(editor.doubts[0]);
      return say("saved", "Not saved. Mend what is marked.", "bad");
    }
    const { answer } = editor.read();
    const saved = await post("v1/examples", { ...example, expected: answer });
    editor.markSaved(answer);
    const replaced = saved.replaced ? " It replaces the earlier example with this text." : "";
    const overruled = saved.warnings.length ? " The marked rules were overruled." : "";
    if (!editor.isDirty) say("saved", `Saved to ${saved.file}, which now holds ${saved.examples}.${replaced}${overruled}`, "good");
  } catch (error) {
    say("saved", `Not saved. ${error.message}`, "bad");
  }
}

function takeFile(chosen) {
  if (!mayLeave()) return void ($("file").value = "");
  [file, $("paste").value] = [chosen, ""];
  extract();
}

document.ondragover = event => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.ondrop = event => {
  document.body.classList.remove("dragging");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  if (event.dataTransfer.files.length > 1) return say("status", "Drop one file at a time.", "bad");
  $("file").files = event.dataTransfer.files;
  takeFile($("file").files[0]);
};
addEventListener("beforeunload", event => shown?.editor.isDirty && event.preventDefault());
$("file").onchange = () => $("file").files.length && takeFile($("file").files[0]);
$("paste").oninput = () => { file = null; $("file").value = ""; };
$("task").onchange = () => {
  if (file && !mayLeave()) return void ($("task").value = task);
  task = $("task").value;
  if (file) extract();
};
$("key").onchange = loadTasks;
$("extract").onclick = () => mayLeave() && extract();
$("use").onclick = useSelection;
$("save").onclick = save;
loadTasks();
