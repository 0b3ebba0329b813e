// What outlasts one document: who decides, where a decision leads, and taking it back.

import { useRef } from "preact/hooks";
import { differences } from "./answers.js";
import { get, post } from "./api.js";
import { draftOf, isEdited, keep, recall, withMine } from "./draft.js";
import { listingOf } from "./results.js";
import { Icon, Shared, complain, html, say, useKeys } from "./ui.js";

/** The name that decisions carry. */
export const reviewer = new Shared("");
/** This tab's decisions, the latest last, each with the draft that it was made from. */
export const decided = new Shared([]);
/** Nobody has looked at values in less time. A second key press that soon was meant for what came before. */
export const LOOK_MS = 400;
/** How far a document may have moved in its list since it was opened. */
const NEARBY = 50;

export const draftKey = (status, id) => `rightshape draft ${status.key} ${id}`;
export const fetchRecord = (project, id) => get("review/document", { project, id, record_only: true });

/** The place of the document before or after this one, in the list that it was opened from. */
export async function neighbour(place, direction) {
  const index = Number(place.at) || 0,
    offset = Math.max(0, index - NEARBY);
  const { items } = await get("review/documents", { ...listingOf(place), offset, limit: 2 * NEARBY + 1 });
  const own = items.findIndex(item => item.id === place.document);
  // Once it has left the list, the next one has its place.
  const next = own >= 0 ? own + direction : index - offset + Math.min(direction, 0);
  return items[next] && { ...place, document: items[next].id, at: offset + next };
}

/** Where a decision leads: to the next document, or one that was skipped, or else the results. */
export async function placeAfter(place) {
  const next = await neighbour(place, 1),
    isQueue = place.show === "waiting";
  if (next) return next;
  const [skipped] = isQueue ? (await get("review/documents", { ...listingOf(place), limit: 1 })).items : [];
  return { ...place, document: skipped?.id, at: null, show: isQueue && !skipped ? null : place.show };
}

/** Takes a decision back. What had been typed for it is a draft again. */
export async function takeBack(status, { id, revision, draft }) {
  await post("review/decision", { project: status.name }, { id, revision, undo: true });
  decided.set(decided.value.filter(own => own.id !== id || own.project !== status.name));
  const fresh = draftOf(await fetchRecord(status.name, id));
  const restored = withMine(fresh, draft, differences(fresh.answer, draft.answer));
  keep(draftKey(status, id), isEdited(restored) ? restored : null);
  say(`The decision on ${id} is taken back.`);
  return restored;
}

/** Your last decision, with a button that takes it back. Both the review and the results show it. */
export function LastDecision({ status, onUndone }) {
  const last = decided.use().findLast(own => own.project === status.name),
    isBusy = useRef(false);
  const undo = async () => {
    if (!last || isBusy.current) return;
    isBusy.current = true;
    try {
      // Whatever was typed since the decision outranks what was typed for it.
      await takeBack(status, { ...last, draft: recall(draftKey(status, last.id)) ?? last.draft });
      onUndone(last);
    } catch (error) {
      if (error.code === "changed") decided.set(decided.value.filter(own => own !== last));
      complain(error);
    }
    setTimeout(() => (isBusy.current = false), LOOK_MS);
  };
  useKeys({ "Alt+KeyB": undo });
  return html`<div class="last" role="status">${last && html`<${Icon} name="check" /><span>${last.verb} <bdi>${last.id}</bdi></span><button class="quiet" onClick=${undo}>Take back</button>`}</div>`;
}
