"""A treebank under review: the views of its sentences, their correction, and their ranking."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Literal
from weakref import WeakKeyDictionary

from starlette.exceptions import HTTPException

from headspan import drawing
from headspan.columns import Strings
from headspan.corpus import Corpus
from headspan.errors import UsageError
from headspan.formats import ReadOptions, open_corpus
from headspan.parsing import Sentence
from headspan.server.bounded_search import SlicedCorpus
from headspan.server.draft import Bracket, Draft, strip_head_mark
from headspan.server.edits import Annotation, Edit, TreeEditor
from headspan.server.treebank import TreebankFile, TreeEntry, read_entry_trees
from headspan.server.views import View, build_tree_view, join_words
from headspan.trees import ROOT_LABEL, Tree, clean, get_category
from headspan.trees.dependencies import compute_depths
from headspan.trees.labels import is_head_label

Order = Literal["file", "expected-errors"]

_RANKING_BATCH_SIZE = 40  # an edit may have to wait for one batch


class TreebankReview:
    """The review of one file. Sentences are identified by their index in `treebank.entries`.

    Only `rank_entries` and `list_unranked` may run concurrently with another method.

    Args:
        treebank: The file.
        remove_star_leaves: Whether leaves that start with `*` are empty elements.
    """

    def __init__(self, treebank: TreebankFile, *, remove_star_leaves: bool = False) -> None:
        self.treebank, self._remove_star_leaves = treebank, remove_star_leaves
        self._expected_errors: WeakKeyDictionary[TreeEntry, float] = WeakKeyDictionary()
        self._corpus_cache: tuple[bytes | None, SlicedCorpus] | None = None

    def build_summary(self) -> View:
        """Return the `FileSummary` of the page."""
        treebank = self.treebank
        return {
            "name": treebank.path.name,
            "acceptedName": treebank.accepted_path.name,
            "revision": treebank.revision,
            "count": len(treebank.entries),
            "accepted": sum(entry.is_accepted for entry in treebank.entries),
            "canUndo": treebank.can_undo,
            "canRedo": treebank.can_redo,
        }

    def list_rows(self, order: Order, start: int, count: int) -> list[View]:
        """Return the index, text and acceptance of `count` sentences, from position `start` in `order`."""
        indices = self.sort_indices(order)[start : start + count]
        entries = [self.treebank.entries[index] for index in indices]
        return [
            {"index": index, "text": join_words(draft.words), "isAccepted": entry.is_accepted}
            for index, entry, draft in zip(indices, entries, self._create_drafts(entries), strict=True)
        ]

    def build_sentence_view(self, index: int, editor: TreeEditor) -> View:
        """Return the page's `Draft`: the stored tree, with confidences and default heads from the parse of `editor`."""
        entry = self._get_entry(index)
        annotation = self._create_annotation(entry)
        draft = annotation.draft
        parse = editor.parse_annotation(annotation)
        view = build_tree_view(_build_figure(draft, parse), draft.nodes_by_index.__contains__)
        constraints = [constraint._asdict() for constraint in entry.constraints]
        fields = {"index": index, "isAccepted": entry.is_accepted, "constraints": constraints, "error": parse.error}
        cleaned = clean(entry.to_tree(), remove_star_leaves=self._remove_star_leaves, keep_function_tags=True)
        bracket_strings = {"brackets": str(cleaned or ""), "parsed": str(parse.with_function_tags())}
        return view | fields | bracket_strings | {"tokens": draft.words}

    def edit_sentence(self, index: int, edit: Edit, editor: TreeEditor, *, reparse: bool) -> None:
        """Apply and save an edit. Only a tree that is unchanged keeps its bytes and its acceptance.

        Args:
            index: The sentence.
            edit: The edit.
            editor: Applies it.
            reparse: Whether to reparse the sentence after a change of its brackets or words.

        Raises:
            UsageError: `edit` is invalid for this sentence.
            ConflictError: Another program has modified the file.
        """
        if edit.kind == "join" and index + 1 == len(self.treebank.entries):
            raise UsageError("this is the last sentence, so there is none to join to it")
        old = [self._get_entry(index + step) for step in range(1 + (edit.kind == "join"))]
        annotations = list(map(self._create_annotation, old))
        if not all(annotation.draft.leaves for annotation in annotations):
            raise UsageError("a tree without words can't be edited")
        newline, new = self.treebank.newline, list[TreeEntry]()
        for annotation in editor.apply_edit(edit, annotations, reparse=reparse):
            tree, constraints = annotation.draft.to_tree(), tuple(annotation.constraints)
            if tree == old[0].to_tree():
                new.append(replace(old[0], constraints=constraints))
            else:
                text = _format_indented(tree).replace("\n", newline) if "\n" in old[0].text else str(tree)
                new.append(TreeEntry(text, newline, constraints))
        comments = "".join(entry.trailing_text.rstrip() for entry in old[:-1])
        new[-1] = replace(new[-1], trailing_text=comments + old[-1].trailing_text)
        self.treebank.replace_entries(index, len(old), new)

    def set_accepted(self, index: int, is_accepted: bool) -> None:
        """Save whether the sentence `index` is accepted."""
        if (entry := self._get_entry(index)).is_accepted != is_accepted:
            self.treebank.replace_entries(index, 1, [changed := replace(entry, is_accepted=is_accepted)])
            if entry in self._expected_errors:
                self._expected_errors[changed] = self._expected_errors[entry]

    def sort_indices(self, order: Order) -> Sequence[int]:
        """Return the indices of all sentences in `order`. By expected errors, unranked sentences come last."""
        entries = self.treebank.entries
        if order == "file":
            return range(len(entries))
        expected_errors = [self._expected_errors.get(entry, -1) for entry in entries]
        return sorted(range(len(entries)), key=expected_errors.__getitem__, reverse=True)

    def find_next_unaccepted(self, order: Order, index: int) -> int | None:
        """Return the unaccepted sentence after `index`, or that with the most expected errors, or else None."""
        entries = self.treebank.entries
        following = chain(range(index + 1, len(entries)), range(min(index, len(entries))))
        candidates = following if order == "file" else self.sort_indices(order)
        return next((other for other in candidates if other != index and not entries[other].is_accepted), None)

    def list_unranked(self) -> list[TreeEntry]:
        """Return the entries whose expected errors have not been computed."""
        return [entry for entry in self.treebank.entries if entry not in self._expected_errors]

    def rank_entries(
        self, entries: Sequence[TreeEntry], parse: Callable[[list[Sequence[str]]], list[Sentence]]
    ) -> None:
        """Compute the expected number of wrong and missing brackets for one batch from the start of `entries`.

        Args:
            entries: The entries to rank.
            parse: Parses a list of tokenized sentences.
        """
        entries = entries[:_RANKING_BATCH_SIZE]
        drafts = self._create_drafts(entries)
        for entry, draft, sentence in zip(entries, drafts, parse([draft.words for draft in drafts]), strict=True):
            confidences = _match_confidences(draft, sentence)
            expected_correct = sum(1 if confidence is None else confidence for confidence in confidences.values())
            self._expected_errors[entry] = (
                len(draft.phrases) - expected_correct + len(sentence.constituents) - len(confidences)
            )

    def load_corpus(self) -> SlicedCorpus:
        """Return the file as `headspan search` reads it, with a row for each entry. It is cached until a tree changes.

        Raises:
            FileError: Another program has made the file unreadable or malformed.
        """
        self.treebank.refresh()
        while self._corpus_cache is None or self._corpus_cache[0] != self.treebank.content:
            self._corpus_cache = self.treebank.content, SlicedCorpus(self._read_corpus())
            self.treebank.refresh()  # another program may have modified the file during the read
        return self._corpus_cache[1]

    def _read_corpus(self) -> Corpus:
        path = self.treebank.path
        options = ReadOptions(input_format="trees", remove_star_leaves=self._remove_star_leaves)
        corpus = Corpus.concatenate(open_corpus(path, options, on_error="raise", keep_markup=True))
        if not (has_tree := corpus.trees.lengths > 0).all():
            corpus = corpus[has_tree]
        files = Strings.repeat(path.name, len(corpus))  # clients must not see the directory
        return replace(corpus, sentences=replace(corpus.sentences, files=files))

    def _get_entry(self, index: int) -> TreeEntry:
        if not 0 <= index < len(self.treebank.entries):
            raise HTTPException(
                404, f"sentence {index + 1:,} is out of range: the file has {len(self.treebank.entries):,} sentences"
            )
        return self.treebank.entries[index]

    def _create_drafts(self, entries: Sequence[TreeEntry]) -> list[Draft]:
        return [
            Draft.from_tree(tree, remove_star_leaves=self._remove_star_leaves) for tree in read_entry_trees(entries)
        ]

    def _create_annotation(self, entry: TreeEntry) -> Annotation:
        return Annotation(self._create_drafts([entry])[0], list(entry.constraints))


