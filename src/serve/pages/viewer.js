// A document with its values marked: its pages where they can be drawn, and otherwise its text.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Sheet, firstFrom } from "./sheet.js";
import { IconButton, classes, html, useKeys } from "./ui.js";

/**
 * @typedef {{pointer: string, span: [number, number], isInDoubt?: boolean}} Mark Spans count Unicode characters.
 * @typedef {{span: [number, number], text?: string, isClick: boolean}} Pick
 */

const ZOOMS = [0.5, 0.75, 1, 1.25, 1.5, 2, 3, 4];
const PHONE_PIXELS = 500;
/** A long text is laid out in blocks of this many lines, and only where it is in view. */
const BLOCK_LINES = 60;
/** Shown in place of a document in which no text was found. */
const NO_TEXT = { text: "", page_starts: [], drawn: [], words: [] };

/** The text from `start` to `end`, cut wherever a mark begins or ends. */
function Block({ characters, start, end, marks, current }) {
  const key = useMemo(
    () => marks.map(own => `${own.span} ${own.isInDoubt} ${own.pointer === current}`).join(),
    [marks, current],
  );
  return useMemo(() => {
    const inside = marks.flatMap(mark => mark.span).filter(cut => start < cut && cut < end);
    const cuts = [...new Set([start, end, ...inside])].sort((one, other) => one - other);
    const pieces = cuts.slice(1).map((to, index) => {
      const text = characters.slice(cuts[index], to).join("");
      const owners = marks.filter(({ span }) => span[0] <= cuts[index] && to <= span[1]);
      const names = classes({
        doubt: owners.some(own => own.isInDoubt),
        current: owners.some(own => own.pointer === current),
      });
      return owners.length ? html`<mark class=${names}>${text}</mark>` : text;
    });
    return html`<pre data-start=${start}>${pieces}</pre>`;
  }, [key, start, end]);
}

/** The character before which a selection's end stands. */
function offsetOf(node, offset) {
  const block = (node instanceof Element ? node : node.parentElement).closest("pre");
  if (!block) return null;
  const before = new Range();
  before.setStart(block, 0);
  before.setEnd(node, offset);
  return Number(block.dataset.start) + Array.from(String(before)).length;
}

/** @returns {Pick | null} What is selected in the text, or the word under a click. Blank space is nothing. */
function pickInText(event, characters) {
  const selection = getSelection(),
    range = selection.rangeCount ? selection.getRangeAt(0) : null;
  if (!range || !event.target.closest("pre")) return null;
  let [start, end] = [offsetOf(range.startContainer, range.startOffset), offsetOf(range.endContainer, range.endOffset)];
  if (start === null || end === null) return null;
  const isSpace = index => !/\S/.test(characters[index] ?? " ");
  if (range.collapsed) {
    // A browser puts the caret at the nearest letter, however far away the click was.
    const caret = range.getClientRects()[0];
    if (
      !caret ||
      Math.abs(caret.left - event.clientX) > caret.height / 2 ||
      event.clientY > caret.bottom + caret.height / 2
    )
      return null;
    while (!isSpace(start - 1)) start--;
    while (!isSpace(end)) end++;
  }
  while (start < end && isSpace(start)) start++;
  while (start < end && isSpace(end - 1)) end--;
  return start < end ? { span: [start, end], isClick: range.collapsed } : null;
}

/** The stretches to show: a drawn page has its `page`, and any other is text. */
function partsOf(source, characters, asPages) {
  const starts = asPages ? source.page_starts : [0];
  return starts.flatMap((start, index) => {
    const end = starts[index + 1] ?? characters.length,
      blocks = [];
    if (asPages && source.drawn.includes(index + 1)) return [{ start, end, page: index + 1 }];
    for (let from = start, to = start, lines = 0; to < end;) {
      if (characters[to++] === "\n") lines++;
      if (lines < BLOCK_LINES && to < end) continue;
      blocks.push({ start: from, end: to, page: 0 });
      [from, lines] = [to, 0];
    }
    return blocks;
  });
}

/**
 * @param {object} props
 * @param {typeof NO_TEXT | null} props.source `null` if no text was found; its pages are then asked for one by one.
 * @param {Mark[]} props.marks
 * @param {string | null} props.current
 * @param {(page: number, signal: AbortSignal) => Promise<Blob>} props.loadPage
 * @param {(pick: Pick) => void} [props.onPick]
 * @param {any} [props.footer]
 * @param {any} [props.children] More tools.
 */
