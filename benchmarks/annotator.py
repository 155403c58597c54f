"""How many corrections a simulated annotator needs in the workbench, with and without parsing again after each.

The annotator always corrects the widest wrong bracket, by one edit: it requires a missing phrase with its label,
forbids a span that is no phrase, or changes, adds or removes one label of a span. Tags and function tags don't count.
"""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

import headspan
from headspan.reports import Table
from headspan.server.draft import Draft
from headspan.server.edits import Annotation, ConstraintEdit, Edit, LabelEdit, NodeEdit, TreeEditor
from headspan.trees import Span

Chains = Mapping[Span, Sequence[str]]


def choose_next_edit(draft: Draft, gold: Chains) -> Edit | None:
    """Choose the widest wrong span. At equal width a missing one is first, as requiring it removes crossing spans."""
    chains = draft.compute_chains()
    if not (wrong_spans := [span for span in {*chains, *gold} if chains.get(span) != gold.get(span)]):
        return None
    start, end = span = min(wrong_spans, key=lambda span: (span[0] - span[1], span not in gold, span))
    if span not in gold:
        return ConstraintEdit(kind="forbid", start=start, end=end)
    if span not in chains:
        return ConstraintEdit(kind="require", start=start, end=end, label=gold[span][-1])
    nodes = [index for index, bracket in draft.nodes_by_index.items() if bracket.span == span and bracket.word is None]
    pairs = list(zip(nodes, chains[span], strict=True))
    if len(nodes) > len(gold[span]):
        return NodeEdit(kind="remove", node=next((node for node, label in pairs if label not in gold[span]), nodes[0]))
    for (node, label), gold_label in zip(reversed(pairs), reversed(gold[span]), strict=False):
        if label != gold_label:
            return LabelEdit(kind="relabel", node=node, label=gold_label)
    return LabelEdit(kind="wrap", node=nodes[0], label=gold[span][-len(nodes) - 1])


def count_corrections(editor: TreeEditor, parse: headspan.Tree, gold: Chains, *, reparse: bool) -> int:
    annotation, count = Annotation(Draft.from_tree(parse)), 0
    while edit := choose_next_edit(annotation.draft, gold):
        (edited,) = editor.apply_edit(edit, [annotation], reparse=reparse)
        annotation, count = Annotation(Draft.from_tree(edited.draft.to_tree()), edited.constraints), count + 1
    return count


def main(treebank: Path, model: str) -> None:
    editor, trees = TreeEditor(headspan.load(model)), list(headspan.read_trees(treebank))
    parses = editor.parser.parse_tokens_many(tree.leaves() for tree in trees)
    pairs = [(parse.tree, Draft.from_tree(tree).compute_chains()) for parse, tree in zip(parses, trees, strict=True)]
    rows = []
    for reparse in False, True:
        counts = [count_corrections(editor, *pair, reparse=reparse) for pair in pairs]
        wrong_count = sum(map(bool, counts))
        rows.append(["yes" if reparse else "no", len(counts), wrong_count, sum(counts), sum(counts) / wrong_count])
    print(Table(["Parsing again", "Sentences", "Wrong ones", "Corrections", "For each wrong one"], rows))


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("treebank", type=Path)
    options.add_argument("--model", default="en-small")
    main(**vars(options.parse_args()))