def _build_figure(draft: Draft, parse: Sentence) -> drawing.Figure:
    """Draw `draft` with its traces, and mark the phrases that `parse` lacks as differing."""
    confidences, heads = _match_confidences(draft, parse), _find_head_children(draft, parse)
    stack: list[tuple[Tree, Bracket | None]] = []
    for index, node in reversed(list(enumerate(Tree(ROOT_LABEL, draft.build_subtrees()).nodes()))):
        children, bracket = [stack.pop() for _ in node.children], draft.nodes_by_index.get(index)
        head = next((rank for rank, (_, child) in enumerate(children) if child in heads), None)
        label = strip_head_mark(node.label)
        stack.append(
            (Tree(label, [child for child, _ in children], node.word, head, confidences.get(bracket)), bracket)
        )
    unmatched = set(draft.phrases) - confidences.keys() if parse.tree else set()
    return drawing.Figure(
        stack[0][0],
        differing=frozenset(index for index, bracket in draft.nodes_by_index.items() if bracket in unmatched),
    )


def _match_confidences(draft: Draft, parse: Sentence) -> dict[Bracket | None, float | None]:
    """Return the model's confidence in each phrase of `draft` that `parse` also has."""
    parsed = {
        (constituent.start, constituent.end, get_category(constituent.label)): constituent.confidence
        for constituent in parse.constituents
    }
    unused = Counter(
        (constituent.start, constituent.end, get_category(constituent.label)) for constituent in parse.constituents
    )
    confidences: dict[Bracket | None, float | None] = {}
    for phrase in draft.phrases:
        if unused[key := (*phrase.span, get_category(phrase.label))] > 0:
            unused[key] -= 1
            confidences[phrase] = parsed[key]
    return confidences


def _find_head_children(draft: Draft, parse: Sentence) -> set[Bracket]:
    """Return each phrase's marked head child, or else the child with the word nearest to the root of `parse`."""
    children: dict[Bracket | None, list[Bracket]] = {}
    for child, parent in draft.compute_parents().items():
        children.setdefault(parent, []).append(child)
    word_depths, heads = compute_depths(parse.heads or ()), set()
    for siblings in children.values():
        if marked := [child for child in siblings if is_head_label(child.label)]:
            heads.add(marked[0])
        elif word_depths:
            heads.add(min(siblings, key=lambda child: min(word_depths[child.start : child.end])))
    return heads


def _format_indented(tree: Tree) -> str:
    """Format `tree` with one phrase on each line, as in the Penn Treebank."""

    def format_node(node: Tree, children: list[str]) -> str:
        if all(child.is_preterminal for child in node.children):
            return str(node)
        return "\n".join([f"({node.label}", *children]).replace("\n", "\n  ") + ")"

    return tree.fold(format_node)