export function Viewer({ source, marks, current, loadPage, onPick, footer, children }) {
  const shown = source ?? NO_TEXT,
    scroller = useRef(null);
  const [wantsText, setWantsText] = useState(false),
    [isBroken, setBroken] = useState(false);
  // A whole page is too small to read on a phone.
  const [zoom, setZoom] = useState(innerWidth < PHONE_PIXELS && shown.drawn.length ? 2 : 1);
  const [quarters, setQuarters] = useState(0),
    [pictures, setPictures] = useState({ count: 1, mayBeMore: true });
  const hasPages = shown.drawn.length > 0 && !isBroken,
    asPages = hasPages && !wantsText;
  useKeys({ "Alt+KeyT": () => setWantsText(!wantsText) });

  const characters = useMemo(() => Array.from(shown.text), [shown]);
  const parts = useMemo(() => partsOf(shown, characters, asPages), [characters, asPages]);
  const words = useMemo(
    () =>
      Map.groupBy(
        shown.words.map(([start, end, page, ...box]) => ({ start, end, page, box })),
        word => word.page,
      ),
    [shown],
  );
  const marksOfParts = useMemo(() => {
    const own = parts.map(() => []);
    for (const mark of marks) {
      for (let index = firstFrom(parts, mark.span[0]); parts[index]?.start < mark.span[1]; index++)
        own[index].push(mark);
    }
    return own;
  }, [parts, marks]);

  // Scrolls the current value into view, and nothing around the viewer.
  const reveal = () => {
    const [mark, own] = [scroller.current.querySelector(".current"), scroller.current].map(node =>
      node?.getBoundingClientRect(),
    );
    if (!mark) return;
    if (mark.top < own.top || mark.bottom > own.bottom)
      scroller.current.scrollTop += mark.top - own.top - own.height / 2;
    if (mark.left < own.left || mark.right > own.right)
      scroller.current.scrollLeft += mark.left - own.left - own.width / 3;
  };
  useLayoutEffect(reveal, [current, String(marks.find(own => own.pointer === current)?.span), asPages, zoom, quarters]);

  const textOf = ({ start, end }) => characters.slice(start, end).join("").replace(/\s+/g, " ");
  const pickWords = (picked, isClick) =>
    onPick?.({ span: [picked[0].start, picked.at(-1).end], text: picked.map(textOf).join(" "), isClick });
  const onMouseUp = event => {
    const pick = onPick && event.button === 0 && pickInText(event, characters);
    if (pick) onPick({ ...pick, text: textOf({ start: pick.span[0], end: pick.span[1] }) });
  };
  const sheet = { loadPage, quarters, current };
  const part = ({ start, end, page }, index) =>
    page
      ? html`<${Sheet} key="page ${page}" ...${sheet} page=${page} words=${words.get(page) ?? []} marks=${marksOfParts[index]} onPick=${pickWords} onFail=${() => setBroken(true)} onLoad=${hasCurrent => hasCurrent && reveal()} />`
      : html`<${Block} key=${start} characters=${characters} start=${start} end=${end} marks=${marksOfParts[index]} current=${current} />`;
  const picture = (
    _,
    index,
  ) => html`<${Sheet} key=${index} ...${sheet} page=${index + 1} words=${[]} marks=${[]} isUnsure
    onLoad=${() => setPictures(own => (own.mayBeMore ? { ...own, count: Math.max(own.count, index + 2) } : own))} onFail=${() => setPictures({ count: index, mayBeMore: false })} />`;
  const zoomBy = steps => setZoom(ZOOMS[ZOOMS.indexOf(zoom) + steps]);

  return html`<section class="viewer" aria-label="Document">
    <div class="tools">
      <${IconButton} icon="minus" label="Zoom out" data-repeats disabled=${zoom === ZOOMS[0]} onClick=${() => zoomBy(-1)} />
      <output aria-label="Zoom">${zoom * 100}%</output>
      <${IconButton} icon="plus" label="Zoom in" data-repeats disabled=${zoom === ZOOMS.at(-1)} onClick=${() => zoomBy(1)} />
      ${(asPages || !source) && html`<${IconButton} icon="turn" label="Turn the pages" data-repeats onClick=${() => setQuarters(quarters + 1)} />`}
      ${hasPages && html`<button class="quiet" onClick=${() => setWantsText(!wantsText)}>${wantsText ? "Show the pages" : "Show the text"}</button>`}
      ${isBroken && html`<span class="muted small">The pages could not be drawn.</span>`}
      <span class="push"></span>${children}
    </div>
    <div class="canvas" ref=${scroller} tabindex="0" role="group" aria-label="Pages" style=${{ "--zoom": zoom }} onMouseUp=${onMouseUp}>
      ${source ? html`<div class=${asPages ? "pages" : "paper"}>${parts.map(part)}</div>` : html`<div class="pages">${Array.from({ length: pictures.count }, picture)}</div>`}
      ${!source && pictures.count === 0 && html`<p class="nothing">This file cannot be shown here.</p>`}
    </div>
    ${footer}
  </section>`;
}
