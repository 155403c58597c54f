// The view in which two trees of one sentence are shown, with the brackets that differ marked.

import { createElement, formatCount, getElement, loadContent, setSubmitHandler } from "./dom.js";
import { TreeDrawing } from "./drawings.js";
import { fetchJson } from "./http.js";

const form = getElement("form", "compare-form");
const first = getElement("textarea", "first");
const second = getElement("textarea", "second");

export function initCompareView() {
  setSubmitHandler(form, () => loadContent(getElement("div", "differences"), renderDifferences));
}

/** Open this view with two trees in bracket notation. @param {string} firstTree @param {string} secondTree */
export function compareTrees(firstTree, secondTree) {
  [first.value, second.value] = [firstTree, secondTree];
  location.hash = "compare";
  form.requestSubmit();
}

async function renderDifferences() {
  const titles = [first.value.trim() && "The first tree", second.value.trim() && "The second tree"];
  /** @type {TreeView[]} */
  const trees = await fetchJson("/page/differences", {
    first: first.value,
    second: second.value,
    model: getElement("select", "model").value,
    function_tags: getElement("input", "compare-functions").checked,
  });
  return trees.map((tree, side) => {
    const differenceCount = formatCount(tree.nodes.filter((node) => node.differs).length, "bracket");
    const title = createElement(
      "h2",
      {},
      `${titles[side] || "The model's parse"} has ${differenceCount} that the other lacks`,
    );
    return createElement("article", { className: "card" }, title, new TreeDrawing(tree).element);
  });
}
