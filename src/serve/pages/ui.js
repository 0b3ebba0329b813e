// What every screen is built from. Documents and answers reach the page only as text nodes and input values.

import htm from "htm";
import { h } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { RETRY_MS, queryText } from "./api.js";

export const html = htm.bind(h);
export const IS_MAC = /Mac|iPhone|iPad/.test(navigator.platform);
/** In pixels, as `--row` in the style sheet. */
export const ROW = 34;
/** Rows drawn beyond those in view, so that scrolling shows no gap. */
const SPARE_ROWS = 6;
const TOAST_MS = 7000;

/** @param {import("./api.js").Query} place */
export const href = place => `#${queryText(place)}`;

/** @type {(place: import("./api.js").Query, replaces?: boolean) => void} */
export const go = (place, replaces = false) =>
  replaces ? location.replace(href(place)) : location.assign(href(place));

/** @param {Record<string, unknown>} names The class of each name whose value is true. */
export const classes = names =>
  Object.keys(names)
    .filter(name => names[name])
    .join(" ");

/** A value that lives outside any screen. */
export class Shared {
  #listeners = new Set();

  constructor(value) {
    this.value = value;
  }

  set(value) {
    this.value = value;
    this.#listeners.forEach(listener => listener({}));
  }

  /** A hook. */
  use() {
    const [, redraw] = useState({});
    useLayoutEffect(() => {
      this.#listeners.add(redraw);
      return () => void this.#listeners.delete(redraw);
    }, []);
    return this.value;
  }
}

const toast = new Shared(null);

/** @type {(text: string, options?: {isBad?: boolean}) => void} */
export const say = (text, options = {}) => toast.set({ text, ...options });

/** @param {Error} error */
export const complain = error => say(error.message, { isBad: true });

