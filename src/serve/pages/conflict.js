// Two people's versions of one document, side by side. The other's stands wherever one's own is not picked.

import { useState } from "preact/hooks";
import { at, differences, isObject, partAt, print } from "./answers.js";
import { answerOf } from "./draft.js";
import { Dialog, html } from "./ui.js";
import { counted } from "./words.js";

const lineOf = row => (isObject(row) ? Object.values(row).map(print).join(" · ") : print(row));

/** Of a table, the rows that the other version lacks. */
function Version({ value, other }) {
  if (!Array.isArray(value)) return html`<bdi>${print(value) || html`<em class="muted">Empty</em>`}</bdi>`;
  const shared = new Set(Array.isArray(other) ? other.map(lineOf) : []),
    own = value.map(lineOf).filter(line => !shared.has(line));
  return html`<div>${counted(value.length, "row")}${own.length > 0 && html`, with:<ul class="scrolls small">${own.map(line => html`<li>${line}</li>`)}</ul>`}</div>`;
}

/** `onResolve` gets the pointers at which one's own values are to stay. */
export function Conflict({ current: { record, form }, mine, onResolve }) {
  const theirs = answerOf(record),
    pointers = differences(theirs, mine.answer),
    [picked, setPicked] = useState(new Set());
  const who = record.review?.by ?? Object.values(record.settled)[0].by,
    verb = record.review?.decision === "rejected" ? "rejected" : "saved";
  const option = (pointer, name, isMine) => {
    const [value, other] = isMine ? [mine.answer, theirs] : [theirs, mine.answer];
    const pick = () => setPicked(new Set([...picked].filter(own => own !== pointer).concat(isMine ? [pointer] : [])));
    return html`<td><label class="tick"><input type="radio" name=${pointer} aria-description="${isMine ? "Yours" : who}, for ${name}" checked=${picked.has(pointer) === isMine} onChange=${pick} />
      <${Version} value=${at(value, pointer)} other=${at(other, pointer)} /></label></td>`;
  };
  const row = pointer => {
    const name = partAt(form, pointer).label || "Value";
    return html`<tr><th scope="row">${name}</th>${option(pointer, name, false)}${option(pointer, name, true)}</tr>`;
  };
  return html`<${Dialog} title="${who} ${verb} this document while you had it open" action="Go on with these" isWide isUnasked onSubmit=${() => onResolve([...picked])}>
    <p class="muted">Nothing of yours has been saved. Pick the values to go on with; nothing changes until you accept.</p>
    <div class="versions"><table>
      <thead><tr><th scope="col">Field</th><th scope="col">Saved by <bdi>${who}</bdi></th><th scope="col">Yours</th></tr></thead>
      <tbody>${pointers.map(row)}</tbody>
    </table></div>
    ${pointers.length > 1 && html`<div><button type="button" onClick=${() => setPicked(new Set(pointers))}>Pick all of mine</button></div>`}
  <//>`;
}
