// The review page: a run's queue, one document at a time, by keyboard or mouse.

import { $, call, element, post, reason, request, say } from "./common.js";
import { Editor } from "./editor.js";
import { Viewer } from "./viewer.js";

const REFRESH = 4000;
const STATES = { failed: "to decide", unchecked: "accepted, unchecked", corrected: "corrected", accepted: "accepted", rejected: "rejected" };

/** The queue, in the order in which this page first saw each document, so that a decision moves nothing. */
let items = new Map();
let shown = null;
/** Documents that were left with corrections, by id. */
const drafts = new Map();
/** This page's decisions, for undo. */
const decided = [];
/** Steps run one after another, so that fast typing loses no key. */
let steps = Promise.resolve();

const query = values => new URLSearchParams(values);
const fail = error => say("status", error.message, "bad");
const inTurn = step => () => steps = steps.then(step).catch(fail);

async function refresh() {
  const queue = await call("review/queue");
  const listed = new Map(queue.items.map(item => [item.id, item]));
  const known = [...items.values()].map(item => Object.assign(item, listed.get(item.id), { wasFailed: item.wasFailed || listed.get(item.id)?.state === "failed" }));
  const fresh = queue.items.filter(({ id }) => !items.has(id)).map(item => ({ ...item, wasFailed: item.state === "failed" }));
  const all = [...known.filter(({ id }) => listed.has(id) || id === shown?.id), ...fresh];
  items = new Map([...all.filter(item => item.wasFailed), ...all.filter(item => !item.wasFailed)].map(item => [item.id, item]));
  $("run").textContent = document.title = `Review ${queue.run}`;
  if (!$("by").value && document.activeElement !== $("by")) $("by").value = localStorage.getItem("by") ?? queue.by;
  const counts = Object.entries({ failed: 0, ...queue.counts });
  $("counts").textContent = counts.map(([state, count]) => `${count} ${STATES[state]}`).join(" · ");
  showQueue();
}

function showQueue() {
  const key = JSON.stringify([[...items.values()], shown?.id, [...drafts.keys()]]);
  if (key === $("queue").key) return;
  $("queue").key = key;
  $("queue").replaceChildren(...[...items.values()].map(({ id, state, rule }) => {
    const words = (state === "failed" && rule ? reason(rule) : STATES[state]) + (drafts.has(id) ? ", with unsaved changes" : "");
    const properties = { className: state, tabIndex: -1, ariaCurrent: id === shown?.id, onclick: inTurn(() => open(id)) };
    return element("button", properties, element("span", {}, id), element("small", {}, words));
  }));
}

async function open(id) {
  const { record, revision, state, form, document: source } = await call(`review/document?${query({ id })}`);
  if (shown) {
    shown.editor.isClosed = true;
    if (shown.editor.isDirty) drafts.set(shown.id, shown);
  }
  const viewer = new Viewer($("document"), source ?? { text: "" }, {
    load: async page => (await request(`review/page?${query({ id, page })}`)).blob(),
    onPick: (text, span) => shown.editor.fill(text, span) ? shown.editor.focus() : say("status", "Choose the field to fill first.", "bad"),
    onError: fail,
  });
  if (!source) $("document").append(element("p", {}, "The document is not among the inputs, has changed, or cannot be read."));
  const draft = drafts.get(id);
  drafts.delete(id);
  const editor = draft ? Object.assign(draft.editor, { viewer, isClosed: false }) : new Editor({
    form,
    record,
    viewer,
    check: (answer, spans) => post("review/check", { id, answer, spans }),
    onChange: () => say("status", editor.isDirty ? "Unsaved changes." : ""),
    onError: fail,
  });
  // A draft rests on the record as it was then.
  shown = { id, revision: draft?.revision ?? revision, state, decidedBy: record.review?.by, viewer, editor };

  const decision = record.review ? `${STATES[state]} by ${record.review.by}, ${new Date(record.review.time).toLocaleString()}` : STATES[state];
  $("name").textContent = id;
  $("about").textContent = [decision.replace(/^./, first => first.toUpperCase()), ...record.notes ?? []].join(". ") + ".";
  $("fields").replaceChildren(editor.node);
  $("values").scrollTop = 0;
  $("rejection").hidden = true;
  editor.select(editor.doubts[0] ?? editor.fields.find(field => field.takesText));
  history.replaceState(null, "", `#${encodeURIComponent(id)}`);
  showQueue();
  $("queue").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  $("panel").focus();
}

async function move(by) {
  const ids = [...items.keys()], next = ids[ids.indexOf(shown?.id) + by];
  say("status", next === undefined ? "That is the end of the queue." : "");
  if (next !== undefined) await open(next);
}