export function Toast() {
  const shown = toast.use();
  useEffect(() => {
    const timer = setTimeout(() => toast.value && toast.set(null), TOAST_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  return html`<div class="toasts" role="status">${shown && html`<p class=${classes({ toast: true, bad: shown.isBad })}>${shown.text}</p>`}</div>`;
}

/**
 * What `load` gives, anew whenever `inputs` change. One load runs at a time, and the last answer stays meanwhile.
 * @param {() => Promise<any>} load
 * @param {unknown[]} inputs
 * @returns {{value?: any, error?: import("./api.js").Refusal, isLoading: boolean}}
 */
export function useLoaded(load, inputs, delay = 0) {
  const [state, setState] = useState({ value: undefined, error: undefined, inputs: [] });
  const running = useRef(Promise.resolve());
  useEffect(() => {
    let isWanted = true,
      timer;
    const attempt = async () => {
      if (!isWanted) return;
      try {
        const value = await load();
        if (isWanted) setState({ value, error: undefined, inputs });
      } catch (error) {
        if (!isWanted) return;
        setState(earlier => ({ value: earlier.value, error, inputs }));
        if (error.code === "unreachable") timer = setTimeout(queue, RETRY_MS);
      }
    };
    const queue = () => (running.current = running.current.then(attempt));
    timer = setTimeout(queue, delay);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, inputs);
  return {
    value: state.value,
    error: state.error,
    isLoading: inputs.some((input, index) => input !== state.inputs[index]),
  };
}

/** Listens with the latest `handler` for as long as the component lives. */
export function useEvent(target, name, handler) {
  const latest = useRef(handler);
  latest.current = handler;
  useLayoutEffect(() => {
    const listener = event => latest.current(event);
    target.addEventListener(name, listener);
    return () => target.removeEventListener(name, listener);
  }, [target, name]);
}

/**
 * Runs the command of a key such as `Mod+Enter` or `Alt+KeyR`. No key without a modifier is ever a command.
 * @param {Record<string, () => unknown>} commands
 */
export function useKeys(commands) {
  useEvent(window, "keydown", event => {
    const hasMod = event.ctrlKey || event.metaKey;
    // Both at once are AltGr, which types.
    if (hasMod === event.altKey || event.isComposing || document.querySelector("dialog[open]")) return;
    // Ctrl+Z goes by the letter, wherever a layout has it. Alt goes by the key's place, since a Mac changes its letter.
    const key =
      hasMod && /^[a-z]$/i.test(event.key) ? `Key${event.key.toUpperCase()}` : event.code.replace("Numpad", "");
    const name = `${hasMod ? "Mod" : "Alt"}+${event.shiftKey ? "Shift+" : ""}${key}`;
    const typesALetter =
      IS_MAC && event.altKey && /^(\p{Ll}|\p{Lu}|Dead)$/u.test(event.key) && event.target.matches("input, textarea");
    if (!commands[name] || typesALetter) return;
    event.preventDefault();
    if (!event.repeat || key === "KeyZ") commands[name]();
  });
}

/** The rows to draw of `count`: those in view, and row `kept`, so that it does not lose the focus. */
export function useRowsInView(count, kept = -1) {
  const [first, setFirst] = useState(0);
  const start = Math.max(0, Math.min(first, count) - SPARE_ROWS);
  const end = Math.min(count, first + Math.ceil(innerHeight / ROW) + SPARE_ROWS);
  const indices = Array.from({ length: Math.max(0, end - start) }, (_, index) => start + index);
  if (kept >= 0 && kept < start) indices.unshift(kept);
  if (kept >= end && kept < count) indices.push(kept);
  return { indices, onScroll: event => setFirst(Math.floor(event.currentTarget.scrollTop / ROW)) };
}

const ICONS = {
  check: "m5 12.5 4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6 6 18",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  left: "m14.5 6-6 6 6 6",
  right: "m9.5 6 6 6-6 6",
  up: "M12 19V5m-6 6 6-6 6 6",
  down: "M12 5v14m-6-6 6 6 6-6",
  upload: "M12 15V4M7 9l5-5 5 5M4 15v4a1 1 0 0 0 1 1h14a1 1 0 0 0 1-1v-4",
  download: "M12 4v11m-5-5 5 5 5-5M4 15v4a1 1 0 0 0 1 1h14a1 1 0 0 0 1-1v-4",
  undo: "M9 14 4 9l5-5M4 9h10.5a5.5 5.5 0 0 1 0 11H11",
  redo: "m15 14 5-5-5-5m5 5H9.5a5.5 5.5 0 0 0 0 11H13",
  turn: "M20 4v5h-5m5 0a8.5 8.5 0 1 0 .3 5",
  alert: "M12 8v5m0 3.5v.01M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18",
  table: "M4 5h16v14H4zM4 10h16M10 5v14",
  fields: "M4 6h5m4 0h7M4 12h5m4 0h7M4 18h5m4 0h7",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  keys: "M3 6h18v12H3zM7 10h.01M12 10h.01M17 10h.01M8 14h8",
  person: "M12 12a4 4 0 1 0 0-8 4 4 0 0 0 0 8m-7 8a7 6 0 0 1 14 0",
};

/** @param {{name: keyof typeof ICONS}} props */
export const Icon = ({ name }) =>
  html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${ICONS[name]} /></svg>`;

export const IconButton = ({ icon, label, ...rest }) =>
  html`<button type="button" class="quiet square" aria-label=${label} title=${label} ...${rest}><${Icon} name=${icon} /></button>`;

/** `tone` is `doubt`, `bad`, `good` or none. */
export const Notice = ({ tone = "", children }) =>
  html`<div class="notice ${tone}" role=${tone === "bad" ? "alert" : "status"}><${Icon} name=${tone === "good" ? "check" : "alert"} /><div>${children}</div></div>`;

/** Modal. Enter in one of its fields calls `onSubmit`, and Escape `onClose`. */
export function Dialog({
  title,
  action = "",
  onSubmit = null,
  onClose = null,
  isWide = false,
  isDisabled = false,
  isUnasked = false,
  children,
}) {
  const node = useRef(null);
  useLayoutEffect(() => {
    const dialog = node.current;
    dialog.showModal();
    // One that comes unasked must not take what is being typed for its answer.
    if (isUnasked) dialog.querySelector("h2").focus();
    // Closing it, unlike removing it, gives the focus back.
    return () => dialog.close();
  }, []);
  const handle = work => event => {
    event.preventDefault();
    work?.();
  };
  // A browser closes any dialog at a second Escape.
  const reopen = ({ target }) => target.isConnected && !target.open && !onClose && target.showModal();
  return html`<dialog ref=${node} class=${classes({ wide: isWide })} aria-label=${title} onCancel=${handle(onClose)} onClose=${reopen}>
    <form onSubmit=${handle(isDisabled ? null : onSubmit)}>
      <h2 tabindex="-1">${title}</h2>
      ${children}
      <footer>
        ${onClose && html`<button type="button" onClick=${onClose}>${action ? "Cancel" : "Close"}</button>`}
        ${action && html`<button class="primary" disabled=${isDisabled}>${action}</button>`}
      </footer>
    </form>
  </dialog>`;
}

/** A button that opens a list of buttons. */
export function Menu({ icon, label, children }) {
  const [isOpen, setOpen] = useState(false),
    node = useRef(null);
  useEvent(
    document,
    "click",
    event => event.target.closest(".menu > button") !== node.current.firstChild && setOpen(false),
  );
  const onKeyDown = event => {
    if (event.key !== "Escape") return;
    setOpen(false);
    node.current.firstChild.focus();
  };
  return html`<div class="menu" ref=${node} onKeyDown=${onKeyDown}>
    <button type="button" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}><${Icon} name=${icon} />${label}</button>
    <div class="options" hidden=${!isOpen}>${children}</div>
  </div>`;
}

/** A button that asks for files. */
export function FileButton({ onFiles, isPrimary = false, children, ...rest }) {
  const input = useRef(null);
  const onChange = () => {
    const files = [...input.current.files];
    input.current.value = "";
    if (files.length) onFiles(files);
  };
  return html`<button type="button" class=${classes({ primary: isPrimary })} onClick=${() => input.current.click()}>${children}</button>
    <input type="file" hidden ref=${input} onChange=${onChange} ...${rest} />`;
}

/** Gives `onDrop` what is dropped anywhere on the page, and says whether files are being held over it. */
export function useDrop(onDrop) {
  const [isOver, setOver] = useState(false);
  useEvent(document, "dragover", event => event.dataTransfer.types.includes("Files") && setOver(true));
  useEvent(document, "dragleave", event => event.relatedTarget || setOver(false));
  useEvent(document, "drop", event => {
    setOver(false);
    if (event.dataTransfer.types.includes("Files")) onDrop(event.dataTransfer);
  });
  return isOver;
}

/** Names the tab, and so tells a screen reader where it is. */
export function useTitle(title) {
  useEffect(() => void (document.title = `${title} · rightshape`), [title]);
}
