// The frame around every screen. The address after `#` says which screen: `project`, and `document` or `fields`.

import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { connection, get, setKey } from "./api.js";
import { LastDecision, reviewer } from "./decisions.js";
import { Home } from "./home.js";
import { Results } from "./results.js";
import { Review } from "./review.js";
import { Setup } from "./setup.js";
import { Dialog, Icon, Notice, Toast, go, href, html, useEvent, useLoaded } from "./ui.js";
import { isBusy } from "./uploads.js";

const NAME = "rightshape name";
/** The pause between two looks at a project, while it reads and while it does not. */
const POLL_MS = { busy: 500, idle: 1500 };

const placeNow = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** The status of a project, kept current. */
function useStatus(project) {
  const [turn, setTurn] = useState(0),
    refresh = () => setTurn(own => own + 1);
  const { value, error, isLoading } = useLoaded(() => get("app/status", { project }), [project, turn]);
  useEffect(() => {
    if (isLoading) return undefined;
    const timer = setTimeout(refresh, isBusy(value?.progress) ? POLL_MS.busy : POLL_MS.idle);
    return () => clearTimeout(timer);
  }, [isLoading, turn]);
  return { status: value, error, refresh };
}

function Project({ place, workspace }) {
  const { status, error, refresh } = useStatus(place.project);
  if (error && error.code !== "unreachable")
    return html`<main class="page"><${Notice} tone="bad">${error.message}<//></main>`;
  if (!status) return null;
  if (place.document) return html`<${Review} place=${place} status=${status} refresh=${refresh} />`;
  if (place.fields && status.progress) return html`<${Setup} workspace=${workspace} status=${status} />`;
  return html`<${Results} place=${place} status=${status} workspace=${workspace} refresh=${refresh}>
    <${LastDecision} status=${status} onUndone=${last => go(last.place)} />
  <//>`;
}

/** Where there is only one run, the page opens on its first document that waits. */
function OnlyRun({ project }) {
  useLoaded(async () => {
    const listing = { project, show: "waiting" };
    const [first] = (await get("review/documents", { project, state: "failed", limit: 1 })).items;
    go(first ? { ...listing, document: first.id } : { project }, true);
  }, [project]);
  return null;
}

function KeyDialog({ onDone }) {
  const [key, setTyped] = useState(""),
    [isWrong, setWrong] = useState(false);
  const attempt = (typed, isFinal) => {
    setKey(typed);
    get("app/home").then(onDone, () => isFinal && setWrong(true));
  };
  const onInput = event => {
    setTyped(event.target.value);
    setWrong(false);
    // A password manager fills the key in, and presses no Enter.
    if (event.inputType !== "insertText" && !event.inputType?.startsWith("delete")) attempt(event.target.value, false);
  };
  return html`<${Dialog} title="This page is locked" action="Open" onSubmit=${() => attempt(key, true)}>
    <p class="muted">Ask whoever runs rightshape here for its access key.</p>
    <label class="stack">Access key <input type="password" autocomplete="current-password" value=${key} onInput=${onInput} /></label>
    ${isWrong && html`<p class="problem bad" role="alert">That key is wrong.</p>`}
  <//>`;
}

function Name() {
  const name = reviewer.use(),
    [typed, setTyped] = useState(null);
  const save = () => {
    localStorage.setItem(NAME, typed.trim());
    reviewer.set(typed.trim());
    setTyped(null);
  };
  return html`<button class="quiet person" aria-label="Your name: ${name}" onClick=${() => setTyped(name)}><${Icon} name="person" /><span>${name}</span></button>
    ${
      typed !== null &&
      html`<${Dialog} title="Who is checking?" action="Save" isDisabled=${!typed.trim()} onSubmit=${save} onClose=${() => setTyped(null)}>
      <p class="muted">Each decision is saved with this name.</p>
      <label class="stack">Your name <input value=${typed} onInput=${event => setTyped(event.target.value)} /></label>
    <//>`
    }`;
}

function App() {
  const [place, setPlace] = useState(placeNow),
    [link, setLink] = useState("up"),
    [unlocked, setUnlocked] = useState(0);
  useEvent(window, "hashchange", () => setPlace(placeNow()));
  useEvent(connection, "state", event => setLink(event.detail));
  const loadHome = async () => {
    const home = await get("app/home");
    reviewer.set(localStorage.getItem(NAME) || home.by);
    return home;
  };
  const { value: home } = useLoaded(loadHome, [unlocked, place.project, place.new]);

  const screen = () => {
    if (place.project) return html`<${Project} key=${place.project} place=${place} workspace=${home.workspace} />`;
    if (!home.workspace) return html`<${OnlyRun} project=${home.projects[0].name} />`;
    return place.new ? html`<${Setup} workspace=${home.workspace} />` : html`<${Home} projects=${home.projects} />`;
  };
  return html`<header class="top">
      <a class="brand" href=${href(home?.workspace ? {} : { project: place.project })} aria-label="rightshape: start"><i><${Icon} name="check" /></i><span>rightshape</span></a>
      ${place.project && html`<nav aria-label="Project"><a href=${href({ project: place.project })}>${place.project}</a></nav>`}
      ${home && html`<${Name} />`}
    </header>
    ${link === "down" && html`<p class="banner" role="alert">rightshape is not answering. What you have typed is kept, and this page carries on once it is back.</p>`}
    ${link === "locked" && html`<${KeyDialog} onDone=${() => setUnlocked(own => own + 1)} />`}
    ${home && screen()}
    <${Toast} />`;
}

// The second click of a double click is no second command: it would act on what the first has brought up, unseen.
const swallowRepeats = event => {
  if (event.detail < 2 || !event.target.closest("button:not([data-repeats])")) return;
  event.stopPropagation();
  event.preventDefault();
};
document.addEventListener("click", swallowRepeats, { capture: true });
// So is an Enter that is held down on a button.
const swallowHeldEnter = event =>
  event.repeat && event.key === "Enter" && event.target.closest("button") && event.preventDefault();
document.addEventListener("keydown", swallowHeldEnter, { capture: true });
// A browser would leave the page for a file that is dropped where nothing takes it.
for (const name of ["dragover", "drop"]) {
  document.addEventListener(
    name,
    (/** @type {DragEvent} */ event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
  );
}
render(html`<${App} />`, document.getElementById("app"));
