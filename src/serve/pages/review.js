// Deciding on documents, one after another. A decision names the document and the revision that are on screen.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { differences } from "./answers.js";
import { Refusal, get, post } from "./api.js";
import { useChecks } from "./checks.js";
import { Conflict } from "./conflict.js";
import {
  LOOK_MS,
  LastDecision,
  decided,
  draftKey,
  fetchRecord,
  neighbour,
  placeAfter,
  reviewer,
  takeBack,
} from "./decisions.js";
import { draftOf, isEdited, recall, useHistory, withMine, withMyEdits } from "./draft.js";
import { Workbench, withoutBlankRows } from "./editor.js";
import { Badge } from "./results.js";
import {
  Dialog,
  IS_MAC,
  Icon,
  IconButton,
  Notice,
  complain,
  go,
  href,
  html,
  say,
  useKeys,
  useLoaded,
  useTitle,
} from "./ui.js";
import { exportRemark } from "./words.js";

const [MOD, ALT] = IS_MAC ? ["⌘", "⌥"] : ["Ctrl", "Alt"];
/** @type {[string[], string][]} */
const KEYS = [
  [[MOD, "Enter"], "Accept"],
  [[ALT, "R"], "Reject"],
  [[ALT, "J"], "Next document"],
  [[ALT, "K"], "Previous document"],
  [["Enter"], "Next value to check"],
  [[ALT, "V"], "Take the next reading"],
  [[MOD, "Z"], "Undo an edit"],
  [[MOD, "Shift", "Z"], "Redo it"],
  [[ALT, "B"], "Take back your last decision"],
  [[ALT, "T"], "Show the text or the pages"],
  [[ALT, "H"], "Show these keys"],
];

/** Whether a person, and not only a new reading, is behind a record. */
const isAPersons = ({ record }) => !!(record.review ?? record.settled);

function RejectDialog({ onReject, onClose }) {
  const [reason, setReason] = useState("");
  return html`<${Dialog} title="Reject this document" action="Reject" isDisabled=${!reason.trim()} onSubmit=${() => onReject(reason)} onClose=${onClose}>
    <p class="muted">Its values stay out of the spreadsheet. You can take this back.</p>
    <label class="stack">Reason <input value=${reason} placeholder="Such as: not ours" onInput=${event => setReason(event.target.value)} /></label>
  <//>`;
}

const KeysDialog = ({ onClose }) => html`<${Dialog} title="Keys" onClose=${onClose}>
  <dl class="keys">${KEYS.map(([keys, text]) => html`<dt>${keys.map(key => html`<kbd>${key}</kbd>`)}</dt><dd>${text}</dd>`)}</dl>
<//>`;

