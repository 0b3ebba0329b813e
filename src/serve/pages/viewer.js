// The document beside the editor: its real pages where they can be drawn, and otherwise its text.

import { element } from "./common.js";
import { Sheet } from "./sheet.js";

/** A stretch of the text. Spans count Unicode characters, where a string's indices count UTF-16 units. */
class Passage {
  constructor(characters, start, end, onMark) {
    Object.assign(this, { characters, start, end, onMark, node: element("pre") });
  }

  mark(marks) {
    const own = marks.filter(({ span }) => span[0] < this.end && this.start < span[1]);
    const key = JSON.stringify(own.map(({ span, name }) => [span, name]));
    // New nodes would end a selection that is being made.
    if (key !== this.key) this.cut(own);
    this.key = key;
    for (const node of this.node.children) node.classList.toggle("current", node.owners.some(index => own[index].isCurrent));
  }

  cut(marks) {
    const inside = marks.flatMap(mark => mark.span).filter(cut => this.start < cut && cut < this.end);
    const cuts = [...new Set([this.start, this.end, ...inside])].sort((a, b) => a - b);
    const pieces = document.createDocumentFragment();
    cuts.slice(1).forEach((end, index) => {
      const text = this.characters.slice(cuts[index], end).join("");
      const owners = [...marks.keys()].filter(own => marks[own].span[0] <= cuts[index] && end <= marks[own].span[1]);
      if (!owners.length) return pieces.append(text);
      const onclick = () => getSelection().isCollapsed && this.onMark?.(marks[owners[0]]);
      const node = element("mark", { owners, onclick, title: owners.map(own => marks[own].name).join(" ") }, text);
      node.style.setProperty("--tint", marks[owners.at(-1)].tint);
      pieces.append(node);
    });
    this.node.replaceChildren(pieces);
  }

  /** The span that is selected in it now. A bare caret gives the word around it, if `takesWord`. */
  selection(takesWord) {
    const selected = getSelection(), range = selected.rangeCount ? selected.getRangeAt(0) : null;
    if (!range || !this.node.contains(range.commonAncestorContainer)) return null;
    const before = new Range();
    before.setStart(this.node, 0);
    before.setEnd(range.startContainer, range.startOffset);
    let start = this.start + Array.from(String(before)).length, end = start + Array.from(String(range)).length;
    const isSpace = index => index < this.start || index >= this.end || /\s/.test(this.characters[index]);
    if (range.collapsed && takesWord) {
      while (!isSpace(start - 1)) start--;
      while (!isSpace(end)) end++;
    }
    while (start < end && isSpace(start)) start++;
    while (start < end && isSpace(end - 1)) end--;
    return start < end ? [start, end] : null;
  }
}

export class Viewer {
  /**
   * `onPick` gets the text and span that the person clicks or drags over, and `onMark` the mark that they click.
   * `load` fetches the picture of a page.
   */
  constructor(node, { text, page_starts: starts = [], drawn = [], words = [] }, { load, onPick, onMark, onError } = {}) {
    Object.assign(this, { node, characters: Array.from(text), starts, drawn, load, onPick, onMark, onError, marks: [], quarters: 0 });
    this.words = Map.groupBy(words.map(([start, end, page, ...box]) => ({ span: [start, end], page, box })), word => word.page);
    this.show(drawn.length > 0);
  }

  show(asPages) {
    this.asPages = asPages && this.drawn.length > 0;
    const starts = this.asPages ? this.starts : [0];
    this.parts = starts.flatMap((start, index) => {
      if (this.asPages && this.drawn.includes(index + 1)) return [this.sheet(index + 1)];
      const end = starts[index + 1] ?? this.characters.length;
      return start < end ? [this.passage(start, end)] : [];
    });
    this.node.replaceChildren(...this.parts.map(part => part.node));
    this.node.scrollTop = 0;
    this.mark(this.marks);
    this.turn(0);
    this.reveal();
  }

  sheet(number) {
    const pick = words => this.onPick?.(words.map(word => this.text(word.span)).join(" "), [words[0].span[0], words.at(-1).span[1]]);
    const fail = error => {
      if (!sheet.node.isConnected) return;
      this.onError?.(new Error(`Page ${number} is shown as text: ${error.message}.`));
      this.drawn = this.drawn.filter(page => page !== number);
      this.show(true);
    };
    const sheet = new Sheet(number, this.words.get(number) ?? [], this.load, pick, fail);
    return sheet;
  }

  passage(start, end) {
    const passage = new Passage(this.characters, start, end, this.onMark);
    passage.node.onmouseup = () => {
      const span = this.onPick && passage.selection(true);
      if (span) this.onPick(this.text(span), span);
    };
    return passage;
  }

  text([start, end]) {
    return this.characters.slice(start, end).join("").replace(/\s+/g, " ");
  }

  /** The text and span that are selected now, or null. */
  selection() {
    const span = this.parts.map(part => part.selection?.(false)).find(Boolean);
    return span ? [this.text(span), span] : null;
  }

  mark(marks) {
    this.marks = marks;
    this.parts.forEach(part => part.mark(marks));
  }

  turn(quarters = 1) {
    this.quarters += quarters;
    this.parts.forEach(part => part.turn?.(this.quarters));
  }

  /** Scrolls the current value into view, and nothing around the viewer. */
  reveal() {
    const [mark, own] = [this.node.querySelector(".current"), this.node].map(node => node?.getBoundingClientRect());
    if (!mark) return;
    if (mark.top < own.top || mark.bottom > own.bottom) this.node.scrollTop += mark.top - own.top - own.height / 2;
    if (mark.left < own.left || mark.right > own.right) this.node.scrollLeft += mark.left - own.left - own.width / 2;
  }
}
