// The edits that the page offers, with their keyboard shortcuts.

import { promptUser } from "./dom.js";
import { setup } from "./http.js";

/**
 * @typedef {object} Edit
 * @property {string} name
 * @property {string} key
 * @property {string} help
 * @property {(selected: TreeSelection, draft: Draft) => unknown} [isApplicable] whether the edit is enabled; true by default
 * @property {(selected: TreeSelection, draft: Draft) => Promise<Action | "">} action "" if the user cancels
 */

/** @param {string} question */
async function promptLabel(question, value = "", isTag = false) {
  const { tags, labels } = await setup;
  return promptUser(question, value, isTag ? tags : labels);
}

/** @type {Edit[]} */
export const EDITS = [
  {
    name: "Require",
    key: "r",
    help: "These words must be a phrase",
    action: async ({ start, end }) => ({ kind: "require", start, end }),
  },
  {
    name: "Forbid",
    key: "f",
    help: "These words must not be a phrase",
    action: async ({ start, end }) => ({ kind: "forbid", start, end }),
  },
  {
    name: "Label",
    key: "l",
    help: "Change a label, function tag or tag, or require a phrase with a label",
    async action({ start, end, node }) {
      const isTag = typeof node?.word === "string";
      const label = await promptLabel(
        isTag ? "Tag" : "Label, with any function tags, as in NP-SBJ",
        node?.label,
        isTag,
      );
      return label
        ? node
          ? { kind: "relabel", node: node.number, label }
          : { kind: "require", start, end, label }
        : "";
    },
  },
  {
    name: "Head",
    key: "h",
    help: "Make this the head of its parent",
    isApplicable: ({ node }) => node?.parent,
    action: async ({ node }) => (node ? { kind: "head", node: node.number } : ""),
  },
  {
    name: "Add above",
    key: "u",
    help: "Add a unary node: a phrase with this as its only child",
    isApplicable: ({ node }) => node,
    async action({ node }) {
      const label = await promptLabel("Label of the new phrase");
      return node && label ? { kind: "wrap", node: node.number, label } : "";
    },
  },
  {
    name: "Remove",
    key: "x",
    help: "Remove this phrase, and keep its children",
    isApplicable: ({ node }) => node?.word === null,
    action: async ({ node }) => (node ? { kind: "remove", node: node.number } : ""),
  },
  {
    name: "Tokens",
    key: "t",
    help: "Split, join or respell these tokens",
    async action({ start, end }, { words }) {
      const text = await promptUser("Tokens, with a space between each two", words.slice(start, end).join(" "));
      return text ? { kind: "retokenize", start, end, tokens: text.split(/ +/) } : "";
    },
  },
  {
    name: "Split",
    key: "s",
    help: "Start a new sentence at these words",
    isApplicable: ({ start }) => start > 0,
    action: async ({ start }) => ({ kind: "split", start }),
  },
  { name: "Join", key: "j", help: "Join the next sentence to this one", action: async () => ({ kind: "join" }) },
  {
    name: "Release",
    key: "c",
    help: "Clear the constraints within these words",
    isApplicable: ({ start, end }, { constraints }) =>
      constraints.some((constraint) => start <= constraint.start && constraint.end <= end),
    action: async ({ start, end }) => ({ kind: "release", start, end }),
  },
  {
    name: "Parse",
    key: "p",
    help: "Take the model's best tree under the constraints",
    action: async () => ({ kind: "parse" }),
  },
];
