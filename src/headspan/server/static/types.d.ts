// The types of the server's responses. A span is the half-open word range [start, end).

interface Span {
  start: number;
  end: number;
}

interface Setup {
  models: string[];
  hasFile: boolean;
  maxBytes: number;
  patterns: { name: string; description: string }[];
  labels: string[];
  tags: string[];
  descriptions: Partial<Record<"phrases" | "functions" | "tags", Record<string, string>>>;
}

/** A phrase, or a tag with its `word`. A trace has an empty span. */
interface TreeNode extends Span {
  number: number;
  parent: number | null;
  label: string;
  word: string | null;
  confidence: number | null;
  isHead: boolean;
  hasLowConfidence: boolean;
  differs: boolean;
}

/** A drawing, with its `nodes` in preorder. */
interface TreeView {
  svg: string;
  nodes: TreeNode[];
  words: string[];
}

interface ParsedText {
  id: string;
  count: number;
  failed: number;
}

interface ParsedSentence {
  index: number;
  text: string;
  error: string | null;
  tree: TreeView | null;
  arcs: { title: string; svg: string }[];
  brackets: string;
}

/** One of the k best trees. `trees` has this tree and the displayed tree, with their differences marked. */
interface AlternativeTree {
  probability: number;
  isShown: boolean;
  trees: [TreeView, TreeView];
}

interface Hit {
  index: number;
  context: [before: string, match: string, after: string];
  tree: TreeView;
}

interface Concordance {
  count: number;
  sentences: number;
  mostFrequent: [words: string, count: number][];
  warnings: string[];
  hits: Hit[];
}

interface FileSummary {
  name: string;
  acceptedName: string;
  revision: string;
  count: number;
  accepted: number;
  canUndo: boolean;
  canRedo: boolean;
}

interface Constraint extends Span {
  kind: "required" | "forbidden" | "fixed";
  label: string | null;
}

/** A sentence of the open file. `brackets` is its tree, and `parsed` the model's. */
interface Draft extends TreeView {
  index: number;
  isAccepted: boolean;
  constraints: Constraint[];
  error: string | null;
  brackets: string;
  parsed: string;
  tokens: string[];
}

interface OpenSentence {
  file: FileSummary;
  sentence: Draft;
}

interface SentenceList {
  page: number;
  pages: number;
  rows: { index: number; text: string; isAccepted: boolean }[];
}

/** The selected words, and their node if any. `anchor` is the word that stays fixed when the span is extended. */
interface TreeSelection extends Span {
  anchor: number;
  node?: TreeNode;
}

type Action =
  | "accept"
  | "reopen"
  | "undo"
  | "redo"
  | ({ kind: "require" | "forbid" | "release"; label?: string } & Span)
  | { kind: "relabel" | "wrap"; node: number; label: string }
  | { kind: "head" | "remove"; node: number }
  | ({ kind: "retokenize"; tokens: string[] } & Span)
  | { kind: "split"; start: number }
  | { kind: "join" | "parse" };