/** False for a moment whenever `shown` changes. */
function useHasBeenSeen(shown) {
  const [seen, setSeen] = useState(null);
  useEffect(() => {
    const timer = setTimeout(() => setSeen(shown), LOOK_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  return seen === shown;
}

function Decision({ place, status, opened, refresh }) {
  const project = status.name,
    id = opened.record.id;
  const [current, setCurrent] = useState(opened),
    { record, revision, form } = current;
  const history = useHistory(
    draftKey(status, id),
    () => recall(draftKey(status, id)) ?? draftOf(opened),
    draft => (isEdited(draft) ? draft : null),
  );
  const checks = useChecks(project, id, form, history.present);
  const [dialog, setDialog] = useState(null),
    [remark, setRemark] = useState(null),
    [isBusy, setBusy] = useState(false);
  const running = useRef(false),
    wasRefused = useRef(false),
    bench = useRef(null),
    hasBeenSeen = useHasBeenSeen(revision);
  const isStale = history.present.revision !== revision;
  const isAtOdds = isStale && isAPersons(current) && (isEdited(history.present) || wasRefused.current);
  const hasConflict = isAtOdds && differences(draftOf(current).answer, history.present.answer).length > 0;
  // A remark is about the values that it was made for.
  const tell = (tone, text) => setRemark({ tone, text, draft: history.present });

  const isOpen = useRef(true);
  useLayoutEffect(() => () => void (isOpen.current = false), []);
  const changeAtStart = useRef(status.change).current;
  const reload = async () => {
    if (status.change === changeAtStart && !wasRefused.current) return;
    const latest = await fetchRecord(project, id);
    setCurrent(own => (latest.revision > own.revision && !running.current ? latest : own));
  };
  useLoaded(reload, [status.change, isBusy]);
  useLayoutEffect(() => {
    if (!isStale || hasConflict) return;
    const fresh = draftOf(current),
      unsaved = wasRefused.current ? " Your decision was not saved." : "";
    wasRefused.current = false;
    history.rewrite(draft => withMyEdits(fresh, draft));
    tell(
      "doubt",
      record.review
        ? `${record.review.by} has just decided on this document.${unsaved}`
        : `This document was just read again. What you typed is kept.${unsaved}`,
    );
  }, [isStale, hasConflict, revision]);

  /** One at a time, and only on what has been on screen for a moment. */
  const act =
    work =>
    async (...given) => {
      if (running.current || !hasBeenSeen || isStale) return;
      running.current = true;
      setBusy(true);
      setRemark(null);
      try {
        await work(...given);
      } catch (error) {
        wasRefused.current = error.code === "changed";
        tell(
          "bad",
          error.code === "changed" && /key fields/.test(error.detail)
            ? "Another document with these values was accepted just now. Look again."
            : error.message,
        );
      }
      running.current = false;
      setBusy(false);
    };
  const decide = async (verb, decision, draft) => {
    const here = location.hash;
    const saved = await post("review/decision", { project }, { id, revision, by: reviewer.value, ...decision });
    decided.set([...decided.value, { project, id, revision: saved.revision, draft, verb, place }]);
    refresh();
    // What was typed while it was being saved stays a draft, as does what was typed before a rejection.
    const isTypedOn = history.present !== draft,
      kept = { ...history.present, revision: saved.revision };
    history.settle((isTypedOn || decision.reject) && isEdited(kept) ? kept : null);
    if (isTypedOn) return;
    const next = await placeAfter(place);
    // The person may have gone elsewhere meanwhile.
    if (isOpen.current && location.hash === here) go(next);
    // The next document is on its way, and this one must take no second decision until then.
    await new Promise(resolve => setTimeout(resolve, LOOK_MS));
  };
  const accept = act(async () => {
    const tidy = withoutBlankRows(form, history.present);
    if (tidy !== history.present) history.edit(() => tidy);
    const draft = history.present,
      { result, news } = await checks.now(draft);
    if (draft !== history.present || !isOpen.current) return;
    const [first] = [...result.faults, ...news];
    if (!first) return decide("Accepted", { answer: result.value, spans: checks.spansOf(draft) }, draft);
    bench.current.focus(first.field);
    tell(
      result.faults.length ? "bad" : "doubt",
      result.faults.length
        ? "Not saved. Mend what is marked."
        : "Not saved yet. Look at what is marked, and accept again if it is right.",
    );
  });
  const reject = act(reason => {
    setDialog(null);
    return decide("Rejected", { reject: reason }, history.present);
  });
  const undoOwn = act(async () => {
    setDialog(null);
    const restored = await takeBack(status, { id, revision, draft: history.present });
    const latest = await fetchRecord(project, id);
    history.rewrite(() => restored);
    setCurrent(latest);
    refresh();
  });
  const turn = direction =>
    neighbour(place, direction).then(
      next => (next ? go(next) : say(`This is the ${direction > 0 ? "last" : "first"} document of the list.`)),
      complain,
    );
  useKeys({
    "Mod+Enter": accept,
    "Alt+KeyR": () => setDialog("reject"),
    "Alt+KeyH": () => setDialog("keys"),
    "Alt+KeyJ": () => turn(1),
    "Alt+KeyK": () => turn(-1),
    "Mod+KeyZ": history.undo,
    "Mod+Shift+KeyZ": history.redo,
    "Mod+KeyY": history.redo,
  });

  const close = () => setDialog(null),
    isLocked = isBusy || !hasBeenSeen || isStale,
    { review } = record;
  const notices = html`${status.export_remark && html`<${Notice} tone="doubt">${exportRemark(status.export_remark)}<//>`}
    ${
      review &&
      html`<${Notice} tone=${review.decision === "rejected" ? "" : "good"}>
      <div class="row"><span>${{ accepted: "Confirmed", corrected: "Corrected", rejected: "Rejected" }[review.decision]} by <bdi>${review.by}</bdi>, ${new Date(review.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}${review.decision === "rejected" && `: ${record.violations[0]?.message}`}</span>
      <button class="push" aria-disabled=${isLocked} onClick=${() => (review.by === reviewer.value ? undoOwn() : setDialog("undo"))}>Reopen</button></div>
    <//>`
    }`;
  const footer = html`${remark?.draft === history.present && html`<${Notice} tone=${remark.tone}>${remark.text}<//>`}
    <div class="row">
      <${IconButton} icon="undo" label="Undo the last edit" disabled=${!history.canUndo} onClick=${history.undo} />
      <${IconButton} icon="redo" label="Redo the edit" disabled=${!history.canRedo} onClick=${history.redo} />
      ${isEdited(history.present) && html`<button class="quiet" onClick=${() => history.edit(() => draftOf(current))}>Reset</button>`}
      <button class="push" onClick=${() => setDialog("reject")}>Reject…</button>
      <button class="primary" aria-disabled=${isLocked} aria-keyshortcuts="Control+Enter" title="${MOD}+Enter" onClick=${accept}><${Icon} name="check" />${checks.isOverruling ? "Accept anyway" : "Accept"}</button>
    </div>`;
  const resolve = pointers => {
    const mine = history.present,
      fresh = draftOf(current);
    wasRefused.current = false;
    // Undo leads back to one's own version, on top of the other's decision.
    history.rewrite(draft => ({ ...draft, base: fresh.base, revision }));
    history.edit(() => withMine(fresh, mine, pointers));
  };

  return html`<div class="document-bar">
      <a class="button quiet" href=${href({ ...place, document: null, at: null })}><${Icon} name="left" />Results</a>
      <h1 title=${id}><bdi>${id}</bdi></h1>
      <${Badge} state=${current.state} />
      <${LastDecision} status=${status} onUndone=${last => go({ ...last.place, reopened: Date.now() })} />
      <span class="muted left">${(status.counts.failed ?? 0).toLocaleString("en")} to check</span>
      <${IconButton} icon="up" label="Previous document" onClick=${() => turn(-1)} />
      <${IconButton} icon="down" label="Next document" onClick=${() => turn(1)} />
      <${IconButton} icon="keys" label="Keys" onClick=${() => setDialog("keys")} />
    </div>
    <${Workbench} handle=${bench} project=${project} current=${current} source=${opened.document} history=${history} checks=${checks} notices=${notices} footer=${footer} />
    ${dialog === "reject" && html`<${RejectDialog} onReject=${reject} onClose=${close} />`}
    ${dialog === "keys" && html`<${KeysDialog} onClose=${close} />`}
    ${
      dialog === "undo" &&
      review &&
      html`<${Dialog} title="Take back the decision of ${review.by}?" action="Take it back" onSubmit=${undoOwn} onClose=${close}>
      <p class="muted">Their values stay on screen as a draft, until you decide.</p>
    <//>`
    }
    ${hasConflict && html`<${Conflict} key=${revision} current=${current} mine=${history.present} onResolve=${resolve} />`}`;
}

export function Review({ place, status, refresh }) {
  const { project, document: id } = place;
  const { value, error, isLoading } = useLoaded(() => get("review/document", { project, id }), [id, place.reopened]);
  useTitle(id);
  // The last document must not stay on screen under the next one's address.
  if (isLoading || error) {
    const failure = !isLoading && error instanceof Refusal && error.code !== "unreachable";
    return html`<main class="page" aria-busy=${!failure}>${failure && html`<${Notice} tone="bad">This document cannot be opened. <a href=${href({ project })}>Back to the results</a><//>`}</main>`;
  }
  return html`<${Decision} key="${id} ${place.reopened}" place=${place} status=${status} opened=${value} refresh=${refresh} />`;
}
