// The list of projects.

import { Icon, href, html, useTitle } from "./ui.js";
import { counted, sentence } from "./words.js";

const STEPS = [
  ["fields", "Say what you need", "Pick a ready set of fields, or name your own from a sample."],
  ["upload", "Drop your files", "PDFs, scans, photos, mail and Office files, or a whole folder."],
  ["check", "Check what is in doubt", "Only those values are put to you. Then download the spreadsheet."],
];

export const total = counts => Object.values(counts).reduce((sum, count) => sum + count, 0);

function Card({ project: { name, counts, progress, broken } }) {
  if (broken)
    return html`<li class="card"><h2>${name}</h2><p class="problem bad">It cannot be opened. ${sentence(broken)}</p></li>`;
  const all = total(counts),
    waiting = counts.failed ?? 0;
  return html`<li><a class="card" href=${href({ project: name })}>
    <h2>${name}</h2>
    <p class="muted">${counted(all, "document")}${progress?.left > 0 && `, and ${progress.left.toLocaleString("en")} to read`}</p>
    <progress max=${all || 1} value=${all - waiting} aria-label="Finished documents" />
    <p>${waiting > 0 ? html`<span class="badge doubt">${waiting.toLocaleString("en")} to check</span>` : html`<span class="badge ${all ? "good" : "plain"}">${all ? "Nothing to check" : "No files yet"}</span>`}</p>
  </a></li>`;
}

export function Home({ projects }) {
  useTitle("Projects");
  const start = html`<a class="button primary" href=${href({ new: 1 })}><${Icon} name="plus" />New project</a>`;
  if (!projects.length) {
    return html`<main class="page welcome">
      <h1>From a pile of files to a spreadsheet</h1>
      <ol>${STEPS.map(([icon, title, text]) => html`<li class="card"><i><${Icon} name=${icon} /></i><h2>${title}</h2><p class="muted">${text}</p></li>`)}</ol>
      ${start}
    </main>`;
  }
  return html`<main class="page">
    <div class="heading"><h1>Projects</h1>${start}</div>
    <ul class="cards">${projects.map(project => html`<${Card} key=${project.name} project=${project} />`)}</ul>
  </main>`;
}
