// Interactive SVG drawings: hovering over a node highlights its words and describes its label.

import { createElement, getElement, setChildren } from "./dom.js";
import { setup } from "./http.js";

/** Create a drawing that scales down to its container, as far as `--min-scale`. @param {string} markup SVG from the server */
export function createDrawing(markup) {
  const svg = new DOMParser().parseFromString(markup, "image/svg+xml").documentElement;
  svg.style.setProperty("--width", `${svg.getAttribute("width")}px`);
  return createElement("div", { className: "drawing", tabIndex: 0 }, svg);
}

/** A sentence's words, which wrap, above its tree. */
export class TreeDrawing {
  /** @param {TreeView} view */
  constructor(view) {
    this.words = view.words.map((word) => createElement("span", {}, word));
    this.line = createElement("p", { className: "words" }, ...this.words.flatMap((word) => [word, " "]));
    this.drawing = createDrawing(view.svg);
    this.element = createElement("div", { className: "tree" }, this.line, this.drawing);
    const groups = this.drawing.querySelectorAll("g[data-node]");
    this.groups = new Map(view.nodes.map((node, index) => [node, /** @type {SVGGElement} */ (groups[index])]));
    for (const [node, group] of this.groups) {
      group.onpointerenter = () => {
        this.highlight("hovered", node, node);
        describeNode(node, view);
      };
    }
    this.drawing.onpointerleave = (event) =>
      event.pointerType === "mouse" && this.highlight("hovered", { start: 0, end: 0 });
  }

  /** Set the CSS class `name` on the words of `span` and on `node`, and clear it elsewhere. @param {string} name @param {Span} span @param {TreeNode} [node] */
  highlight(name, { start, end }, node) {
    for (const [index, word] of this.words.entries()) word.classList.toggle(name, start <= index && index < end);
    for (const [other, group] of this.groups) {
      const isInside = other.word !== null && start <= other.start && other.start < other.end && other.end <= end;
      group.classList.toggle(name, other === node || isInside);
    }
  }

  /** Scroll `node` into view if it is outside the viewport. @param {TreeNode | undefined} node */
  scrollToNode(node) {
    const label = node && this.groups.get(node)?.querySelector("rect")?.getBoundingClientRect();
    const viewport = this.drawing.getBoundingClientRect();
    if (label && (label.left < viewport.left || label.right > viewport.right)) {
      this.drawing.scrollLeft += label.left - viewport.left - viewport.width / 2;
    }
    if (label && (label.top < viewport.top || label.bottom > viewport.bottom)) {
      this.drawing.scrollTop += label.top - viewport.top - viewport.height / 2;
    }
  }
}

/** Show the label description, head word and confidence of `node` in the footer. @param {TreeNode} node @param {TreeView} view */
export async function describeNode(node, view) {
  const { phrases, functions, tags } = (await setup).descriptions;
  const [category = "", ...functionTags] = node.label.startsWith("-") ? [node.label] : node.label.split(/[-=]/);
  const descriptions = [
    (node.word === null ? phrases : tags)?.[category],
    ...functionTags.map((tag) => functions?.[tag]),
  ];
  const head = findHeadWord(node, view);
  const details = [
    descriptions.filter((description) => typeof description === "string").join(", "),
    node.word === null && head && `head: “${head}”`,
    node.confidence !== null && `${Math.floor(100 * node.confidence)}% sure`,
  ];
  setChildren(
    getElement("footer", "node-description"),
    createElement("b", {}, node.label),
    details.filter(Boolean).join(" · "),
  );
}

/** @param {TreeNode | undefined} node @param {TreeView} view @returns {string | undefined} */
function findHeadWord(node, view) {
  const isHeadChild = (/** @type {TreeNode} */ child) => child.parent === node?.number && child.isHead;
  return node && (node.word ?? findHeadWord(view.nodes.find(isHeadChild), view));
}
