// One page of a PDF or a scan, with a box around each value. A click or a drag picks its words.

import { element } from "./common.js";

/** A drag shorter than this many pixels is a click, which reaches this far around a word. */
const SLACK = 4;

/** `[left, top, right, bottom]`, in shares of the page, after `quarters` turns to the right. */
function turned(box, quarters) {
  const [left, top, right, bottom] = box;
  return quarters ? turned([1 - bottom, left, 1 - top, right], quarters - 1) : box;
}

export class Sheet {
  /** Each of `words` has a `span` and a `box`. `onPick` gets those that the person picks, in the order of the text. */
  constructor(number, words, load, onPick, onFail) {
    Object.assign(this, { words, quarters: 0, marks: [] });
    this.canvas = element("canvas", { width: 707, height: 1000, role: "img", ariaLabel: `Page ${number}` });
    this.boxes = element("div");
    this.node = element("div", { className: "sheet" }, this.canvas, this.boxes);
    this.node.onpointerdown = event => event.button === 0 && this.drag(event, onPick);
    const observer = new IntersectionObserver(async entries => {
      if (!entries.some(entry => entry.isIntersecting)) return;
      observer.disconnect();
      try {
        this.picture = await createImageBitmap(await load(number));
        this.turn(this.quarters);
        this.node.classList.add("drawn");
        this.node.querySelector(".current")?.scrollIntoView({ block: "nearest" });
      } catch (error) {
        onFail(error);
      }
    });
    observer.observe(this.node);
  }

  turn(quarters) {
    this.quarters = quarters % 4;
    this.mark(this.marks);
    if (!this.picture) return;
    const { width, height } = this.picture;
    Object.assign(this.canvas, this.quarters % 2 ? { width: height, height: width } : { width, height });
    const context = this.canvas.getContext("2d");
    context.translate(this.canvas.width / 2, this.canvas.height / 2);
    context.rotate(this.quarters * Math.PI / 2);
    context.drawImage(this.picture, -width / 2, -height / 2);
  }

  mark(marks) {
    this.marks = marks;
    this.boxes.replaceChildren(...marks.flatMap(({ span, tint, name, isCurrent }) => {
      const lines = [];
      for (const { box } of this.words.filter(word => word.span[0] < span[1] && span[0] < word.span[1])) {
        const line = lines.at(-1), middle = (box[1] + box[3]) / 2;
        if (line && line[1] < middle && middle < line[3]) box.forEach((edge, side) => line[side] = (side < 2 ? Math.min : Math.max)(line[side], edge));
        else lines.push([...box]);
      }
      return lines.map(line => {
        const node = place(element("div", { className: isCurrent ? "box current" : "box", title: name }), turned(line, this.quarters));
        node.style.setProperty("--tint", tint);
        return node;
      });
    }));
  }

  drag(start, onPick) {
    // The field that is being filled keeps the focus.
    start.preventDefault();
    const band = element("div", { className: "band" });
    const point = event => {
      const page = this.node.getBoundingClientRect();
      return [(event.clientX - page.left) / page.width, (event.clientY - page.top) / page.height];
    };
    const [x, y] = point(start);
    const area = event => {
      const [toX, toY] = point(event);
      return [Math.min(x, toX), Math.min(y, toY), Math.max(x, toX), Math.max(y, toY)];
    };
    const end = () => {
      band.remove();
      this.node.onpointermove = this.node.onpointerup = this.node.onpointercancel = null;
    };
    this.node.setPointerCapture(start.pointerId);
    this.node.onpointermove = event => this.node.append(place(band, area(event)));
    this.node.onpointercancel = end;
    this.node.onpointerup = event => {
      end();
      const [left, top, right, bottom] = area(event), slack = SLACK / this.node.clientWidth;
      const isClick = Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) < SLACK;
      const words = this.words.map(word => ({ word, box: turned(word.box, this.quarters) }));
      const distance = ({ box }) => Math.hypot(Math.max(0, box[0] - x, x - box[2]), Math.max(0, box[1] - y, y - box[3]));
      // A band takes a word that it holds the middle of, or that it runs along.
      const covers = (from, to, low, high) => (from <= (low + high) / 2 && (low + high) / 2 <= to) || (low <= from && to <= high);
      const picked = isClick
        ? words.filter(own => distance(own) <= slack).sort((a, b) => distance(a) - distance(b)).slice(0, 1)
        : words.filter(({ box }) => covers(left, right, box[0], box[2]) && covers(top, bottom, box[1], box[3]));
      if (picked.length) onPick(picked.map(({ word }) => word));
    };
  }
}

function place(node, [left, top, right, bottom]) {
  const percent = share => `${100 * share}%`;
  Object.assign(node.style, { left: percent(left), top: percent(top), width: percent(right - left), height: percent(bottom - top) });
  return node;
}
