// One drawn page, with a box around each value. Places on it are fractions of its width and height.

import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { RETRY_MS } from "./api.js";
import { classes, html } from "./ui.js";

/** @typedef {{start: number, end: number, box: number[]}} Word Its box is left, top, right and bottom. */

/** Until its picture has come. */
const A4 = 210 / 297;
/** A press that moves fewer pixels is a click. */
const DRAG_PIXELS = 5;
/** A click this near a word is on it. */
const SLACK = 0.002;
/** A page that is near for less time is only scrolled past, and not drawn. */
const SCROLL_PAST_MS = 120;

/** @type {(stretches: {end: number}[], offset: number) => number} The first of these, in order, that ends after `offset`. */
export function firstFrom(stretches, offset) {
  let [low, high] = [0, stretches.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (stretches[middle].end <= offset) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @type {(words: Word[], span: number[]) => number[][]} A box for each line of the span. */
function boxesOf(words, [start, end]) {
  const boxes = [];
  for (let index = firstFrom(words, start); words[index]?.start < end; index++) {
    const [left, top, right, bottom] = words[index].box,
      last = boxes.at(-1),
      middle = (top + bottom) / 2;
    if (!last || middle < last[1] || middle > last[3]) boxes.push([left, top, right, bottom]);
    else
      boxes[boxes.length - 1] = [
        Math.min(last[0], left),
        Math.min(last[1], top),
        Math.max(last[2], right),
        Math.max(last[3], bottom),
      ];
  }
  return boxes;
}

const styleOf = ([left, top, right, bottom]) => ({
  left: `${left * 100}%`,
  top: `${top * 100}%`,
  width: `${(right - left) * 100}%`,
  height: `${(bottom - top) * 100}%`,
});
const between = (one, other) => [
  Math.min(one.x, other.x),
  Math.min(one.y, other.y),
  Math.max(one.x, other.x),
  Math.max(one.y, other.y),
];

/** @type {(words: Word[], area: number[]) => Word[]} */
const touching = (words, [left, top, right, bottom]) =>
  words.filter(
    ({ box }) => box[0] - SLACK <= right && left <= box[2] + SLACK && box[1] - SLACK <= bottom && top <= box[3] + SLACK,
  );

/** With `isUnsure`, the page may not exist, and takes no room until it has come. */
export function Sheet({
  page,
  words,
  marks,
  current,
  quarters,
  loadPage,
  onPick = null,
  onLoad,
  onFail,
  isUnsure = false,
}) {
  const node = useRef(null),
    pressed = useRef(null);
  const [isNear, setNear] = useState(false),
    [url, setUrl] = useState(null),
    [ratio, setRatio] = useState(0),
    [dragged, setDragged] = useState(null);
  useEffect(() => {
    const observer = new IntersectionObserver(entries => setNear(entries.at(-1).isIntersecting), {
      root: node.current.closest(".canvas"),
      rootMargin: "100% 0px",
    });
    observer.observe(node.current);
    return () => observer.disconnect();
  }, []);
  useEffect(() => {
    if (!isNear || url) return undefined;
    // A browser has six connections, and pages that were left behind must not hold them.
    const loading = new AbortController();
    const load = async () => {
      try {
        setUrl(URL.createObjectURL(await loadPage(page, loading.signal)));
      } catch (error) {
        if (error.code === "unreachable") timer = setTimeout(load, RETRY_MS);
        else if (error.code !== "aborted") onFail();
      }
    };
    let timer = setTimeout(load, page === 1 ? 0 : SCROLL_PAST_MS);
    return () => {
      clearTimeout(timer);
      loading.abort();
    };
  }, [isNear]);
  useEffect(() => () => url && URL.revokeObjectURL(url), [url]);
  const hasCurrent = marks.some(own => own.pointer === current);
  useLayoutEffect(() => void (ratio && onLoad(hasCurrent)), [ratio]);

  const boxes = useMemo(() => {
    const box = mark => area =>
      html`<i class=${classes({ box: true, doubt: mark.isInDoubt, current: mark.pointer === current })} style=${styleOf(area)}></i>`;
    return (isNear ? marks : marks.filter(own => own.pointer === current)).flatMap(mark =>
      boxesOf(words, mark.span).map(box(mark)),
    );
  }, [marks, current, isNear]);

  // An offset is in the page's own directions, however it is turned.
  const pointOf = event => ({
    x: event.offsetX / event.target.offsetWidth,
    y: event.offsetY / event.target.offsetHeight,
    screen: [event.clientX, event.clientY],
  });
  const hasMoved = event =>
    Math.hypot(event.clientX - pressed.current.screen[0], event.clientY - pressed.current.screen[1]) >= DRAG_PIXELS;
  const release = () => {
    pressed.current = null;
    setDragged(null);
  };
  const handlers = onPick && {
    onPointerDown(event) {
      if (event.button !== 0) return;
      pressed.current = pointOf(event);
      event.target.setPointerCapture(event.pointerId);
    },
    onPointerMove: event => pressed.current && hasMoved(event) && setDragged(between(pressed.current, pointOf(event))),
    onPointerUp(event) {
      if (!pressed.current) return;
      const isClick = !hasMoved(event),
        picked = touching(words, between(pressed.current, isClick ? pressed.current : pointOf(event)));
      release();
      if (picked.length) onPick(isClick ? picked.slice(0, 1) : picked, isClick);
    },
    onPointerCancel: release,
    // The field keeps the focus.
    onMouseDown: event => event.preventDefault(),
  };

  const own = ratio || A4,
    isSideways = quarters % 2 === 1;
  return html`<div ref=${node} class=${classes({ sheet: true, drawn: ratio, unsure: isUnsure && !ratio })} style=${{ aspectRatio: String(isSideways ? 1 / own : own) }}>
    <div style=${{ width: `${isSideways ? own * 100 : 100}%`, aspectRatio: String(own), rotate: `${quarters * 90}deg` }} ...${handlers}>
      ${url && html`<img src=${url} alt="Page ${page}" onLoad=${({ target }) => setRatio(target.naturalWidth / target.naturalHeight)} />`}
      ${boxes}
      ${dragged && html`<i class="box dragged" style=${styleOf(dragged)}></i>`}
    </div>
  </div>`;
}