/** Saves a decision, and goes on to the next document that is in the state that this one was in. */
async function decide(decision, done) {
  const { id, revision, state, editor } = shown;
  let saved;
  try {
    saved = await post("review/decision", { id, revision, by: $("by").value, ...decision });
  } catch (error) {
    if (error.status === 409) {
      shown.revision = null;
      await refresh().then(() => open(id));
    }
    throw new Error(`Not saved: ${error.message}.`);
  }
  editor.markSaved();
  decided.push({ id, revision: saved.revision });
  await refresh();
  const all = [...items.values()], index = all.findIndex(item => item.id === id);
  const next = [...all.slice(index + 1), ...all.slice(0, index)].find(item => item.state === (state === "unchecked" ? state : "failed"));
  await open(next?.id ?? id);
  say("status", `${done} ${id}.${next ? "" : " Nothing else waits for a decision."}`, "good");
}

async function accept() {
  const { editor } = shown;
  const hasNews = await editor.check();
  if (editor.faults.length || hasNews) {
    if (editor.faults.length) editor.focus(editor.doubts[0]);
    const message = editor.faults.length ? "Not saved. Mend what is marked." : "Not saved yet. Look at what is marked, and accept again to overrule it.";
    return say("status", message, "bad");
  }
  const { answer, spans } = editor.read();
  await decide({ answer, spans }, "Accepted");
}

async function undo() {
  const last = decided.at(-1) ?? shown;
  if (last.decidedBy && last.decidedBy !== $("by").value && !confirm(`Undo the decision of ${last.decidedBy} on ${last.id}?`)) return;
  try {
    await post("review/decision", { id: last.id, revision: last.revision, undo: true });
  } catch (error) {
    // Someone has decided since, so trying again would not help.
    if (error.status === 409) decided.pop();
    throw error;
  }
  decided.pop();
  await refresh();
  await open(last.id);
  say("status", `The decision on ${last.id} is undone.`, "good");
}

/** The list that holds the current field, or else the first one. */
function currentList() {
  const lists = shown.editor.lists.filter(list => list.node.isConnected);
  return lists.find(list => list.node.contains(shown.editor.current?.node ?? null)) ?? lists[0];
}

function removeRow() {
  const list = currentList(), row = list?.rows.find(row => row.node.contains(shown.editor.current?.node ?? null));
  if (row) list.remove(row);
}

function nextDoubt() {
  const { editor } = shown, follows = part => editor.current.node.compareDocumentPosition(part.node) & Node.DOCUMENT_POSITION_FOLLOWING;
  const next = editor.doubts.find(follows);
  if (next) editor.focus(next);
  else $("panel").focus();
}

function takeOther() {
  const { current, doubts } = shown.editor;
  [current, currentList(), ...doubts].filter(part => part?.otherButton).sort((a, b) => b.node.contains(current?.node ?? null) - a.node.contains(current?.node ?? null))[0]?.swap();
}

const COMMANDS = {
  a: accept,
  r: () => {
    $("rejection").hidden = false;
    $("reason").select();
  },
  s: () => move(1),
  b: () => move(-1),
  u: undo,
  e: () => shown.editor.focus(),
  o: takeOther,
  n: () => currentList()?.add(),
  x: removeRow,
  t: () => shown.viewer.show(!shown.viewer.asPages),
  z: () => {
    $("document").classList.toggle("zoomed");
    shown.viewer.reveal();
  },
  q: () => shown.viewer.turn(),
  h: () => $("keys").showModal(),
};

const command = name => inTurn(() => shown && COMMANDS[name]());

document.onkeydown = event => {
  const { key, target } = event, isInField = target.matches("input, select, textarea");
  const run = step => {
    event.preventDefault();
    // A key that is held down must not decide on documents that nobody has seen.
    if (!event.repeat) step();
  };
  if (!shown || $("keys").open || event.isComposing) return;
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) return run(command("a"));
  if (key === "PageDown" || key === "PageUp") return run(() => $("document").scrollBy(0, (key === "PageUp" ? -0.8 : 0.8) * $("document").clientHeight));
  if (key === "Escape") {
    $("rejection").hidden = true;
    return $("panel").focus();
  }
  if (key === "Enter" && target.matches("#fields input, #fields select")) return run(nextDoubt);
  if (key === "Enter" && target === $("panel")) return run(command("e"));
  if (event.ctrlKey || event.metaKey || (isInField && !event.altKey)) return;
  if (Object.hasOwn(COMMANDS, key.toLowerCase())) run(command(key.toLowerCase()));
};
$("rejection").onsubmit = event => {
  event.preventDefault();
  const reject = $("reason").value.trim();
  if (![...$("reasons").options].some(option => option.value === reject)) $("reasons").append(new Option(reject));
  inTurn(() => decide({ reject }, "Rejected"))();
};
for (const [id, name] of Object.entries({ accept: "a", reject: "r", skip: "s", undo: "u", help: "h" })) $(id).onclick = command(name);
$("by").onchange = () => localStorage.setItem("by", $("by").value);
addEventListener("beforeunload", event => (drafts.size || shown?.editor.isDirty) && event.preventDefault());

const update = inTurn(async () => {
  await refresh();
  if (shown) return;
  const wanted = decodeURIComponent(location.hash.slice(1)), [first] = items.keys();
  say("status", first === undefined ? "The run has no records yet." : "");
  if (first !== undefined) await open(wanted || first).catch(() => open(first));
});
$("key").onchange = update;
setInterval(() => (shown || $("key-label").hidden) && update(), REFRESH);
update();
