// The editor's selection, and its movement by the arrow keys.

/** @param {TreeNode} node @returns {TreeSelection} */
export const selectNode = (node) => ({ start: node.start, end: node.end, anchor: node.start, node });

/**
 * Select the words from `anchor` to `focus` inclusive, with the lowest node that has exactly that span.
 * @param {TreeView} tree @param {number} anchor @param {number} focus @returns {TreeSelection}
 */
export function selectWords(tree, anchor, focus) {
  const clampIndex = (/** @type {number} */ word) => Math.max(0, Math.min(word, tree.words.length - 1));
  const [start, end] = [clampIndex(Math.min(anchor, focus)), clampIndex(Math.max(anchor, focus)) + 1];
  const node = listEditableNodes(tree).findLast((candidate) => candidate.start === start && candidate.end === end);
  return { start, end, anchor: clampIndex(anchor), node };
}

/** Map the selection `old` to the edited `tree`. @param {TreeView} tree @param {TreeSelection} old */
export function restoreSelection(tree, { start, end, node }) {
  const sameNode = listEditableNodes(tree).find(
    (candidate) => candidate.number === node?.number && candidate.start === start && candidate.end === end,
  );
  return sameNode ? selectNode(sameNode) : selectWords(tree, start, end - 1);
}

/** @param {TreeView} tree @param {TreeSelection} selected @param {string} arrow a key's name @param {boolean} extend */
export function moveSelection(tree, selected, arrow, extend) {
  const { start, end, anchor, node } = selected;
  if (arrow === "ArrowLeft" || arrow === "ArrowRight") {
    const step = arrow === "ArrowLeft" ? -1 : 1;
    const next = step < 0 ? start - 1 : end;
    return extend
      ? selectWords(tree, anchor, (anchor === start ? end - 1 : start) + step)
      : selectWords(tree, next, next);
  }
  const nodes = listEditableNodes(tree);
  const parent = nodes.findLast((candidate) =>
    node ? candidate.number === node.parent : candidate.start <= start && end <= candidate.end,
  );
  const child = nodes.find((candidate) =>
    node ? candidate.parent === node.number : start <= candidate.start && candidate.end <= end,
  );
  const target = arrow === "ArrowUp" ? parent : child;
  return target ? selectNode(target) : selected;
}

/** Return all nodes except the root and the traces. @param {TreeView} tree */
export const listEditableNodes = (tree) => tree.nodes.filter((node) => node.number > 0 && node.start < node.end);
